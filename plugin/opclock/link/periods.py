"""Turns step marks into periods: how often the program finishes a step.

A period takes in what runs between two marks, and the device work that a host running ahead
leaves behind. ``claim_gaps`` runs before events are given their steps, and ``measure_periods``
after.
"""

from bisect import bisect_right
from itertools import pairwise
from statistics import median_low

import numpy as np

from opclock.columns.arrays import NONE, Ints, max_by
from opclock.columns.hierarchy import at_or_under
from opclock.model.events import LAUNCHED_WORK, Flag, Kind
from opclock.model.operators import Step
from opclock.model.trace import Trace

_NEGLIGIBLE_SHARE = 0.01
_MARKING_NS = 200_000
"""A profiler takes up to this long to end one mark and begin the next."""
_LONGEST_LAUNCH_DELAY_NS = 200_000
"""Work that starts later than this after its launch returned was queued behind other work."""


def claim_gaps(trace: Trace) -> None:
    """Where a loop fetches its batch between marks, give every step one of those waits.

    The time between two marks counts under the earlier step. If the wait before the first mark
    was recorded, it counts under the later one instead.
    """
    events = trace.events
    is_input = events.kind == Kind.INPUT
    if not is_input.any():
        return
    waits = np.flatnonzero(is_input & ~at_or_under(events.parent, events.flagged(Flag.BACKGROUND)))
    waits = waits[np.lexsort((-events.duration[waits], events.start[waits]))]
    starts, ranks = events.start[waits], trace.rank_of(waits)
    ends = starts + events.duration[waits]
    for sequence in _sequences(trace):
        first, last = trace.steps[sequence[0]], trace.steps[sequence[-1]]
        if first.inferred or first.lane != NONE:
            continue
        since, until = _room_around(trace, sequence)
        own = (ranks == first.rank) & (starts >= since) & (ends <= until)
        if (own & (starts < first.end) & (ends > first.start)).any():
            continue
        if (before := own & (ends <= first.start)).any():
            # The latest wait, from the start of its outermost event.
            first.lead_ns = first.start - int(starts[before][ends[before].argmax()])
            for index, following in pairwise(sequence):
                step, later = trace.steps[index], trace.steps[following]
                step.until, later.lead_ns = step.end, max(later.start - step.end, 0)
        elif (after := own & (starts >= last.end)).any():
            last.until = int(ends[after][0])


def measure_periods(trace: Trace) -> None:
    events = trace.events
    work = np.flatnonzero(
        events.of_kind(Kind.EXECUTION, *LAUNCHED_WORK)
        & (events.cause != NONE)
        & (events.step != NONE)
        & ~events.flagged(Flag.BACKGROUND | Flag.ESTIMATED_START)
    )
    work_end = events.start[work] + events.duration[work]
    device_ends = max_by(events.step[work], work_end, len(trace.steps)).tolist()
    for sequence in _sequences(trace):
        steps = [trace.steps[index] for index in sequence]
        if are_concurrent(steps):
            _share_time(trace, steps)
            continue
        first = steps[0]
        if device_ends[sequence[0]] > first.until:
            behind = [max(device_ends[i] - trace.steps[i].until, 0) for i in sequence[:-1]]
            own = work[events.step[work] == sequence[0]]
            first.backlog_ns = _backlog(trace, first, own, median_low(behind or [0]))
        finished = first.period[0]
        gaps = []
        for step, index in zip(steps, sequence, strict=True):
            step.backlog_ns = finished - (step.start - step.lead_ns)
            busy_until = max(finished, step.end, device_ends[index])
            finished = max(busy_until, step.until)
            step.overhang_ns = finished - step.until
            gaps.append(finished - busy_until)
        _estimate_last_gap(trace, steps[-1], gaps)


def are_concurrent(steps: list[Step]) -> bool:
    """Whether any of these steps, in the order of their starts, ran at once on two threads."""
    return any(_overlap_on_threads(step, later) for step, later in pairwise(steps))


def _overlap_on_threads(step: Step, later: Step) -> bool:
    lanes = {step.lane, later.lane}
    return NONE not in lanes and len(lanes) == 2 and later.start < step.end


def _sequences(trace: Trace) -> list[list[int]]:
    """Indexes of the steps that follow one another with nothing unrecorded between them."""
    sequences: list[list[int]] = []
    reached = 0
    for index, step in enumerate(trace.steps):
        previous = trace.steps[index - 1]
        follows = (
            index > 0
            and step.rank == previous.rank
            and step.start - step.lead_ns <= reached
            # Two files may each mark the same stretch of time.
            and (step.lane != NONE or 2 * step.start >= previous.start + previous.end)
        )
        if follows:
            sequences[-1].append(index)
        else:
            sequences.append([index])
        reached = max(reached, step.until) if follows else step.until
    return sequences


def _room_around(trace: Trace, sequence: list[int]) -> tuple[int, int]:
    """The recorded time around these steps that belongs to no other step."""
    first, last = trace.steps[sequence[0]], trace.steps[sequence[-1]]
    place = (first.rank, first.start)
    window = trace.windows[bisect_right(trace.windows, place, key=lambda w: (w.rank, w.start)) - 1]
    since, until = window.start, window.end
    if sequence[0] > 0 and (before := trace.steps[sequence[0] - 1]).rank == first.rank:
        since = max(since, before.until)
    if sequence[-1] + 1 < len(trace.steps):
        after = trace.steps[sequence[-1] + 1]
        until = min(until, after.start) if after.rank == last.rank else until
    return since, until


def _backlog(trace: Trace, step: Step, work: Ints, usual: int) -> int:
    """How far into a recording's first step the step before it would have finished.

    That is when its first work started, if that was queued. Otherwise it is the ``usual`` time by
    which the device finishes later than the host, as far as the first work leaves room for that.
    """
    events = trace.events
    earliest = work[events.start[work].argmin()]
    launch, start = events.cause[earliest], int(events.start[earliest])
    delay = start - int(events.start[launch] + events.duration[launch])
    room = max(start - (step.start - step.lead_ns), 0)
    return room if delay > _LONGEST_LAUNCH_DELAY_NS else min(room, usual)


def _share_time(trace: Trace, steps: list[Step]) -> None:
    """Steps that run side by side share the time that they took together."""
    together = max(step.until for step in steps) - steps[0].start
    share = together / sum(step.until - step.start for step in steps)
    for step in steps:
        step.share = share
    trace.diagnostics.add(
        "steps_concurrent",
        "Steps ran at the same time on several threads. Step time says how often one finished, "
        "which is less than one took. The timeline shows how long each took.",
        len(steps),
    )


def _estimate_last_gap(trace: Trace, last: Step, gaps: list[int]) -> None:
    """A recording that stops with the last mark lacks the gap that follows every other mark."""
    usual = median_low(gaps[:-1]) if len(gaps) > 1 else 0
    start, end = last.period
    negligible = max(_NEGLIGIBLE_SHARE * (end - start), _MARKING_NS)
    if gaps[-1] < usual / 2 and usual - gaps[-1] > negligible:
        last.unrecorded_ns = usual - gaps[-1]
        trace.diagnostics.add(
            "last_gap_estimated",
            "A recording stops before the time that follows its last step, such as the wait for a "
            "batch. That step's time includes an estimate, the median of the others, but the "
            "ledger and the operators' times lack it. More steps make the difference smaller.",
        )
