"""What each host thread is doing at each instant: the state of its innermost event."""

from collections.abc import Iterable
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.blocked import blocked_stretches
from opclock.columns.arrays import NONE, Ints, Mask, look_up, places_of
from opclock.columns.blocks import accumulate, blocks, concatenated
from opclock.columns.hierarchy import at_or_under, nearest_above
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
    events, blocked = trace.events, blocked_stretches(trace)
    in_front = ~at_or_under(events.parent, events.flagged(Flag.BACKGROUND))
    on_host = in_front & events.of_kind(*HOST_WORK)
    counted = on_host | (in_front & events.of_kind(*LAUNCHED_WORK))
    in_input = at_or_under(events.parent, events.kind == Kind.INPUT)
    outer = nearest_above(events.parent, on_host)

    def pieces_between(first: int, stop: int) -> list[Ints]:
        rows = first + np.flatnonzero(counted[first:stop])
        kind = np.where(on_host[rows] & in_input[rows], np.uint8(Kind.INPUT), events.kind[rows])
        start, place = events.start[rows], places_of(counted[first:stop])
        end: Ints = start + events.duration[rows]
        around = outer[rows]
        inner = np.flatnonzero(around != NONE)
        children = [place[around[inner] - first], start[inner], end[inner]]
        since, until = np.searchsorted(blocked.event, np.array([first, stop], blocked.event.dtype))
        call, *held = (column[since:until] for column in blocked)
        if len(call):
            around = np.where(on_host[call], call, outer[call])
            cuts = look_up(place, np.maximum(around - first, NONE)), *held
            children = _joined(children, (column[around != NONE] for column in cuts))
        index, start, end = without_children(start, end, *children)
        kept = np.flatnonzero(end > start)
        pieces = [rows[index[kept]], kind[index[kept]], start[kept], end[kept]]
        if len(call):
            kind = np.where(in_input[call], np.uint8(Kind.INPUT), np.uint8(Kind.WAIT))
            pieces = _joined(pieces, (column[in_front[call]] for column in (call, kind, *held)))
            order = np.argsort(pieces[0], kind="stable")
            pieces = [column[order] for column in pieces]
        return [pieces[0].astype(np.int32), *pieces[1:]]

    # Each is a piece, and may cut another in two.
    most = 2 * (int(np.count_nonzero(counted)) + len(blocked.event))
    return Pieces(*concatenated(starmap(pieces_between, pairwise(_cuts(outer))), most))


def lanes_of(trace: Trace, rank: int) -> Mask:
    return np.array([lane.rank == rank for lane in trace.lanes], np.bool_)


def pieces_on(trace: Trace, lanes: Mask) -> Pieces:
    """The ``work_pieces`` of some lanes."""
    pieces, lane = work_pieces(trace), trace.events.lane
    changes = np.flatnonzero(np.diff(lanes, prepend=False, append=False))
    first_events = np.searchsorted(lane, changes.astype(lane.dtype))
    bounds = np.searchsorted(pieces.event, first_events.astype(np.int32)).reshape(-1, 2)
    parts = [[column[first:stop] for column in pieces] for first, stop in bounds if first < stop]
    if len(parts) > 1:
        return Pieces(*map(np.concatenate, zip(*parts, strict=True)))
    return Pieces(*(parts[0] if parts else (column[:0] for column in pieces)))


def _cuts(outer: Ints) -> list[int]:
    """Rows, about a block apart, at which no event is parted from the one around it."""
    rows = np.arange(len(outer), dtype=np.int32)
    reaches_back = np.where(outer == NONE, rows, outer)
    accumulate(np.minimum, reaches_back[::-1])
    cuts = np.array([block.start for block in blocks(len(outer))[1:]], np.int64)
    while (reaches_back[cuts] < cuts).any():
        cuts = reaches_back[cuts]
    return [*sorted({0, *cuts.tolist()}), len(outer)]


def _joined(first: Iterable[Ints], second: Iterable[Ints]) -> list[Ints]:
    return [np.concatenate(pair) for pair in zip(first, second, strict=True)]
