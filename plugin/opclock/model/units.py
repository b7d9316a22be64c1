"""Numbers as people read and write them."""

import re

from opclock.model.errors import QueryError

_TIME_UNITS = (("s", 10**9), ("ms", 10**6), ("µs", 10**3))
_SIZE_UNITS = (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))
_FLOP_PREFIXES = "kMGTP"
_FLOP_RATE = re.compile(r"(\d+\.?\d*(?:e\+?\d+)?) *([KMGTP]?)(?:FLOPS?(?:/s)?)?", re.IGNORECASE)
_BANDWIDTH = re.compile(r"(\d+\.?\d*(?:e\+?\d+)?) *([kKMGT]?)(i)?(B|bit|b)?(?:/s|ps)?")
_LEAST_PLAIN_BANDWIDTH = 1e6
"""No link is this slow, so a smaller plain number is one whose unit was left out."""


def format_time(nanoseconds: float) -> str:
    for unit, scale in _TIME_UNITS:
        if abs(nanoseconds) >= scale:
            return f"{nanoseconds / scale:,.2f} {unit}"
    return f"{nanoseconds:.0f} ns"


def format_size(size: float) -> str:
    for unit, scale in _SIZE_UNITS:
        if abs(size) >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} B"


def format_rate(bytes_per_second: float) -> str:
    """In powers of ten, as links are sold and measured."""
    for unit, scale in (("GB/s", 10**9), ("MB/s", 10**6), ("kB/s", 10**3)):
        if bytes_per_second >= scale:
            return f"{bytes_per_second / scale:,.2f} {unit}"
    return f"{bytes_per_second:.0f} B/s"


def format_flops(flops: float, unit: str = "FLOP") -> str:
    """A count, or with the unit ``FLOP/s`` a rate."""
    for power, prefix in reversed(list(enumerate(_FLOP_PREFIXES, 1))):
        if flops >= 1000**power:
            return f"{flops / 1000**power:,.2f} {prefix}{unit}"
    return f"{flops:.0f} {unit}"


def parse_flop_rate(text: str) -> float:
    """FLOP/s, from ``989T``, ``989 TFLOP/s``, ``1.3PFLOPS`` or a plain number."""
    found = _FLOP_RATE.fullmatch(text.strip())
    power = "KMGTP".index(found[2].upper()) + 1 if found and found[2] else 0
    if not found or not 1e6 <= (rate := float(found[1]) * 1000.0**power) < 1e21:
        raise QueryError(f"{text!r} is not a peak rate: write it as 989TFLOP/s, or as 989e12")
    return rate


def parse_bandwidth(text: str) -> float:
    """Bytes per second, from ``12GB/s``, ``11.2 GiB/s``, ``100Gbit/s`` or a plain number."""
    found = _BANDWIDTH.fullmatch(text.strip())
    if not found or not 1 <= (rate := _rate(*found.groups())) < 1e18:
        raise QueryError(f"{text!r} is not a bandwidth: write it as 12GB/s, or in bytes per second")
    if not (found[2] or found[4]) and rate < _LEAST_PLAIN_BANDWIDTH:
        raise QueryError(f"the bandwidth {text!r} has no unit: write it as {found[1]}GB/s")
    return rate


def _rate(number: str, prefix: str, binary: str | None, unit: str | None) -> float:
    scale = (1024 if binary else 1000) ** ("KMGT".index(prefix.upper()) + 1 if prefix else 0)
    return float(float(number) * scale / (8 if unit in ("b", "bit") else 1))
