"""Gives each instant of wall time to exactly one activity."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.host_communication import collective_callers, host_collectives
from opclock.analysis.ledger.threads import Pieces, pieces_on
from opclock.analysis.subset import WHOLE_RUN, Subset
from opclock.columns.arrays import Ints
from opclock.columns.intervals import Intervals, join, union, without
from opclock.memo import memoized, stored_per_rank
from opclock.model.events import Kind, is_among
from opclock.model.operators import HOST
from opclock.model.trace import Trace


class Ledger(Struct):
    """Wall time split by activity, with the fields in order of precedence.

    The time of a side that was not traced is None.
    """

    device_compute_ns: int | None
    communication_ns: int | None
    h2d_ns: int
    d2h_ns: int
    other_copy_ns: int
    host_ops_ns: int | None
    launch_ns: int | None
    input_ns: int | None
    waiting_ns: int | None
    idle_ns: int


ACTIVITIES: dict[str, tuple[Kind, ...]] = {
    "device_compute_ns": (Kind.KERNEL,),
    "communication_ns": (Kind.COLLECTIVE,),
    "h2d_ns": (Kind.H2D,),
    "d2h_ns": (Kind.D2H,),
    "other_copy_ns": (Kind.D2D, Kind.OTHER_COPY),
    "host_ops_ns": (Kind.OPERATOR, Kind.INNER_CPU),
    "launch_ns": (Kind.LAUNCH,),
    "input_ns": (Kind.INPUT,),
    "waiting_ns": (Kind.WAIT,),
}


def activities(trace: Trace, rank: int, device: str | None) -> dict[str, Intervals]:
    """When each activity is going on anywhere on one rank. They overlap one another.

    With a ``device``, the other devices' work is left out. A collective on a host thread is
    communication only while no other work goes on.
    """
    # A rank with one device needs no second copy for it.
    is_all = {lane.device for lane in trace.lanes if lane.rank == rank} <= {device, HOST}
    return _activities(trace, rank, None if is_all else device)


@stored_per_rank
def _activities(trace: Trace, rank: int, device: str | None) -> dict[str, Intervals]:
    counted = [device is None or lane.device in (device, HOST) for lane in trace.lanes]
    return activities_in(trace, pieces_on(trace, rank, np.array(counted, np.bool_)))


def activities_in(trace: Trace, pieces: Pieces) -> dict[str, Intervals]:
    """Like ``activities``, for any stretches of one rank's events, such as those of a replay."""
    event, kind, start, end = pieces
    of_activity = {name: is_among(kind, kinds) for name, kinds in ACTIVITIES.items()}
    on_host = host_collectives(trace)[event]
    of_activity["host_ops_ns"] &= ~on_host
    active = {name: union(start[rows], end[rows]) for name, rows in of_activity.items()}
    if on_host.any():
        working = ~on_host & ~collective_callers(trace)[event] & (kind != Kind.WAIT)
        alone = without(union(start[on_host], end[on_host]), union(start[working], end[working]))
        active["communication_ns"] = join(active["communication_ns"], alone)
    return active


def split_time(active: dict[str, Intervals], start: Ints, end: Ints) -> Ints:
    """One ledger per given interval, as a table with a column per activity and one for idle."""
    taken = union(start[:0], end[:0])
    so_far: list[Ints] = [np.zeros(len(start), np.int64)]
    for name in ACTIVITIES:
        taken = join(taken, active[name])
        so_far.append(taken.covered(start, end) if len(active[name].start) else so_far[-1])
    return np.diff(np.column_stack([*so_far, end - start]), axis=1)


def covered_time(trace: Trace, subset: Subset, rank: int) -> Intervals:
    """The stretches of one rank's clock that a subset stands for."""
    if not subset.is_of_steps(trace):
        spans = [(window.start, window.end) for window in trace.windows if window.rank == rank]
    else:
        spans = [step.period for step in subset.steps(trace) if step.rank == rank]
    return union(*np.array(spans, np.int64).reshape(-1, 2).T)


def ledger(
    trace: Trace, subset: Subset = WHOLE_RUN, device: str | None = None
) -> tuple[int, Ledger] | None:
    """Wall time and its ledger; for several ranks, their mean. None with no timestamps."""
    places = {(lane.rank, lane.device) for lane in trace.lanes}
    ranks = [rank for rank in subset.ranks(trace) if device is None or (rank, device) in places]
    if not trace.windows or not ranks:
        return None
    totals = np.sum(
        [
            split_time(activities(trace, rank, device), *covered_time(trace, subset, rank)).sum(
                axis=0
            )
            for rank in ranks
        ],
        axis=0,
    )
    return as_ledger(trace, totals, len(ranks))


def as_ledger(trace: Trace, totals: Ints, divisor: int = 1) -> tuple[int, Ledger]:
    # Rounding the running total keeps the parts adding up to the whole.
    running = np.cumsum(totals) // divisor
    entries = Ledger(*np.diff(running, prepend=0).tolist())
    if not trace.kernels_recorded and not totals[0]:
        entries.device_compute_ns = None
        entries.communication_ns = entries.communication_ns or None
    if not host_recorded(trace):
        for field in ("host_ops_ns", "launch_ns", "input_ns", "waiting_ns"):
            setattr(entries, field, getattr(entries, field) or None)
    return int(running[-1]), entries


@memoized
def host_recorded(trace: Trace) -> bool:
    """Whether the trace has any host events. False for a profile of the device alone."""
    on_host = np.array([lane.device == HOST for lane in trace.lanes], np.bool_)
    return bool(on_host[trace.events.lane].any())
