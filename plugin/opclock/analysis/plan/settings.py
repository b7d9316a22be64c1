"""What the user can tell the planner."""

import re
from typing import NamedTuple

from opclock.model.errors import QueryError

_NUMBER = r"(\d+\.?\d*(?:e[+-]?\d+)?|\.\d+)"
_TIME = re.compile(rf"{_NUMBER} *(ns|us|µs|μs|ms|s)")
_SPEEDUP = re.compile(rf"{_NUMBER}[x×]?(?: *(?:\.\.|-|–|:|to) *{_NUMBER}[x×]?)?")
_NANOSECONDS = {"ns": 1, "ms": 10**6, "s": 10**9}
_LONGEST_NS = 10**12


class Settings(NamedTuple):
    """None leaves a value to be measured, or else assumed. The tuples hold patterns."""

    speedup: tuple[float, float] | None = None
    bytes_per_second: float | None = None
    latency_ns: float | None = None
    call_ns: float | None = None
    supported: tuple[str, ...] = ()
    unsupported: tuple[str, ...] = ()
    on_host: tuple[str, ...] = ()
    on_device: tuple[str, ...] = ()


def parse_speedup(text: str) -> tuple[float, float]:
    """From ``8``, ``8x``, ``2..20`` or ``2-20``."""
    if found := _SPEEDUP.fullmatch(text.strip().replace("..", " .. ")):
        low, high = sorted((float(found[1]), float(found[2] or found[1])))
        if low >= 0.001 and high <= 100_000:
            return low, high
    raise QueryError(
        f"{text!r} is not a speed-up: write it as 8 or as 2..20, between 0.001 and 100000"
    )


def parse_time(text: str) -> float:
    """Nanoseconds, from ``150us``, ``0.2 ms`` or ``0``."""
    found = _TIME.fullmatch("0ns" if text.strip() == "0" else text.strip())
    if found and (time := float(found[1]) * _NANOSECONDS.get(found[2], 10**3)) <= _LONGEST_NS:
        return time
    raise QueryError(f"{text!r} is not a time of at most 1000 s: write it with a unit, as 150us")
