"""Sorts the events, and finds which one encloses which."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, look_up, run_starts
from opclock.model.events import Events, is_constant
from opclock.model.trace import Trace

_BLOCK = 1 << 16
"""So many events stay in the processor's cache."""
_FEW = 16
"""For so few events, a plain loop is faster than another round over arrays."""


def sort_and_nest(trace: Trace) -> None:
    events = trace.events
    order = _order(events)
    if order is not None:
        events.keep(order)
        _follow_moved_events(trace, order)
    parent = np.full(len(events), NONE, np.int32)
    bounds = np.searchsorted(events.lane, np.arange(len(trace.lanes) + 1))
    for lane, first, stop in zip(trace.lanes, bounds, bounds[1:], strict=False):
        if lane.nests:
            found = _enclosing(events.start[first:stop] + events.duration[first:stop])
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


def _enclosing(end: Ints) -> Ints:
    """For events in order of start: the nearest earlier one that ends no sooner."""
    candidate = np.arange(-1, len(end) - 1)
    for first in range(1, len(end), _BLOCK):
        unsettled = np.arange(first, min(first + _BLOCK, len(end)))
        # What ends too soon is skipped together with all that it has skipped itself.
        while len(unsettled) > _FEW:
            found = candidate[unsettled]
            too_soon = (end[found] < end[unsettled]) & (found != NONE)
            unsettled = unsettled[too_soon]
            candidate[unsettled] = candidate[found[too_soon]]
        for row in unsettled.tolist():
            found, own_end = candidate[row], end[row]
            while found != NONE and end[found] < own_end:
                found = candidate[found]
            candidate[row] = found
    return candidate
