"""Sorts the events, and finds which one encloses which."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up, run_starts
from opclock.columns.nesting import parents_by_end
from opclock.model.events import Events, Flag, Kind, is_constant
from opclock.model.trace import Trace

_ROUNDING_NS = 2000
"""A profiler that rounds a start and a duration to microseconds can misplace an end by this."""
_DEEPEST_OVERHANG = 16


def sort_and_nest(trace: Trace) -> None:
    events = trace.events
    order = _order(events)
    if order is not None:
        events.keep(order)
        _follow_moved_events(trace, order)
    parent = np.full(len(events), NONE, np.int32)
    bounds = trace.lane_bounds()
    for lane, first, stop in zip(trace.lanes, bounds, bounds[1:], strict=False):
        if lane.nests:
            found = _nest_lane(trace, slice(first, stop))
            parent[first:stop] = np.where(found == NONE, NONE, found + first)
    events.parent = parent


def _follow_moved_events(trace: Trace, order: Ints) -> None:
    """Update all that names an event by its row."""
    events = trace.events
    has_causes = not is_constant(events.cause) or events.cause[0] != NONE
    if not (has_causes or trace.allocations or len(trace.dependencies)):
        return
    new_row = np.empty(len(order), np.int32)
    new_row[order] = np.arange(len(order), dtype=np.int32)
    if has_causes:
        events.cause = look_up(new_row, events.cause)
    for allocations in trace.allocations:
        allocations.event = look_up(new_row, allocations.event)
    trace.dependencies = trace.dependencies.renumbered(new_row)


def _order(events: Events) -> Ints | None:
    """By lane and start, outer events first. None if they are in that order already."""
    order = np.lexsort((events.start, events.lane))
    # Few events start together, so only those are sorted by the further keys.
    opens = run_starts(events.lane[order], events.start[order])
    tied = np.flatnonzero(~(opens & np.append(opens[1:], True)))
    rows = order[tied]
    keys = (events.kind[rows], -events.duration[rows], np.cumsum(opens[tied]))
    order[tied] = rows[np.lexsort(keys)]
    return None if (order[1:] > order[:-1]).all() else order


def _nest_lane(trace: Trace, rows: slice) -> Ints:
    """Each event's parent, as a position in the lane. Ends that break the nesting are moved."""
    events = trace.events
    start = events.start[rows]
    end = start + events.duration[rows]
    parent = parents_by_end(end)
    if not len(_crossings(start, end, parent)[0]):
        return parent
    is_frame = events.kind[rows] == Kind.BOOKKEEPING
    others = np.flatnonzero(~is_frame)
    repaired = end.copy()
    repaired[others] = _without_overhangs(start[others], end[others])
    trace.diagnostics.add(
        "child_outlasts_parent",
        "Events that end up to 2 µs after the event that they began in were cut to its end, "
        "because the profiler rounds its times. Nothing needs to be done.",
        int((repaired != end).sum()),
    )
    _close_open_regions(start, repaired, events.flags[rows])
    _close_frames(start, repaired, is_frame, events.kind[rows] == Kind.STEP)
    trace.diagnostics.add(
        "frame_not_closed",
        "Python frames or runtime events that outlast the operator or region that they began in "
        "were cut to its end, as the profiler probably missed their return. Operators' times hold; "
        "read the times of these frames with care.",
        int((repaired != end)[is_frame].sum()),
    )
    if np.array_equal(repaired, end):
        return parent
    if not events.duration.flags.writeable:
        events.duration = np.array(events.duration)
    events.duration[rows] = repaired - start
    return parents_by_end(repaired)


def _crossings(start: Ints, end: Ints, parent: Ints) -> tuple[Ints, Ints]:
    """The events that begin before their previous sibling has ended, and those siblings."""
    order = np.argsort(parent, kind="stable")
    earlier, later = order[:-1], order[1:]
    crosses = (parent[earlier] == parent[later]) & (start[later] < end[earlier])
    return later[crosses], earlier[crosses]


def _without_overhangs(start: Ints, end: Ints) -> Ints:
    """The ends, with each child that barely outlasts its parent cut to the parent's end."""
    for _ in range(_DEEPEST_OVERHANG):
        child, parent = _crossings(start, end, parents_by_end(end))
        overhang = end[child] - end[parent]
        # An event with over a third of its time outside is a sibling that overlaps.
        is_child = (overhang <= _ROUNDING_NS) & (2 * overhang <= end[parent] - start[child])
        if not is_child.any():
            break
        end[child[is_child]] = end[parent[is_child]]
    return end


def _close_open_regions(start: Ints, end: Ints, flags: Ints) -> None:
    """End with the frames the regions that were still open when the profiler stopped.

    PyTorch ends them later, which would lift them out of the functions that they ran in.
    """
    frames = np.flatnonzero(flags & Flag.FRAME)
    if len(frames) and (stopped := end[frames].max()) >= start[-1]:
        is_open = ((flags & Flag.REGION) != 0) & (end > stopped) & (start > start[frames[0]])
        end[is_open] = stopped


def _close_frames(start: Ints, end: Ints, is_frame: Mask, is_step: Mask) -> None:
    """Cut each frame that would take children away from the event that it began in.

    The frame that closes a region also outlasts it, but holds none of its children, and stays.
    So does one that outlasts a step, which may end anywhere in the program.
    """
    others, frames = np.flatnonzero(~is_frame & ~is_step), np.flatnonzero(is_frame)
    following = np.searchsorted(others, frames)
    has_both = (following > 0) & (following < len(others))
    frames, following = frames[has_both], following[has_both]
    next_start, parent = start[others[following]], parents_by_end(end[others])
    # Climb from the event before each frame to the one that is still open at the event after it.
    owner, asked = following - 1, np.arange(len(frames))
    while len(asked):
        asked = asked[(owner[asked] != NONE) & (end[others[owner[asked]]] <= next_start[asked])]
        owner[asked] = parent[owner[asked]]
    frames, owner = frames[owner != NONE], others[owner[owner != NONE]]
    end[frames] = np.minimum(end[frames], end[owner])
