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
        yield from arrays_in([getattr(value, it.name) for it in dataclasses.fields(value)])


def shapes_of(value: object) -> str:
    return ", ".join(f"[{','.join(map(str, it.shape))}]" for it in arrays_in(value))


def to_host(value: object) -> list[object]:
    return [it.cpu() if hasattr(it, "is_cuda") else np.asarray(it) for it in arrays_in(value)]


def as_arguments(inputs: object) -> tuple[Any, ...]:
    """A tuple is a function's arguments, and anything else its one argument."""
    return inputs if isinstance(inputs, tuple) else (inputs,)
