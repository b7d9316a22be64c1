"""Infers steps, in a trace with no marks, from a sequence of operators that repeats."""

from collections import Counter

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.columns.hierarchy import at_or_under, nearest_above
from opclock.link.generation import generation_cuts
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.operators import Step
from opclock.model.trace import Trace

_LEAST_COVERED = 0.5
"""The rest may be set-up, but only before the first step."""
_MOST_CANDIDATES = 256
_LEAST_ALIKE = 0.6
"""The share of a step's calls that a first pass must have too."""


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
        cuts = generation_cuts(trace, leading[inside]) or find_cuts(names[inside])
        if not cuts:
            continue
        rows = leading[inside]
        ends = np.maximum.reduceat(events.end[rows[: cuts[-1]]], cuts[:-1]).tolist()
        starts = events.start[rows[cuts[:-1]]].tolist()
        left_over = start[inside][cuts[-1] :]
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
    return np.flatnonzero(next((marked for marked in choices if marked.any()), is_call))


def find_cuts(names: Ints) -> list[int]:
    """Where each step begins in this sequence of calls, and where the last ends. Empty if none."""
    first, period, count = find_period(names)
    if count < 2:
        return []
    # A first pass often differs from the rest, as it fills a cache or creates the optimizer's
    # state. The repeats then begin in the middle of it, and the last pass ends with the sequence.
    aligned = list(range(first + (len(names) - first) % period, len(names) + 1, period))
    step = names[-period:].tolist()
    unmatched = step[: period - (aligned[0] - first)]
    if _resembles(names[:first].tolist(), unmatched):
        return [_first_pass(names[: aligned[0]].tolist(), step), *aligned]
    return list(range(first, first + period * count + 1, period))


def _resembles(calls: list[int], usual: list[int]) -> bool:
    return (Counter(calls) & Counter(usual)).total() >= _LEAST_ALIKE * len(usual)


def _first_pass(before: list[int], step: list[int]) -> int:
    """Where the pass that resembles ``step`` begins, in the calls before the repeats."""
    calls, usual = Counter(before), Counter(step)
    # Set-up may come first, so go by the earliest call that only the pass itself makes.
    for offset, name in enumerate(step):
        if calls[name] == usual[name]:
            return max(before.index(name) - offset, 0)
    return max(len(before) - len(step), 0)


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
