"""Numbers as people read and write them."""

import re

from opclock.model.errors import QueryError

_TIME_UNITS = (("s", 10**9), ("ms", 10**6), ("µs", 10**3))
_SIZE_UNITS = (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))
_BANDWIDTH = re.compile(r"(\d+\.?\d*(?:e\+?\d+)?) *([kKMGT]?)(i)?(B|bit|b)?(?:/s|ps)?")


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


def parse_bandwidth(text: str) -> float:
    """Bytes per second, from ``12GB/s``, ``11.2 GiB/s``, ``100Gbit/s`` or a plain number."""
    found = _BANDWIDTH.fullmatch(text.strip())
    if not found or not 1 <= (rate := _rate(*found.groups())) < 1e18:
        raise QueryError(f"{text!r} is not a bandwidth: write it as 12GB/s, or in bytes per second")
    return rate


def _rate(number: str, prefix: str, binary: str | None, unit: str | None) -> float:
    scale = (1024 if binary else 1000) ** ("KMGT".index(prefix.upper()) + 1 if prefix else 0)
    return float(float(number) * scale / (8 if unit in ("b", "bit") else 1))
