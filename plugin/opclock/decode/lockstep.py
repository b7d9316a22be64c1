"""Decodes many small protobuf messages at once: one field of every message per round."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opclock.columns.arrays import Ints, Mask
from opclock.decode.wire import BYTES, FIXED32, FIXED64, VARINT

Bytes = NDArray[np.uint8]

_LONGEST_VARINT = 10
_LOWEST, _LOW_SEVEN = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F
"""Bits of each of eight bytes."""
_MOST_FIELDS = 1024
_PADDING = bytes(2 * _LONGEST_VARINT)
"""Lets a damaged last message be read past its end, and then found to be damaged."""


class Fields(NamedTuple):
    """One field from each of several messages."""

    message: Ints
    number: Ints
    value: Ints
    """The number, or for a string or a message its length."""
    position: Ints
    """Where a string's or message's bytes begin."""


def pack(messages: list[bytes]) -> tuple[Bytes, Ints, Ints]:
    """Join messages into one buffer. Returns it, with each message's start and end."""
    sizes = np.fromiter(map(len, messages), np.int64, len(messages))
    end = np.cumsum(sizes)
    return np.frombuffer(b"".join([*messages, _PADDING]), np.uint8), end - sizes, end


def walk(data: Bytes, start: Ints, end: Ints, damaged: Mask) -> Iterator[Fields]:
    """Yield every field of every message, in order. Marks the messages that do not parse."""
    message = np.flatnonzero(start < end)
    position, end = start[message], end[message]
    for _ in range(_MOST_FIELDS):
        if not len(message):
            return
        tag, position = _varints(data, position)
        wire_type = tag & 7
        value, payload = _varints(data, position)
        after = payload + np.where(wire_type == BYTES, value, 0)
        valid = (wire_type == VARINT) | ((wire_type == BYTES) & (value >= 0) & (value <= len(data)))
        if not valid.all():
            for fixed_type, size in ((FIXED64, 8), (FIXED32, 4)):
                fixed = np.flatnonzero(wire_type == fixed_type)
                after[fixed], valid[fixed] = position[fixed] + size, True
                value[fixed] = data[position[fixed, None] + np.arange(size)].view(f"<i{size}")[:, 0]
        valid &= (after <= end) & (tag >= 8)
        fields = Fields(message, tag >> 3, value, payload)
        if not valid.all():
            damaged[message[~valid]] = True
            fields = Fields(*(column[valid] for column in fields))
        yield fields
        going = valid & (after < end)
        if going.all():
            position = after
        else:
            message, position, end = message[going], after[going], end[going]
    damaged[message] = True


def _varints(data: Bytes, position: Ints) -> tuple[Ints, Ints]:
    """The number at each position, as an int64, and the position after it."""
    byte = data.take(position)
    value, after = byte.astype(np.int64), position + 1
    if len(more := np.flatnonzero(byte > 0x7F)):
        value[more], after[more] = _long_varints(data, position.take(more))
    return value, after


def _long_varints(data: Bytes, position: Ints) -> tuple[Ints, Ints]:
    """Takes eight bytes at a time, and closes the gaps that their top bits leave."""
    words: Ints = np.ndarray(len(data) - 7, "<i8", data.data, strides=(1,))
    word = words[position]
    last_bytes = ~word & ~_LOW_SEVEN
    own = last_bytes ^ (last_bytes - 1)
    after = position + ((own & _LOWEST) * _LOWEST >> 56)
    word &= own & _LOW_SEVEN
    for gap, lower in ((1, 0x007F007F007F007F), (2, 0x00003FFF00003FFF), (4, 0x0FFFFFFF)):
        word = word & lower | (word & ~lower) >> gap
    more = np.flatnonzero(last_bytes == 0)
    for shift in (56, 63) if len(more) else ():
        byte = data[after[more]]
        word[more] |= (byte & 0x7F).astype(np.int64) << shift
        after[more] += 1
        more = more[byte > 0x7F]
    return word, after
