"""Gives each instant of wall time to exactly one activity."""

import numpy as np
from msgspec import Struct

from opclock.analysis.subset import WHOLE_RUN, Subset
from opclock.model.arrays import NONE, Ints, Mask
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.hierarchy import at_or_under, nearest_above
from opclock.model.intervals import Intervals, join, union, without_children
from opclock.model.trace import Trace, memoized


class Ledger(Struct):
    """In order of precedence. Device time is None where no device was traced."""

    device_compute_ns: int | None
    communication_ns: int | None
    h2d_ns: int
    d2h_ns: int
    other_copy_ns: int
    host_ops_ns: int
    launch_ns: int
    input_ns: int
    waiting_ns: int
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


@memoized
def activities(trace: Trace, rank: int) -> dict[str, Intervals]:
    """When each activity is going on anywhere on one rank. They overlap one another."""
    events = trace.events
    counted = trace.rank_of() == rank
    counted &= ~at_or_under(events.parent, events.flagged(Flag.BACKGROUND))
    on_host = counted & events.of_kind(*HOST_WORK)
    state, start, end = _thread_states(trace, on_host)
    found = {}
    for name, kinds in ACTIVITIES.items():
        pieces = np.isin(state, kinds)
        whole = np.flatnonzero(counted & ~on_host & events.of_kind(*kinds))
        found[name] = union(
            np.concatenate([start[pieces], events.start[whole]]),
            np.concatenate([end[pieces], events.start[whole] + events.duration[whole]]),
        )
    return found


def _thread_states(trace: Trace, on_host: Mask) -> tuple[Ints, Ints, Ints]:
    """Cut host events into pieces in which they are the innermost, as (kind, start, end)."""
    events = trace.events
    rows = np.flatnonzero(on_host)
    is_input = at_or_under(events.parent, events.kind == Kind.INPUT)[rows]
    state = np.where(is_input, Kind.INPUT, events.kind[rows])
    start = events.start[rows]
    end = start + events.duration[rows]
    outer = nearest_above(events.parent, on_host)[rows]
    inner = outer != NONE
    parent = np.searchsorted(rows, outer[inner])
    index, start, end = without_children(start, end, parent, start[inner], end[inner])
    return state[index], start, end


def split_time(active: dict[str, Intervals], start: Ints, end: Ints) -> Ints:
    """One ledger per given interval, as a table with a column per activity and one for idle."""
    taken = union(start[:0], end[:0])
    so_far = [np.zeros(len(start), np.int64)]
    for name in ACTIVITIES:
        taken = join(taken, active[name])
        so_far.append(taken.covered(start, end))
    return np.diff(np.column_stack([*so_far, end - start]), axis=1)


def covered_time(trace: Trace, subset: Subset, rank: int) -> Intervals:
    """The stretches of one rank's clock that a subset stands for."""
    if subset.step is None and not (subset.per_step and trace.steps):
        spans = [(it.start, it.end) for it in trace.windows if it.rank == rank]
    else:
        spans = [(it.start, it.until) for it in subset.steps(trace) if it.rank == rank]
    return union(*np.array(spans, np.int64).reshape(-1, 2).T)


def ledger(trace: Trace, subset: Subset = WHOLE_RUN) -> tuple[int, Ledger] | None:
    """Wall time and its ledger; for several ranks, their mean. None with no timestamps."""
    ranks = subset.ranks(trace)
    if not trace.windows or not ranks:
        return None
    totals = np.sum(
        [
            split_time(activities(trace, rank), *covered_time(trace, subset, rank)).sum(axis=0)
            for rank in ranks
        ],
        axis=0,
    )
    return as_ledger(trace, totals, len(ranks))


def as_ledger(trace: Trace, totals: Ints, divisor: int = 1) -> tuple[int, Ledger]:
    # Rounding the running total keeps the parts adding up to the whole.
    running = np.cumsum(totals) // divisor
    entries = Ledger(*np.diff(running, prepend=0).tolist())
    if not trace.kernels_recorded and not totals[:2].any():
        entries.device_compute_ns = entries.communication_ns = None
    return int(running[-1]), entries
