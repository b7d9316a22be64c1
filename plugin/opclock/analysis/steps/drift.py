"""Whether a series of times held steady, and if not, where it moved and by how much.

Timings have heavy tails and come in bursts, so everything here rests on ranks and medians, and a
shift must be large as well as unlikely before it is reported.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import Floats, Ints

LEAST_SHIFT = 0.1
_SHORTEST_LEVEL = 3
"""Fewer values than this are a spike, not a level."""
_LONGEST_COLD_START = 10
_RANK_SCORE = 4.0
"""Standard deviations of the rank sum. High, because every possible split is tried."""
_MOST_POINTS = 512
"""A longer series is cut into blocks."""


class Shift(Struct, frozen=True):
    kind: Literal["warmup", "change", "drift"]
    """``warmup``: slow at first. ``change``: a jump to another level. ``drift``: a slope."""
    start: int
    """The index at which it began: for a change, the first value of the new level."""
    end: int
    """The first index at which it was over, which is the series' length if it never was."""
    before: float
    """The typical time before it; for warm-up, during it."""
    after: float

    @property
    def ratio(self) -> float:
        """Above 1, it got slower."""
        return self.after / self.before


def find_shifts(times: Sequence[float] | Floats | Ints, least: float = LEAST_SHIFT) -> list[Shift]:
    """Warm-up, jumps and drift, in order. Nothing smaller than the share ``least`` is reported."""
    values = np.asarray(times, np.float64)
    if not (values > 0).any():
        return []
    logs = np.log(np.maximum(values, values[values > 0].min() / 2))
    threshold = math.log1p(least)
    cold = _cold_start(logs, threshold)
    shifts = _shifts_from(logs, cold, threshold)
    if shifts and _is_settling(shifts[0], cold, len(logs)):
        first = shifts[0]
        shifts[0] = Shift("warmup", 0, first.end, first.before, first.after)
    elif cold:
        steady = logs[cold : shifts[0].start if shifts else None]
        after = _level(steady if len(steady) else logs[cold : cold + _SHORTEST_LEVEL])
        shifts.insert(0, Shift("warmup", 0, cold, _level(logs[:cold]), after))
    return shifts


def _level(logs: Floats) -> float:
    return float(np.exp(np.median(logs)))


def _spread(logs: Floats) -> float:
    """The mean distance from the median, which a tail widens but cannot dominate."""
    return float(np.abs(logs - np.median(logs)).mean())


