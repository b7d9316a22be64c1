"""Pickles opclock's own data for the cache, with its arrays set aside so that they can be mapped.

A cache folder may be shared, so unpickling must not run code that the file chooses. A file can name
only the records and enums of opclock's data packages, and the functions in ``_CONSTRUCTORS``.
Instances of other classes in those packages are filled in without calling their constructors.
"""

import io
import pickle
from array import array
from collections.abc import Sequence
from enum import Enum
from importlib import import_module
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from opclock.columns.records import Records
from opclock.model.arguments import Arguments
from opclock.model.graph import Graph, Node
from opclock.model.operators import Operator
from opclock.model.recording import Interner

Array = NDArray[Any]

_RECORDS = (Struct, tuple, Enum)
_NUMEROUS = (Operator, Node, Arguments)
"""A run can have so many of these that their lists are stored as columns."""
_FEW = 64
_DATA_PACKAGES = tuple(
    f"opclock.{name}."
    for name in ("columns", "io", "export", "model", "analysis", "query", "store")
)


def pack(value: object) -> tuple[bytes, list[Array]]:
    """The pickle, and the arrays that it refers to. Raises TypeError if ``unpack`` would refuse."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    pickler.dump(value)
    return file.getvalue(), pickler.arrays


def unpack(pickled: bytes, arrays: Sequence[Array]) -> Any:
    """The value, which holds the given arrays themselves and no copies of them."""
    return _Unpickler(pickled, arrays).load()


class _AsList(NamedTuple):
    """Stands for a list in a pickle, and comes back as that list."""

    records: Records[Any]


def _in_columns(value: object) -> object:
    if type(value) is list and len(value) > _FEW and (kind := type(value[0])) in _NUMEROUS:
        return _AsList(Records.of(kind, value))
    return value


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.arrays: list[Array] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Enum):
            # Some Python releases pickle a member as a call of `getattr`.
            return type(value), (value.value,)
        if type(value) is Graph:
            return Graph, tuple(map(_in_columns, astuple(value)))
        if type(value) is Interner:
            return _interner, (_in_columns(list(value)), list(value.values()))
        if type(value) is _AsList:
            return _list_of, (value.records,)
        if isinstance(value, _RECORDS):
            return NotImplemented
        if type(value) is np.ndarray and not value.dtype.hasobject:
            self.arrays.append(value)
            return _array_at, (len(self.arrays) - 1,)
        if isinstance(value, np.number | np.bool_):
            return _number, (value.dtype.str, value.tobytes())
        if type(value) is array:
            return array, (value.typecode, value.tobytes())
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            if value is not _array_at:
                _constructor(str(value.__module__), value.__qualname__)
            return NotImplemented
        kind = _data_class(type(value).__module__, type(value).__qualname__)
        _, _, state, *contents = value.__reduce_ex__(5)
        if isinstance(state, dict):
            transient = _transient_fields(kind)
            state = {name: held for name, held in state.copy().items() if name not in transient}
            state = {name: _in_columns(held) for name, held in state.items()}
        return _empty_instance, (kind.__module__, kind.__name__), state, *contents


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, arrays: Sequence[Array]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._arrays = arrays

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _array_at.__name__):
            return self._arrays.__getitem__
        return _constructor(module, name)


def _array_at(position: int) -> Array:
    """Only its name is used: the unpickler puts a lookup among its arrays in its place."""
    raise NotImplementedError


def _number(dtype: str, data: bytes) -> Any:
    return np.frombuffer(data, dtype)[0]


def _list_of(records: Records[Any]) -> list[Any]:
    return list(records)


def _interner(keys: list[Any], indexes: list[int]) -> Interner[Any]:
    return Interner(zip(keys, indexes, strict=True))


def _empty_instance(module: str, name: str) -> object:
    kind = _data_class(module, name)
    instance = kind.__new__(kind)
    for field_name, field in _transient_fields(kind).items():
        vars(instance)[field_name] = field.default_factory()
    return instance


def _transient_fields(kind: type) -> dict[str, Any]:
    """The fields of a dataclass that are not stored, and start from their defaults."""
    fields = getattr(kind, "__dataclass_fields__", {})
    return {name: field for name, field in fields.items() if field.metadata.get("transient")}


class _WithKeywords(Struct, kw_only=True):
    """msgspec pickles such a struct by way of a function that it does not export."""

    field: int = 0


_REBUILD_STRUCT: Any = _WithKeywords().__reduce__()[0]
_CONSTRUCTORS = {
    (function.__module__, function.__qualname__): function
    for function in (array, _number, _list_of, _interner, _empty_instance, _REBUILD_STRUCT)
}


def _constructor(module: str, name: str) -> Any:
    return _CONSTRUCTORS.get((module, name)) or _data_class(module, name, _RECORDS)


def _data_class(module: str, name: str, bases: tuple[type, ...] = (object,)) -> Any:
    kind = vars(import_module(module)).get(name) if module.startswith(_DATA_PACKAGES) else None
    if not (isinstance(kind, type) and kind.__module__ == module and issubclass(kind, bases)):
        raise TypeError(f"{module}.{name} is not one of opclock's data classes")
    return kind
