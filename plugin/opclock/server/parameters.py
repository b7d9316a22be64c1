"""Turns the text of a URL into a query's typed filter, and finds the runs that it names."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, get_type_hints

import msgspec
from msgspec import inspect

from opclock.model.trace import Trace


def parse_filter(function: Callable[..., object], given: Mapping[str, list[str]]) -> Any:
    """Build the function's second argument. Raises ValueError if the parameters do not fit it."""
    filter_type, takes_many = _describe(function)
    values: dict[str, object] = {}
    for name, texts in given.items():
        if name not in takes_many:
            known = ", ".join([*takes_many, *run_parameters(function)])
            raise ValueError(f"unknown parameter {name!r}; there are: {known}")
        if len(texts) > 1 and not takes_many[name]:
            raise ValueError(f"the parameter {name!r} is given more than once")
        values[name] = texts if takes_many[name] else texts[0]
    try:
        parsed = msgspec.convert(values, filter_type, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    return parsed


@cache
def run_parameters(function: Callable[..., object]) -> dict[str, bool]:
    """The function's parameters that take further runs, and whether each takes a list."""
    return {
        name: hint == list[Trace]
        for name, hint in get_type_hints(function).items()
        if hint in (Trace | None, list[Trace])
    }


@cache
def _describe(function: Callable[..., object]) -> tuple[Any, dict[str, bool]]:
    _, filter_type, *_ = get_type_hints(function).values()
    described = inspect.type_info(filter_type)
    assert isinstance(described, inspect.StructType)
    return filter_type, {field.encode_name: _is_list(field.type) for field in described.fields}


def _is_list(described: inspect.Type) -> bool:
    if isinstance(described, inspect.UnionType):
        return any(map(_is_list, described.types))
    if isinstance(described, inspect.Metadata):
        return _is_list(described.type)
    return isinstance(described, inspect.CollectionType | inspect.TupleType)
