"""Counters as curves of few enough points to draw, which keep every pixel's peak."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import Ints, run_starts
from opclock.model.counters import Counter
from opclock.model.trace import Trace


class Curve(Struct):
    name: str
    time: list[int]
    value: list[int | None]
    """Each holds until the next time. None: not recorded from here on."""
    peak: int
    """Over the whole run, so that the scale stays as one pans."""
    is_whole: bool
    """No change within the range was left out."""


def curve(trace: Trace, parts: Sequence[Counter], start: int, end: int, columns: int) -> Curve:
    """Join one counter's recordings, with at most three points in each column of the range."""
    parts = sorted(parts, key=lambda part: int(part.time[0]))
    peak = max(int(part.value.max()) for part in parts)
    result = Curve(parts[0].name, [], [], peak, is_whole=True)
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        until = recorded_until(trace, part)
        if following is not None:
            until = max(min(until, int(following.time[0])), int(part.time[-1]))
        if until < start or part.time[0] > end:
            continue
        # The change before the range gives the value at its start.
        first, stop = np.searchsorted(part.time, [start, end], "right")
        rows = slice(max(first - 1, 0), stop)
        time, value = part.time[rows], part.value[rows]
        if len(time) > columns:
            kept = _extremes((time - start) // max(-((start - end) // columns), 1), value)
            result.is_whole &= len(kept) == len(time)
            time, value = time[kept], value[kept]
        result.time += [*time.tolist(), min(until, end)]
        result.value += [*value.tolist(), None]
    return result


def recorded_until(trace: Trace, counter: Counter) -> int:
    """The end of the recording that a counter is from."""
    last = int(counter.time[-1])
    ends = (
        window.end
        for window in trace.windows
        if window.rank == counter.rank and window.start <= last <= window.end
    )
    return max(ends, default=last)


def _extremes(column: Ints, value: Ints) -> Ints:
    """The rows of each column's lowest, highest and last value."""
    begins = run_starts(column)
    firsts, group = np.flatnonzero(begins), np.cumsum(begins) - 1
    kept = [np.append(firsts[1:], len(value)) - 1]
    for extreme in (np.minimum, np.maximum):
        reaching = np.flatnonzero(value == extreme.reduceat(value, firsts)[group])
        kept.append(reaching[run_starts(group[reaching])])
    return np.unique(np.concatenate(kept))
