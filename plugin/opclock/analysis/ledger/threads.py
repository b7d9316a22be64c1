"""What each host thread is doing at each instant: the state of its innermost event."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.blocked import blocked_stretches
from opclock.columns.arrays import NONE, Ints, Mask, look_up, places_of
from opclock.columns.blocks import accumulate, blocks, concatenated
from opclock.columns.hierarchy import at_or_under, nearest_above
from opclock.columns.intervals import without_children
from opclock.memo import memoized_per_rank
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Flag, Kind, is_among
from opclock.model.trace import Trace


class Pieces(NamedTuple):
    """Stretches of events, in order of event. None is empty."""

    event: Ints
    kind: Ints
    """The event's, except that a blocked stretch is a wait, and all under an input span input."""
    start: Ints
    end: Ints


@memoized_per_rank
def work_pieces(trace: Trace, rank: int) -> Pieces:
    """Host events less their children, and all launched work. Prefetching is left out."""
    spans = _events_on(trace, lanes_of(trace, rank)).tolist() or [(0, 0)]
    # Each event is a piece and may cut another in two, and so does each blocked stretch.
    most = 2 * (sum(stop - first for first, stop in spans) + len(blocked_stretches(trace).event))
    parts = chain.from_iterable(_pieces_of(trace, slice(*span)) for span in spans)
    return Pieces(*concatenated(parts, most))


def lanes_of(trace: Trace, rank: int) -> Mask:
    return np.array([lane.rank == rank for lane in trace.lanes], np.bool_)


def pieces_on(trace: Trace, rank: int, lanes: Mask) -> Pieces:
    """A rank's ``work_pieces`` on some lanes."""
    pieces = work_pieces(trace, rank)
    bounds = np.searchsorted(pieces.event, _events_on(trace, lanes).astype(np.int32))
    parts = [[column[first:stop] for column in pieces] for first, stop in bounds if first < stop]
    if len(parts) > 1:
        return Pieces(*map(np.concatenate, zip(*parts, strict=True)))
    return Pieces(*(parts[0] if parts else (column[:0] for column in pieces)))


def chosen_pieces(
    trace: Trace, ranks: Iterable[int], chosen: Callable[[Ints, Ints], Mask]
) -> Pieces:
    """Those of some ranks' ``work_pieces`` that a function of their events and kinds marks."""
    parts = []
    for rank in ranks:
        pieces = work_pieces(trace, rank)
        rows = np.flatnonzero(chosen(pieces.event, pieces.kind))
        parts.append([column[rows] for column in pieces])
    return Pieces(*map(np.concatenate, zip(*parts, strict=True)))


def _events_on(trace: Trace, lanes: Mask) -> Ints:
    """For each run of marked lanes, its first event and the one past its last."""
    changes = np.flatnonzero(np.diff(lanes, prepend=False, append=False))
    return trace.lane_bounds()[changes].reshape(-1, 2)


def _pieces_of(trace: Trace, span: slice) -> Iterator[list[Ints]]:
    """The pieces of whole lanes, a block at a time. Rows count from the span's first event."""
    events, blocked = trace.events, blocked_stretches(trace)
    kinds, starts, durations = events.kind[span], events.start[span], events.duration[span]
    parent = np.maximum(events.parent[span] - span.start, NONE)
    in_front = ~at_or_under(parent, events.flags[span] & Flag.BACKGROUND.value != 0)
    on_host = in_front & is_among(kinds, HOST_WORK)
    counted = on_host | (in_front & is_among(kinds, LAUNCHED_WORK))
    in_input = at_or_under(parent, kinds == Kind.INPUT)
    outer, blocked_row = nearest_above(parent, on_host), blocked.event.astype(np.intp) - span.start
    for first, stop in pairwise(_cuts(outer)):
        rows = first + np.flatnonzero(counted[first:stop])
        kind = np.where(on_host[rows] & in_input[rows], np.uint8(Kind.INPUT), kinds[rows])
        start, place = starts[rows], places_of(counted[first:stop])
        end: Ints = start + durations[rows]
        around = outer[rows]
        inner = np.flatnonzero(around != NONE)
        children = [place[around[inner] - first], start[inner], end[inner]]
        own = slice(*np.searchsorted(blocked_row, [first, stop]))
        call, held = blocked_row[own], (blocked.start[own], blocked.end[own])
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
        yield [(pieces[0] + span.start).astype(np.int32), *pieces[1:]]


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
