"""Each chip's clock, and cycles as time."""

import math
import re

import numpy as np

from opclock.columns.arrays import Ints
from opclock.io.source import ReadOptions, Source

_NOMINAL_HZ = {
    "inf1": 1.0e9,
    "inf2": 1.4e9,
    "trn1": 1.4e9,
    "trn2": 1.2e9,
    "wormhole": 1.0e9,
    "blackhole": 1.35e9,
}
_CHIP = re.compile(rf"(?<![a-z0-9])({'|'.join(_NOMINAL_HZ)})(?!\d)", re.IGNORECASE)


def nominal_clock_hz(text: str) -> float | None:
    """The base clock of the chip that a text names, such as ``inf1:0`` or ``trn2.3xlarge``."""
    chip = _CHIP.search(text)
    return _NOMINAL_HZ[chip[1].lower()] if chip else None


def given_clock_hz(source: Source, options: ReadOptions) -> float | None:
    """The rate that the user gave, if any."""
    rate = options.clock_hz
    if rate is not None and not (math.isfinite(rate) and rate >= 1):
        raise source.error(f"the clock rate {rate} is not a number of at least 1 Hz")
    return rate


def cycles_to_ns(cycles: Ints, clock_hz: float) -> Ints:
    """For spans of cycles. Subtract the first reading from a counter, or floats lose its digits."""
    time = np.rint(cycles * (1e9 / clock_hz))
    if len(time) and np.abs(time).max() >= 2.0**62:
        raise OverflowError("its cycle counts span more than a century")
    whole: Ints = time.astype(np.int64)
    return whole
