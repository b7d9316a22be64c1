"""Why a rank's devices stood still: each gap between their work, with its cause."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.accounts import covered_time
from opclock.analysis.ledger.start_up import compilations, set_up_calls
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, distinct, look_up, occurs
from opclock.columns.intervals import Intervals, join, union
from opclock.link.lost_work import find_lost_work, graph_captures
from opclock.memo import memoized
from opclock.model.dependencies import DependencyKind
from opclock.model.events import COPIES, HOST_WORK, Kind
from opclock.model.launches import launch_of
from opclock.model.operators import HOST
from opclock.model.trace import Trace

_LAUNCH_LATENCY_NS = 50_000
"""Work that starts this soon after its launch returned was not held in a queue."""


class Cause(IntEnum):
    LATE_LAUNCH = 0
    """The host had not yet launched the next work."""
    BEFORE_FIRST = 1
    """Likewise, for the first work of the recording."""
    AFTER_LAST = 2
    """No more work was launched."""
    QUEUED = 3
    """The next work was launched, and had not started."""
    OTHER_STREAM = 4
    """Likewise, and it is recorded as waiting for another stream."""
    START_UP = 5
    """The host was compiling, capturing a graph, or in a call that sets the runtime up."""
    LOST = 6
    """Work that the tracer lost may have been running."""
    UNKNOWN = 7
    """The trace does not say when the next work was launched."""


HOST_CAUSES = (Cause.LATE_LAUNCH, Cause.BEFORE_FIRST, Cause.AFTER_LAST)


class Gaps(NamedTuple):
    """Stretches in which no kernel or copy ran. A gap with several causes has a row for each."""

    start: Ints
    end: Ints
    cause: Ints
    work: Ints
    """The event that ended the gap, or NONE."""
    whole_ns: Ints
    """The length of the whole gap."""


def device_gaps(trace: Trace, subset: Subset, rank: int) -> Gaps:
    """In order of time. There are none on a rank with no recorded device work."""
    events = trace.events
    lanes = np.array([lane.rank == rank and lane.device != HOST for lane in trace.lanes], np.bool_)
    work = np.flatnonzero(
        events.of_kind(Kind.KERNEL, Kind.COLLECTIVE, *COPIES) & lanes[events.lane]
    )
    if not len(work):
        return Gaps(work, work, work, work, work)
    work = work[np.argsort(events.start[work], kind="stable")]
    began = events.start[work]
    busy = union(began, began + events.duration[work])
    launched = _launch_times(trace, work)
    time = covered_time(trace, subset, rank)
    lost = _where_work_was_lost(trace, rank, work, launched)
    rows = np.append(compilations(trace), set_up_calls(trace))
    rows = rows[trace.rank_of(rows) == rank]
    one_offs = union(events.start[rows], events.start[rows] + events.duration[rows])
    start_up = join(one_offs, capturing(trace, rank))

    ends_a_gap = np.searchsorted(began, busy.start)
    cuts = distinct(np.concatenate([*busy, *time, *lost, *start_up, launched[ends_a_gap]]))
    start, end = cuts[:-1], cuts[1:]
    idle = (time.covered(start, end) > 0) & (busy.covered(start, end) == 0)
    start, end = start[idle], end[idle]

    # A gap reaches from the work before it to the work after it, within one recorded window.
    windows = covered_time(trace, Subset(), rank)
    window = np.searchsorted(windows.start, start, "right") - 1
    following = np.searchsorted(busy.start, end)
    opened = np.maximum(np.append(windows.start[0], busy.end)[following], windows.start[window])
    closed = np.minimum(np.append(busy.start, windows.end[-1])[following], windows.end[window])
    is_last = closed == windows.end[window]
    place = np.append(ends_a_gap, NONE)[following]
    next_work = np.where(is_last, NONE, work[place])
    launched_at = launched[place]
    is_late = (start < launched_at) | (
        (launched_at > opened) & (closed - launched_at <= _LAUNCH_LATENCY_NS)
    )
    causes = {
        Cause.LOST: lost.covered(start, end) > 0,
        Cause.START_UP: start_up.covered(start, end) > 0,
        Cause.AFTER_LAST: is_last,
        Cause.BEFORE_FIRST: is_late & (opened == windows.start[window]),
        Cause.LATE_LAUNCH: is_late,
        Cause.OTHER_STREAM: _waits_for_a_stream(trace)[next_work],
        Cause.QUEUED: look_up(events.kind, events.cause[next_work], 0) == Kind.LAUNCH,
    }
    cause = np.select(list(causes.values()), [int(key) for key in causes], int(Cause.UNKNOWN))
    return Gaps(start, end, cause.astype(np.uint8), next_work.astype(np.int32), closed - opened)


@memoized
def events_with_lost_work(trace: Trace, queued: bool = True) -> Ints:
    """``queued`` takes in the launches whose kernels had not yet run when the recording ended."""
    lost = find_lost_work(trace)
    return np.concatenate(lost if queued else [lost.launches, lost.operators])


def capturing(trace: Trace, rank: int) -> Intervals:
    calls = np.flatnonzero(trace.events.of_kind(Kind.LAUNCH, Kind.RUNTIME))
    return graph_captures(trace, calls[trace.rank_of(calls) == rank])


def _launch_times(trace: Trace, work: Ints) -> Ints:
    """When the host had handed each piece of work over. The earliest time if that is unknown."""
    events = trace.events
    launch, call = launch_of(events, work), events.call[work]
    by_name = np.where(look_up(events.of_kind(*HOST_WORK), call, False), call, NONE)
    launch = np.where(launch == NONE, by_name, launch)
    # A call that waits for its own work handed it over as it began.
    taken = np.where(events.kind[launch] == Kind.WAIT, 0, events.duration[launch])
    times = np.minimum(events.start[launch] + taken, events.start[work])
    return np.where(launch == NONE, events.start.min(), times)


def _where_work_was_lost(trace: Trace, rank: int, work: Ints, launched: Ints) -> Intervals:
    """From each launch whose work is missing until work that was launched later starts."""
    events = trace.events
    lost = events_with_lost_work(trace)
    start = events.start[lost[trace.rank_of(lost) == rank]]
    later = np.searchsorted(np.maximum.accumulate(launched), start, "right")
    ends = np.append(events.start[work], max(window.end for window in trace.windows))
    return union(start, np.maximum(ends[later], start))


def _waits_for_a_stream(trace: Trace) -> Mask:
    edges = trace.dependencies
    return occurs(edges.target[edges.kind == DependencyKind.STREAM_WAIT], len(trace.events))
