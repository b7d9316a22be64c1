"""Finds device work that the tracer did not record, so that its absence is not read as idleness."""

import re
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, number_groups, occurs, sum_by
from opclock.columns.hierarchy import at_or_under
from opclock.columns.intervals import Intervals, union
from opclock.model.events import KERNELS, LAUNCHED_WORK, Kind
from opclock.model.launches import named
from opclock.model.trace import Trace

_KERNEL_LAUNCH = re.compile(r"^(cuda|cu|hip)\w*(Launch\w*Kernel|GraphLaunch)")
_BEGIN_CAPTURE = re.compile(r"StreamBeginCapture")
_END_CAPTURE = re.compile(r"StreamEndCapture")
_SLOWER_ON_HOST = 3
"""Operators that take this many times longer than before have moved to the host."""


class LostWork(NamedTuple):
    """Host events whose device work is missing from the trace."""

    launches: Ints
    operators: Ints
    """Those that ran after the tracer had stopped."""
    queued: Ints
    """Launches whose kernels had not yet run when the recording ended. They hide no device time."""


def report_lost_work(trace: Trace) -> None:
    lost = find_lost_work(trace)
    trace.diagnostics.add(
        "kernels_lost",
        "Kernels were launched but not recorded: the tracer dropped them, or stopped before they "
        "ran. Device time is too low, and idle time may be too high. Record fewer steps, and "
        "synchronise before the profiler stops.",
        len(lost.launches),
    )
    trace.diagnostics.add(
        "kernels_still_queued",
        "The device was behind the host, and kernels were still queued when the recording ended. "
        "The split of wall time holds, but the last operators lack their device time. To include "
        "it, synchronise before the profiler stops.",
        len(lost.queued),
    )
    trace.diagnostics.add(
        "tracer_stopped",
        "The device's tracer seems to have stopped early: operators that always launched kernels "
        "go on running with no runtime call or kernel. From there on, device time is missing and "
        "shows as idle. Record fewer steps, so that its buffers do not fill.",
        len(lost.operators),
    )


def find_lost_work(trace: Trace) -> LostWork:
    events = trace.events
    launches = operators = queued = np.zeros(0, np.int64)
    # The kernels of a compiled program point to its execution, not to their launches.
    if not (events.kind == Kind.LAUNCH).any() or (events.kind == Kind.EXECUTION).any():
        return LostWork(launches, operators, queued)
    is_call = events.of_kind(Kind.LAUNCH, Kind.RUNTIME, Kind.WAIT) & (events.op == NONE)
    has_work = occurs(events.cause[events.of_kind(*LAUNCHED_WORK)], len(events))
    is_linked = events.of_kind(*KERNELS) & (events.cause != NONE)
    for rank in trace.ranks:
        on_rank = trace.rank_of() == rank
        calls, kernels = np.flatnonzero(is_call & on_rank), np.flatnonzero(is_linked & on_rank)
        if len(calls) and len(kernels):
            missing = _launches_without_kernels(trace, calls, has_work)
            waiting = _still_queued(trace, on_rank, calls, kernels, missing)
            launches = np.append(launches, missing[~waiting])
            queued = np.append(queued, missing[waiting])
            silent = _operators_after_tracer_stopped(trace, on_rank, calls, kernels)
            operators = np.append(operators, silent)
    return LostWork(launches, operators, queued)


def _still_queued(trace: Trace, on_rank: Mask, calls: Ints, kernels: Ints, missing: Ints) -> Mask:
    """Which launches follow all that ran, on a device that was working until the recording ended.

    The piece of work that was running then is missing too, so the device may seem to stop early
    by as long as its longest piece.
    """
    events = trace.events
    last: Mask = events.start[missing] > events.start[events.cause[kernels]].max()
    if not last.any():
        return last
    work = np.flatnonzero(on_rank & events.of_kind(*LAUNCHED_WORK))
    stopped = events.end[work].max()
    was_behind = events.start[missing[last]].min() < events.start[work].max()
    worked_to_the_end = events.end[calls].max() - stopped <= events.duration[work].max()
    return last & bool(was_behind and worked_to_the_end)


def _launches_without_kernels(trace: Trace, calls: Ints, has_work: Mask) -> Ints:
    events = trace.events
    launches = calls[~has_work[calls] & named(trace, calls, _KERNEL_LAUNCH)]
    if not len(launches):
        return launches
    # Where a runtime call encloses a driver call, the kernel points to only one of the two.
    is_twin = at_or_under(events.parent, has_work & (events.kind == Kind.LAUNCH))
    is_twin = is_twin | occurs(events.parent[has_work], len(events))
    launches = launches[~is_twin[launches]]
    # A launch during graph capture only adds a node to the graph.
    captures, at = graph_captures(trace, calls), events.start[launches]
    recorded: Ints = launches[captures.covered(at, at + 1) == 0]
    return recorded


def graph_captures(trace: Trace, calls: Ints) -> Intervals:
    """When a CUDA or HIP graph was being captured, given the runtime calls of one rank."""
    events = trace.events
    begins, ends = (
        np.sort(events.start[calls[named(trace, calls, pattern)]])
        for pattern in (_BEGIN_CAPTURE, _END_CAPTURE)
    )
    # The recording may begin or end during a capture.
    if len(ends) and (not len(begins) or ends[0] < begins[0]):
        begins = np.append(events.start[calls].min(), begins)
    if not len(begins):
        return Intervals(begins, begins)
    ends = np.append(ends, events.end[calls].max())
    return union(begins, ends[np.searchsorted(ends, begins)])


def _operators_after_tracer_stopped(
    trace: Trace, on_rank: Mask, calls: Ints, kernels: Ints
) -> Ints:
    """Calls, after the last runtime call, of operators that until then always launched a kernel.

    They count only if most such operators come again, and take about as long as before.
    """
    events = trace.events
    rows = np.flatnonzero(on_rank & (events.kind == Kind.OPERATOR) & (events.op != NONE))
    late = events.start[rows] > events.start[calls].max()
    if not late.any():
        return rows[:0]
    group, first = number_groups(events.name[rows], events.shape[rows])
    launched = occurs(events.call[kernels], len(events))[rows]
    launching = occurs(group[launched], len(first)) & ~occurs(group[~launched & ~late], len(first))
    silent = late & launching[group]
    again = occurs(group[silent], len(first))
    if silent.sum() < 2 or 2 * again.sum() < launching.sum():
        return rows[:0]
    before, after = (
        sum_by(group[part], events.duration[rows[part]], len(first))[again]
        / np.bincount(group[part], minlength=len(first))[again]
        for part in (launched, silent)
    )
    return rows[silent] if after.sum() < _SLOWER_ON_HOST * before.sum() else rows[:0]
