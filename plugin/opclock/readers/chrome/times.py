"""Turns a trace's microseconds into exact nanoseconds."""

from decimal import Decimal

import msgspec
import numpy as np

from opclock.columns.arrays import Floats, Ints, Mask

_LARGEST_US = 4e15
"""In the year 2096. Two such times still add up within 64 bits of nanoseconds."""
_EXACT_BELOW_US = 2**43
"""Above this, a double no longer tells nanoseconds apart."""
_FLOATS = msgspec.json.Decoder(list[float], strict=False)


def nanoseconds(microseconds: Floats) -> tuple[Ints, Mask]:
    """The values in nanoseconds, and which of them are usable. The others become 0."""
    usable = np.abs(microseconds) < _LARGEST_US
    fraction, whole = np.modf(np.where(usable, microseconds, 0))
    return whole.astype(np.int64) * 1000 + np.rint(fraction * 1000).astype(np.int64), usable


def timestamps(written: list[msgspec.Raw]) -> tuple[Ints, Mask]:
    """Like ``nanoseconds``, from the digits: a double cannot hold Unix time with decimals."""
    text = b",".join(written)
    try:
        values = np.array(_FLOATS.decode(b"[%b]" % text))
    except msgspec.ValidationError:
        values = np.array([_number(value) for value in written])
    exact, usable = nanoseconds(values)
    if b"." in text:
        for row in np.flatnonzero(usable & (np.abs(values) >= _EXACT_BELOW_US)).tolist():
            exact[row] = round(msgspec.json.decode(written[row], type=Decimal) * 1000)
    return exact, usable


def _number(written: msgspec.Raw) -> float:
    try:
        return msgspec.json.decode(written, type=float, strict=False)
    except msgspec.ValidationError:
        return np.nan
