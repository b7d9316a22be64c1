"""Finds the frame or region that an event ran under, across threads and devices."""

from functools import partial

import numpy as np

from opclock.analysis.ledger.accounts import covered_time
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, look_up, occurs
from opclock.columns.blocks import in_blocks
from opclock.columns.hierarchy import at_or_under, nearest, nearest_above
from opclock.columns.intervals import Intervals
from opclock.columns.nesting import parents_by_end
from opclock.memo import memoized
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Flag, Kind
from opclock.model.launches import launch_of
from opclock.model.trace import Trace


def counted_time(trace: Trace, subset: Subset, rank: int) -> Intervals:
    """The time to which frames and regions are cut.

    Without marked steps, wall time begins with the first operator, which code may well precede.
    """
    if subset.is_of_steps(trace) or not all(step.inferred for step in trace.steps):
        return covered_time(trace, subset, rank)
    events = trace.events
    return Intervals(events.start.min(keepdims=True), events.end.max(keepdims=True))


@memoized
def parents(trace: Trace) -> Ints:
    """The ``parent`` column as it would be without the steps' marks.

    A step lasts until the next begins, so its mark can straddle the ends of a function or region,
    and would then hide that from the events within it.
    """
    events = trace.events
    is_step = events.kind == Kind.STEP
    has_marks = occurs(events.lane[events.flagged(Flag.FRAME | Flag.REGION)], len(trace.lanes))
    has_both = has_marks & occurs(events.lane[is_step], len(trace.lanes))
    if not has_both.any():
        return events.parent
    rows = np.flatnonzero(np.repeat(has_both, np.diff(trace.lane_bounds())) & ~is_step)
    parent = np.array(events.parent)
    parent[rows] = parents_among(trace, rows)
    return parent


def parents_among(trace: Trace, rows: Ints) -> Ints:
    """For each of these events, in ascending order, the innermost of them around it, or NONE."""
    events = trace.events
    around = np.full(len(rows), NONE, np.int32)
    bounds = np.searchsorted(rows, trace.lane_bounds())
    for lane, first, stop in zip(trace.lanes, bounds, bounds[1:], strict=False):
        if lane.nests and first < stop:
            own = rows[first:stop]
            ends = in_blocks(lambda rows: events.start[rows] + events.duration[rows], own)
            around[first:stop] = in_blocks(partial(look_up, own), parents_by_end(ends))
    return around


def enclosing(trace: Trace, marked: Mask) -> Ints:
    """For each event, the innermost marked event that it is, or ran under, or NONE.

    Device work ran under whatever its launch did. Work on a framework's own thread, such as
    autograd's or an executor's, ran under what the main thread was in when that work began.
    """
    events = trace.events
    if not marked.any():
        return np.broadcast_to(np.int32(NONE), len(events))
    found = nearest(parents(trace), marked)
    helpers = np.flatnonzero(is_delegated(trace) & (found == NONE))
    found[helpers] = _open_on_main_thread(trace, marked, helpers)
    work = np.flatnonzero(events.of_kind(*LAUNCHED_WORK, Kind.EXECUTION))
    launch = launch_of(events, work)
    launch = np.where(launch == NONE, events.call[work], launch)
    found[work] = found[np.where(launch == NONE, work, launch)]
    return found


@memoized
def main_lanes(trace: Trace) -> dict[int, int]:
    """Each rank's thread that marks the steps, or else whose frames and regions hold most work."""
    events, count = trace.events, len(trace.lanes)
    is_mark = events.flagged(Flag.FRAME | Flag.REGION)
    steps = np.bincount(events.lane[events.kind == Kind.STEP], minlength=count)
    marking = [index for index, lane in enumerate(trace.lanes) if lane.nests and steps[index]]
    if sorted(trace.lanes[lane].rank for lane in marking) == trace.ranks:
        return {trace.lanes[lane].rank: lane for lane in marking}
    has_marks = occurs(events.lane[is_mark], count)
    held = np.bincount(
        events.lane[at_or_under(parents(trace), is_mark) & ~is_mark], minlength=count
    )
    ranked = sorted(range(count), key=lambda lane: (steps[lane] > 0, held[lane]))
    return {
        trace.lanes[lane].rank: lane
        for lane in ranked
        if trace.lanes[lane].nests and (steps[lane] or has_marks[lane])
    }


@memoized
def is_delegated(trace: Trace) -> Mask:
    """Mark the host events that a framework's threads run on behalf of the main thread."""
    events = trace.events
    in_graph = np.array([operator.in_graph for operator in trace.operators], np.bool_)
    delegated = at_or_under(events.parent, events.flagged(Flag.BACKWARD))
    if in_graph.any():
        delegated |= look_up(in_graph, look_up(events.op, events.call), False)
    delegated &= events.of_kind(*HOST_WORK, Kind.RUNTIME, Kind.INNER_CPU)
    delegated &= ~at_or_under(events.parent, events.flagged(Flag.BACKGROUND))
    return delegated & ~on_main_thread(trace)


def on_main_thread(trace: Trace) -> Mask:
    is_main = np.isin(np.arange(len(trace.lanes)), list(main_lanes(trace).values()))
    return np.repeat(is_main, np.diff(trace.lane_bounds()))


def _open_on_main_thread(trace: Trace, marked: Mask, rows: Ints) -> Ints:
    events = trace.events
    found = np.full(len(rows), NONE)
    if not len(rows):
        return found
    outer, ranks = nearest_above(parents(trace), marked), trace.rank_of(rows)
    for rank, lane in main_lanes(trace).items():
        marks, asked = np.flatnonzero(marked & (events.lane == lane)), np.flatnonzero(ranks == rank)
        if not len(marks):
            continue
        began = events.start[rows[asked]]
        found[asked] = look_up(marks, np.searchsorted(events.start[marks], began, "right") - 1)
        # Climb from the latest mark to one that is still open.
        while len(asked):
            mark = found[asked]
            ended = events.start[mark] + events.duration[mark] <= events.start[rows[asked]]
            asked = asked[(mark != NONE) & ended]
            found[asked] = outer[found[asked]]
    return found
