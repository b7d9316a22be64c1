"""What each host thread is doing at each instant: the state of its innermost event."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, places_of
from opclock.columns.hierarchy import at_or_under, nearest_above
from opclock.columns.intervals import without_children
from opclock.memo import memoized
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Flag, Kind
from opclock.model.trace import Trace


class Pieces(NamedTuple):
    """Stretches of events, in order of event. None is empty."""

    event: Ints
    kind: Ints
    """The event's, except that everything under an input span is input."""
    start: Ints
    end: Ints


@memoized
def work_pieces(trace: Trace) -> Pieces:
    """Host events less their children, and all launched work. Prefetching is left out."""
    events = trace.events
    counted = events.of_kind(*HOST_WORK, *LAUNCHED_WORK)
    counted &= ~at_or_under(events.parent, events.flagged(Flag.BACKGROUND))
    rows = np.flatnonzero(counted)
    on_host = counted & events.of_kind(*HOST_WORK)
    is_input = (on_host & at_or_under(events.parent, events.kind == Kind.INPUT))[rows]
    kind = np.where(is_input, np.uint8(Kind.INPUT), events.kind[rows])
    start = events.start[rows]
    end: Ints = start + events.duration[rows]
    outer = nearest_above(events.parent, on_host)[rows]
    inner = outer != NONE
    parent = places_of(counted)[outer[inner]]
    index, start, end = without_children(start, end, parent, start[inner], end[inner])
    kept = end > start
    return Pieces(rows[index[kept]], kind[index[kept]], start[kept], end[kept])
