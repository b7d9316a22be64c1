"""Looks into the nested arguments and results of any framework."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def arrays_in(value: object) -> Iterator[Any]:
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        yield value
    elif isinstance(value, Mapping):
        yield from arrays_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from arrays_in(item)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from arrays_in([getattr(value, field.name) for field in dataclasses.fields(value)])


def shapes_of(value: object) -> str:
    return ", ".join(f"[{','.join(map(str, array.shape))}]" for array in arrays_in(value))


def to_host(value: object) -> list[object]:
    return [
        array.cpu() if hasattr(array, "is_cuda") else np.asarray(array)
        for array in arrays_in(value)
    ]


def as_arguments(inputs: object) -> tuple[Any, ...]:
    """Makes a function's arguments: a tuple is all of them, and anything else the only one."""
    return inputs if isinstance(inputs, tuple) else (inputs,)
