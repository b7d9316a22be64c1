"""What each host thread is doing at each instant: the state of its innermost event."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.blocked import Blocked, blocked_stretches
from opclock.columns.arrays import NONE, Ints, places_of
from opclock.columns.hierarchy import at_or_under, nearest, nearest_above
from opclock.columns.intervals import without_children
from opclock.memo import memoized
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Flag, Kind
from opclock.model.trace import Trace


class Pieces(NamedTuple):
    """Stretches of events, in order of event. None is empty."""

    event: Ints
    kind: Ints
    """The event's, except that a blocked stretch is a wait, and all under an input span input."""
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
    children = [parent, start[inner], end[inner]]
    blocked = blocked_stretches(trace)
    if len(blocked.event):
        around = nearest(events.parent, on_host)[blocked.event]
        cuts = places_of(counted)[around], blocked.start, blocked.end
        children = _joined(children, (column[around != NONE] for column in cuts))
    index, start, end = without_children(start, end, *children)
    # One column at a time, so that the memory does not double.
    kept = end > start
    index = index[kept]
    start = start[kept]
    end = end[kept]
    pieces = Pieces(rows[index], kind[index], start, end)
    return _with_waits(trace, pieces, blocked) if len(blocked.event) else pieces


def _with_waits(trace: Trace, pieces: Pieces, blocked: Blocked) -> Pieces:
    events = trace.events
    is_input = at_or_under(events.parent, events.kind == Kind.INPUT)[blocked.event]
    kind = np.where(is_input, np.uint8(Kind.INPUT), np.uint8(Kind.WAIT))
    counted = ~at_or_under(events.parent, events.flagged(Flag.BACKGROUND))[blocked.event]
    waits = blocked.event, kind, blocked.start, blocked.end
    joined = _joined(pieces, (column[counted] for column in waits))
    order = np.argsort(joined[0], kind="stable")
    return Pieces(*(column[order] for column in joined))


def _joined(first: Iterable[Ints], second: Iterable[Ints]) -> list[Ints]:
    return [np.concatenate(pair) for pair in zip(first, second, strict=True)]
