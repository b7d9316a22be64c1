"""Infers steps, in a trace with no marks, from a sequence of operators that repeats."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, max_by
from opclock.columns.hierarchy import at_or_under, nearest_above
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.operators import Step
from opclock.model.trace import Trace

_LEAST_COVERED = 0.5
"""The rest may be set-up, but only before the first step."""
_MOST_CANDIDATES = 256


def infer_steps(trace: Trace) -> None:
    if trace.steps or not len(trace.events):
        return
    events = trace.events
    leading = _leading_events(trace)
    leading = leading[np.argsort(events.start[leading], kind="stable")]
    start, rank = events.start[leading], trace.rank_of(leading)
    names = np.where(events.op[leading] == NONE, -1 - events.name[leading], events.op[leading])
    for window in trace.windows:
        inside = (rank == window.rank) & (start >= window.start) & (start <= window.end)
        first, period, count = find_period(names[inside])
        if count < 2:
            continue
        rows = leading[inside][first : first + period * count]
        ends = max_by(np.arange(len(rows)) // period, events.end[rows], count).tolist()
        starts = events.start[rows[::period]].tolist()
        left_over = start[inside][first + period * count :]
        untils = [*starts[1:], int(left_over[0]) - 1 if len(left_over) else window.end]
        number = sum(step.rank == window.rank for step in trace.steps)
        trace.steps += [
            Step(number + index, opens, min(closes, until), until, window.rank, inferred=True)
            for index, (opens, closes, until) in enumerate(zip(starts, ends, untils, strict=True))
        ]
    trace.diagnostics.add(
        "steps_inferred",
        "The trace marks no steps, so they were inferred from operators that repeat. A model of "
        "identical layers can pass for several steps; mark the steps to be sure.",
        len(trace.steps),
    )


def _leading_events(trace: Trace) -> Ints:
    """The outermost calls on the host; with none, the executions; else the device's calls."""
    events = trace.events
    is_call = events.call == np.arange(len(events))
    on_host = is_call & events.of_kind(*HOST_WORK)
    outermost = on_host & (nearest_above(events.parent, on_host) == NONE)
    outermost &= ~at_or_under(events.parent, events.flagged(Flag.BACKGROUND))
    choices = (outermost, events.kind == Kind.EXECUTION, is_call)
    return np.flatnonzero(next((it for it in choices if it.any()), is_call))


def find_period(names: Ints) -> tuple[int, int, int]:
    """Where the repeats begin, their length and their number; the last is 0 if there are none.

    The repeats must run to the end, which a model's own layers do not: its head follows them.
    Within a repeat the order is free, because threads interleave differently each time.
    """
    size = len(names)
    distinct, index = np.unique(names, return_inverse=True)
    codes = np.random.default_rng(0).integers(2**63, size=len(distinct), dtype=np.uint64)
    # Stretches with equal sums of random codes hold the same names.
    sums = np.append(np.uint64(0), np.cumsum(codes[index]))
    periods = np.arange(1, size // 2 + 1)
    repeated = sums[size] - sums[size - periods] == sums[size - periods] - sums[size - 2 * periods]
    period = count = 0
    for candidate in periods[repeated][:_MOST_CANDIDATES].tolist():
        blocks = np.diff(sums[size::-candidate])
        repeats = int(np.append(blocks != blocks[0], True).argmax())
        if repeats * candidate > count * period:
            period, count = candidate, repeats
    first = size - period * count
    if not count or period * count < _LEAST_COVERED * size or (first and count < 3):
        return 0, 0, 0
    # A recording that stops in mid-step has its true boundary further back.
    while first and names[first - 1] == names[first - 1 + period]:
        first -= 1
    return first, period, (size - first) // period
