"""XLA's shapes, from a module or from the text of an instruction."""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from opclock.model import arguments
from opclock.model.graph import Tensor

_ELEMENT_TYPES = {
    1: "pred", 2: "s8", 3: "s16", 4: "s32", 5: "s64", 6: "u8", 7: "u16", 8: "u32", 9: "u64",
    10: "f16", 11: "f32", 12: "f64", 15: "c64", 16: "bf16", 17: "token", 18: "c128", 19: "f8e5m2",
    20: "f8e4m3fn", 21: "s4", 22: "u4", 23: "f8e4m3b11fnuz", 24: "f8e5m2fnuz", 25: "f8e4m3fnuz",
    26: "s2", 27: "u2", 28: "f8e4m3", 29: "f8e3m4", 30: "s1", 31: "u1", 32: "f4e2m1fn",
    33: "f8e8m0fnu", 35: "f6e3m2fn", 36: "f6e2m3fn",
}  # fmt: skip
_FAMILIES = {"s": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}
_DTYPE = re.compile(r"(s|u|f|bf|c)(\d+).*")
_TUPLE = 13
_ARRAY = re.compile(r"\b([a-z]\w*)\[([\d,<=]*)\](\{[^}]*\})?")
_HOST_MEMORY = 5
"""The number of the memory space, which a layout's text spells as ``S(5)``."""


def outputs_of(shape: Any) -> list[Tensor]:
    """One tensor, or one for each element of a tuple."""
    return [
        _tensor(element)
        for element in (shape.tuple_shapes if shape.element_type == _TUPLE else [shape])
    ]


def is_in_host_memory(shape: Any) -> bool:
    return bool(shape.layout.memory_space == _HOST_MEMORY)


def leaves_of(shape: Any) -> list[Tensor]:
    """The arrays of a shape, however deep in tuples they lie."""
    if shape.element_type == _TUPLE:
        return [leaf for element in shape.tuple_shapes for leaf in leaves_of(element)]
    return [_tensor(shape)]


def as_arguments(arrays: Iterable[Tensor]) -> tuple[arguments.Tensor, ...]:
    """Convert arrays to argument tensors, with the types spelled as numpy does.

    Tokens only order instructions, and are left out.
    """
    return tuple(
        arguments.Tensor(_numpy_dtype(array.dtype), array.shape or ())
        for array in arrays
        if array.dtype != "token"
    )


@cache
def _numpy_dtype(dtype: str) -> str:
    found = _DTYPE.fullmatch(dtype)
    return _FAMILIES[found[1]] + found[2] if found else "bool" if dtype == "pred" else dtype


def arrays_in(text: str) -> list[tuple[Tensor, bool]]:
    """The arrays that a text spells, each with whether it lies in the host's memory."""
    return [
        (
            _array(dtype, tuple(map(int, re.findall(r"\d{1,18}", sizes)))),
            f"S({_HOST_MEMORY})" in layout,
        )
        for dtype, sizes, layout in _ARRAY.findall(text)
    ]


def without_layouts(text: str) -> str:
    """The arrays that a text spells, as the operator table shows input shapes."""
    return "; ".join(f"{dtype}[{sizes}]" for dtype, sizes, _ in _ARRAY.findall(text))


def _tensor(shape: Any) -> Tensor:
    if shape.element_type == _TUPLE:
        return Tensor(
            "tuple", None, sum(_tensor(element).bytes or 0 for element in shape.tuple_shapes)
        )
    return _array(_ELEMENT_TYPES.get(shape.element_type, ""), tuple(shape.dimensions))


def _array(dtype: str, sizes: tuple[int, ...]) -> Tensor:
    width = re.search(r"\d{1,3}", "8" if dtype == "pred" else dtype)
    if not width or min(sizes, default=0) < 0:
        return Tensor(dtype, sizes)
    size = (math.prod(sizes) * int(width[0]) + 7) // 8
    return Tensor(dtype, sizes, size if size < 2**62 else None)
