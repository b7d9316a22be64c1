"""Protobuf's wire format, one field at a time: for sniffing, and for files that are cut short."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5
_FIXED_SIZES = {FIXED64: 8, FIXED32: 4}

Buffer = bytes | memoryview
Field = tuple[int, int, Any]
"""Number, wire type and value: an integer, or for BYTES a slice of the data."""


class WireError(ValueError):
    """The bytes are not a protobuf message."""


def read_varint(data: Buffer, position: int) -> tuple[int, int]:
    """Return the value and the position after it. Raises IndexError at the end of the data."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value & 0xFFFFFFFFFFFFFFFF, position
    raise WireError("a number is longer than ten bytes")


def signed(value: int) -> int:
    """Read a varint as an int64."""
    return value - (1 << 64) if value >> 63 else value


def fields(data: Buffer, *, strict: bool = False) -> Iterator[Field]:
    """Yield each field. Unless ``strict``, damage ends the walk and a cut field comes in part."""
    position = 0
    try:
        while position < len(data):
            field, position = _next_field(data, position)
            if position > len(data) and (strict or field[1] != BYTES):
                raise IndexError
            yield field
    except IndexError:
        if strict:
            raise WireError("it ends in the middle of a field") from None
    except WireError:
        if strict:
            raise


def _next_field(data: Buffer, position: int) -> tuple[Field, int]:
    tag, position = read_varint(data, position)
    number, wire_type = tag >> 3, tag & 7
    value: Any
    if not 0 < number < 1 << 29:
        raise WireError("a field has no valid number")
    if wire_type == VARINT:
        value, position = read_varint(data, position)
    elif wire_type == BYTES:
        size, position = read_varint(data, position)
        value, position = data[position : position + size], position + size
    elif size := _FIXED_SIZES.get(wire_type, 0):
        value = int.from_bytes(data[position : position + size], "little")
        position += size
    else:
        raise WireError("a field has an unknown wire type")
    return (number, wire_type, value), position


def nested(data: Buffer, *path: int, whole: bool = False) -> Iterator[Buffer]:
    """Yield every string or message that this path of field numbers leads to.

    With ``whole``, one that is cut short is left out.
    """
    with suppress(WireError):
        for number, wire_type, value in fields(data, strict=whole and len(path) == 1):
            if number == path[0] and wire_type == BYTES:
                yield from nested(value, *path[1:], whole=whole) if len(path) > 1 else (value,)


def first(data: Buffer, *path: int) -> bytes:
    """The first string or message at this path; empty if there is none."""
    return bytes(next(nested(data, *path), b""))


def whole_length(data: Buffer, enough: int) -> int:
    """The length of the first fields that are whole, taken until they fill ``enough`` bytes."""
    length = 0
    with suppress(IndexError, WireError):
        while length < enough and (end := _next_field(data, length)[1]) <= len(data):
            length = end
    return length


def is_whole(data: Buffer) -> bool:
    """Whether the outermost fields end exactly where the data does."""
    return whole_length(data, len(data)) == len(data)
