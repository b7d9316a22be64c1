"""Turns opclock's own data into plain values and arrays, and back, exactly.

It follows the values and not a schema, so a new field needs no thought. Lists of objects are
turned into columns, which keeps the work per object in C. Unpacking runs nothing that the data
chooses: it only fills in classes of opclock's data layers.
"""

import sys
from array import array
from collections.abc import Iterable, Sequence
from enum import Enum
from importlib import import_module
from itertools import accumulate, chain, pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Array = NDArray[Any]
Packed = list[Any]
"""Stands for a list of values: the name of a way to unpack it, then that way's arguments."""

_PLAIN = {type(None), bool, int, float, str, bytes}
_COLLECTIONS: dict[str, Any] = {it.__name__: it for it in (list, tuple, set, frozenset)}
_LAYERS = (
    "opclock.columns.",
    "opclock.io.",
    "opclock.export.",
    "opclock.model.",
    "opclock.analysis.",
    "opclock.query.",
    "opclock.store.",
)


def pack(value: object) -> tuple[Packed, list[Array]]:
    """Raises TypeError for anything that would not come back the same."""
    packer = _Packer()
    return packer.column([value]), packer.arrays


def unpack(packed: Packed, arrays: Sequence[Array]) -> Any:
    return _column(packed, arrays)[0]


class _Packer:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._positions: dict[int, int] = {}

    def column(self, values: list[Any]) -> Packed:
        types = list(dict.fromkeys(map(type, values)))
        if _PLAIN.issuperset(types):
            return ["plain", values]
        if len(types) > 1:
            parts = [self.column([it for it in values if type(it) is kind]) for kind in types]
            return ["mixed", [types.index(type(it)) for it in values], parts]
        # What is shared stays shared, as one inner graph is by a thousand calls.
        distinct = dict(zip(map(id, values), values, strict=True))
        if len(distinct) < len(values):
            position = {key: index for index, key in enumerate(distinct)}
            positions = [position[id(it)] for it in values]
            return ["shared", positions, self._alike(types[0], list(distinct.values()))]
        return self._alike(types[0], values)

    def _alike(self, kind: type, values: list[Any]) -> Packed:
        if kind in _COLLECTIONS.values():
            return ["collections", kind.__name__, *self._joined(values)]
        if kind is np.ndarray:
            return ["arrays", [self._array(it) for it in values]]
        if issubclass(kind, np.number | np.bool_):
            return ["numbers", self._array(np.array(values))]
        if kind is array:
            return ["rows", [(it.typecode, it.tobytes()) for it in values]]
        name = "" if kind is dict else _name_of(kind)
        if issubclass(kind, dict):
            keys, held = self._joined(values), self._joined([it.values() for it in values])
            return ["dicts", name, keys, held]
        if issubclass(kind, Enum):
            return ["enums", name, [it.value for it in values]]
        if fields := _fields_of(kind):
            columns = [self.column(list(map(attrgetter(field), values))) for field in fields]
            return ["records", name, columns]
        return ["objects", name, self.column([_state_of(it) for it in values])]

    def _joined(self, collections: list[Any]) -> Packed:
        return [list(map(len, collections)), self.column(list(chain.from_iterable(collections)))]

    def _array(self, values: Array) -> int:
        if values.dtype.hasobject:
            raise TypeError("an array of objects cannot be packed")
        if self._positions.setdefault(id(values), len(self.arrays)) == len(self.arrays):
            self.arrays.append(values)
        return self._positions[id(values)]


def _column(packed: Packed, arrays: Sequence[Array]) -> list[Any]:
    def split(lengths: list[int], joined: Packed) -> Iterable[list[Any]]:
        values = _column(joined, arrays)
        return [values[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]

    match packed:
        case ["plain", list(values)]:
            return values
        case ["mixed", choices, parts]:
            columns = [iter(_column(part, arrays)) for part in parts]
            return [next(columns[choice]) for choice in choices]
        case ["shared", positions, distinct]:
            return list(map(_column(distinct, arrays).__getitem__, positions))
        case ["collections", name, lengths, joined]:
            return list(map(_COLLECTIONS[name], split(lengths, joined)))
        case ["arrays", positions]:
            return [arrays[position] for position in positions]
        case ["numbers", position]:
            return list(arrays[position])
        case ["rows", rows]:
            return [array(code, data) for code, data in rows]
        case ["dicts", name, keys, held]:
            kind = _class_named(name, dict) if name else dict
            return list(map(kind, map(zip, split(*keys), split(*held))))
        case ["enums", name, values]:
            return list(map(_class_named(name, Enum), values))
        case ["records", name, fields]:
            return _records(
                _class_named(name, Struct, tuple), [_column(it, arrays) for it in fields]
            )
        case ["objects", name, states]:
            return [_object(_class_named(name, object), it) for it in _column(states, arrays)]
    raise ValueError("not a packed value")


def _fields_of(kind: type) -> tuple[str, ...]:
    """Of a Struct or a named tuple."""
    return getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", ())


def _records(kind: Any, columns: list[list[Any]]) -> list[Any]:
    fields = _fields_of(kind)
    if kind.__match_args__ == fields:
        return list(map(kind, *columns))
    return [kind(**dict(zip(fields, row, strict=True))) for row in zip(*columns, strict=True)]


def _state_of(value: object) -> dict[str, Any]:
    """Its attributes, less the fields of a dataclass that are marked ``transient``."""
    fields = getattr(value, "__dataclass_fields__", {})
    return {
        name: held
        for name, held in vars(value).copy().items()
        if name not in fields or not fields[name].metadata.get("transient")
    }


def _object(kind: Any, state: dict[str, Any]) -> object:
    made: object = object.__new__(kind)
    for name, field in getattr(kind, "__dataclass_fields__", {}).items():
        if field.metadata.get("transient"):
            state[name] = field.default_factory()
    vars(made).update(state)
    return made


def _name_of(kind: type) -> str:
    module = kind.__module__
    if not module.startswith(_LAYERS) or vars(sys.modules[module]).get(kind.__name__) is not kind:
        raise TypeError(f"{kind!r} cannot be packed")
    return f"{module}:{kind.__name__}"


def _class_named(name: str, *bases: type) -> Any:
    module, _, attribute = name.partition(":")
    kind = vars(import_module(module)).get(attribute) if module.startswith(_LAYERS) else None
    if not (isinstance(kind, type) and kind.__module__ == module and issubclass(kind, bases)):
        raise ValueError(f"{name!r} is not one of opclock's data classes")
    return kind
