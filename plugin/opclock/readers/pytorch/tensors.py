"""An operator's inputs, from the shapes, types and values that Kineto writes."""

from functools import lru_cache
from typing import Any

import msgspec

from opclock.decode.json_repair import is_too_deep
from opclock.model.arguments import Tensor, Value

_NOT_TENSORS = frozenset({"", "Scalar", "ScalarList", "Int", "Bool", "Double", "None"})
_DTYPES = {
    "float": "float32", "double": "float64", "half": "float16", "bfloat16": "bfloat16",
    "bool": "bool", "unsigned char": "uint8", "byte": "uint8", "signed char": "int8",
    "char": "int8", "short": "int16", "short int": "int16", "int": "int32", "long": "int64",
    "long int": "int64", "long long": "int64", "__int64": "int64",
    "short unsigned int": "uint16", "uint16": "uint16", "unsigned int": "uint32",
    "uint32": "uint32", "long unsigned int": "uint64", "uint64": "uint64", "qint8": "int8",
    "quint8": "uint8", "qint32": "int32", "complex<float>": "complex64",
    "complexfloat": "complex64", "complex<double>": "complex128", "complexdouble": "complex128",
}  # fmt: skip
"""By the name of the C++ type or of the ``ScalarType``, in lower case."""


def decoded(text: bytes) -> Any:
    """The value of a piece of JSON, or None."""
    try:
        is_usable = text and not is_too_deep(str(text, "utf-8"))
        return msgspec.json.decode(text) if is_usable else None
    except msgspec.DecodeError:
        return None


@lru_cache(maxsize=256)
def dtype_of(name: str) -> str:
    name = name.removeprefix("c10::").lower()
    if name.startswith("float8"):
        return "float8"
    # Two 4-bit numbers are packed into each element.
    return "uint8" if name.startswith("float4") else _DTYPES.get(name, "")


@lru_cache(maxsize=1 << 14)
def shape_text(dims_json: bytes, types_json: bytes) -> str:
    """The tensors among the inputs, in PyTorch's own words."""
    dims, types = decoded(dims_json), decoded(types_json)
    if not isinstance(dims, list):
        return ""
    if not isinstance(types, list) or len(types) != len(dims):
        return "; ".join(compact(size) for size in dims if size)
    return "; ".join(
        f"{kind}{compact(size)}"
        for kind, size in zip(map(str, types), dims, strict=True)
        if _is_tensor(kind, size)
    )


@lru_cache(maxsize=1 << 14)
def inputs_of(dims_json: bytes, types_json: bytes, values_json: bytes) -> tuple[Value, ...]:
    dims = decoded(dims_json)
    if not isinstance(dims, list):
        return ()
    types, values = (
        found if isinstance(found := decoded(text), list) and len(found) == len(dims) else None
        for text in (types_json, values_json)
    )
    if types is None:
        return tuple(_tensors("", size) if size else None for size in dims)
    return tuple(
        _tensors(dtype_of(kind), size) if _is_tensor(kind, size) else _scalar(str(value))
        for kind, size, value in zip(map(str, types), dims, values or [""] * len(dims), strict=True)
    )


def compact(sizes: Any) -> str:
    return str(sizes).replace(" ", "").replace("'", "")


def _is_tensor(kind: str, size: Any) -> bool:
    return kind not in _NOT_TENSORS and bool(size or not kind.endswith("List"))


def _tensors(dtype: str, size: Any) -> Value:
    """A tensor, or a list of them."""
    if not isinstance(size, list):
        return None
    if all(type(length) is int for length in size):
        return Tensor(dtype, tuple(size))
    return tuple(_tensors(dtype, member) for member in size)


def _scalar(text: str) -> Value:
    """Kineto prints values as C++ does: ``1``, ``1.``, ``False``, ``[1, 1]``."""
    if text in ("True", "False"):
        return text == "True"
    if text.startswith("["):
        return tuple(_scalar(part.strip()) for part in text.strip("[]").split(",") if part)
    for parse in (int, float):
        try:
            # NaN is not equal to itself, so equal sets of arguments would be stored apart.
            return text if "nan" in text else parse(text)
        except ValueError:
            continue
    return text or None