def _cold_start(logs: Floats, threshold: float) -> int:
    """How many of the first values stand clear of the next ones, where too few for a rank test."""
    for count in range(min(_LONGEST_COLD_START, len(logs) // 4), 0, -1):
        rest = logs[count : count + 200]
        usual, lowest = np.median(rest), logs[:count].min()
        if count < _SHORTEST_LEVEL:
            clear = lowest > max(rest.max(), usual + 8 * _spread(rest))
        else:
            clear = lowest > max(np.quantile(rest, 0.9), usual + 3 * _spread(rest))
        if clear and lowest > usual + 2 * threshold:
            return count
    return 0


def _is_settling(shift: Shift, first: int, count: int) -> bool:
    """A fall that is over within the first third, or that is under way from the beginning."""
    from_the_start = shift.kind == "drift" and shift.start <= first + count // 20
    return shift.ratio < 1 and (shift.end <= count / 3 or (from_the_start and shift.end < count))


def _shifts_from(logs: Floats, first: int, threshold: float) -> list[Shift]:
    logs = logs[first:]
    # Half the threshold, since a slope moves twice as far as the medians of its halves differ.
    cuts = _significant_cuts(logs, threshold / 2)
    if not cuts:
        return []
    cost, start, end, before, after = _best_ramp(logs)
    levels_cost = sum(_spread(part) * len(part) for part in np.split(logs, cuts))
    if _penalised(cost, 3, len(logs)) < _penalised(levels_cost, 1 + 2 * len(cuts), len(logs)):
        drift = Shift("drift", first + start, first + end, math.exp(before), math.exp(after))
        return [drift] if abs(after - before) >= threshold else []
    cuts = _pruned(logs, cuts, threshold)
    levels = pairwise(map(_level, np.split(logs, cuts)))
    return [
        Shift("change", first + cut, first + cut, *pair)
        for cut, pair in zip(cuts, levels, strict=True)
    ]


def _significant_cuts(logs: Floats, threshold: float) -> list[int]:
    """A long series is searched by the medians of blocks, and each cut is then placed exactly."""
    if len(logs) <= _MOST_POINTS:
        return _pruned(logs, _cuts(logs, threshold), threshold)
    size = len(logs) // (_MOST_POINTS // 2)
    blocks = np.median(logs[: len(logs) // size * size].reshape(-1, size), axis=1)
    rough = _pruned(blocks, _cuts(blocks, threshold), threshold)
    cuts = []
    for cut, levels in zip(rough, pairwise(map(np.median, np.split(blocks, rough))), strict=True):
        near = logs[(cut - 1) * size : (cut + 1) * size]
        errors = np.cumsum(np.abs(near - levels[0]) - np.abs(near - levels[1]))
        cuts.append((cut - 1) * size + 1 + int(errors.argmin()))
    return cuts


def _penalised(cost: float, parameters: int, count: int) -> float:
    """The Bayesian information criterion of a fit with this sum of absolute errors."""
    return 2 * count * math.log(cost + 1e-9) + parameters * math.log(count)


def _cuts(logs: Floats, threshold: float) -> list[int]:
    """Split at the clearest change of level, then look again on each side."""
    cuts, pending = [], [(0, len(logs))]
    while pending:
        low, high = pending.pop()
        for start, end in _windows(low, high):
            cut = start + _best_split(logs[start:end])
            if _differ(logs[start:cut], logs[cut:end], threshold, whole=end - start == len(logs)):
                cuts.append(cut)
                pending += [(low, cut), (cut, high)]
                break
    return sorted(cuts)


def _windows(low: int, high: int) -> Iterator[tuple[int, int]]:
    """The stretch, then overlapping parts of it, in which a passing slowdown has just one edge."""
    if high - low >= 2 * _SHORTEST_LEVEL:
        yield low, high
    for parts in (2, 4, 8):
        if (size := (high - low) // parts) >= 20:
            for start in np.linspace(low, high - size, 2 * parts - 1).astype(int).tolist():
                yield start, start + size


def _best_split(logs: Floats) -> int:
    """Where two levels fit best. The running median keeps spikes from pulling the split."""
    smooth = _running_median(logs)
    sizes = np.arange(_SHORTEST_LEVEL, len(logs) - _SHORTEST_LEVEL + 1)
    sums = np.cumsum(smooth - smooth.mean())[sizes - 1]
    rough = sizes[np.argmax(sums**2 / (sizes * (len(logs) - sizes)))]
    # Smoothing blurs the edge, so it is placed again among the values themselves.
    left, right = np.median(logs[:rough]), np.median(logs[rough:])
    errors = np.cumsum(np.abs(logs - left) - np.abs(logs - right))
    near = sizes[np.abs(sizes - rough) <= 2]
    return int(near[np.argmin(errors[near - 1])])


def _running_median(logs: Floats) -> Floats:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(logs, 2, mode="reflect"), 5)
    smooth: Floats = np.median(windows, axis=1)
    return smooth


def _differ(left: Floats, right: Floats, threshold: float, whole: bool) -> bool:
    gap = abs(float(np.median(left) - np.median(right)))
    noise = max(_spread(left), _spread(right))
    if gap < threshold:
        return False
    pairs = len(left) * len(right)
    ordered = np.sort(left)
    wins = (ordered.searchsorted(right, "left") + ordered.searchsorted(right, "right")).sum() / 2
    score = abs(wins - pairs / 2) / math.sqrt(pairs * (len(left) + len(right) + 1) / 12)
    if score >= _RANK_SCORE + (0 if whole else 0.5) and gap > min(_spread(left), _spread(right)):
        return True
    # Ranks cannot prove anything of a short level, so it must stand quite clear of the other.
    return bool(wins in (0, pairs) and gap > max(10 * noise, 2 * threshold))


def _pruned(logs: Floats, cuts: list[int], threshold: float) -> list[int]:
    """Drop, smallest first, the cuts whose two sides turned out to be alike."""
    edges = [0, *cuts, len(logs)]
    levels = [np.median(part) for part in np.split(logs, cuts)]
    while len(levels) > 1 and (gaps := np.abs(np.diff(levels))).min() < threshold:
        at = int(gaps.argmin())
        del edges[at + 1]
        levels[at : at + 2] = [np.median(logs[edges[at] : edges[at + 1]])]
    return edges[1:-1]


def _best_ramp(logs: Floats) -> tuple[float, int, int, float, float]:
    """Fit flat, slope, flat. Returns the summed error, the slope's ends and the two levels."""
    count = len(logs)
    at = np.arange(count)
    blocks = np.array_split(at, min(count, _MOST_POINTS))
    x = np.array([block.mean() for block in blocks])
    y = _running_median(np.array([np.median(logs[block]) for block in blocks]))
    knots = np.unique(np.linspace(0, count - 1, 48).round())
    starts, ends = (grid.ravel() for grid in np.meshgrid(knots, knots))
    gradual = ends - starts >= max(5, count // 20)
    starts, ends = starts[gradual], ends[gradual]
    shapes = np.clip((x - starts[:, None]) / (ends - starts)[:, None], 0, 1)
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    rises = centred @ y / (centred**2).sum(axis=1)
    best = int(np.argmax(rises * (centred @ y)))
    start, end, rise = int(starts[best]), int(ends[best]), float(rises[best])
    rest = logs - rise * np.clip((at - start) / (end - start), 0, 1)
    before = float(np.median(rest))
    return _spread(rest) * count, start, count if end > 0.9 * count else end, before, before + rise
