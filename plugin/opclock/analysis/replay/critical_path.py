"""The chain of work that the end of the run waited for.

Few traces record what waited for what, so the chain is inferred: going back from the last piece
of work, each piece waited for whichever of its possible causes ended last.
"""

from array import array
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.accounts import ACTIVITIES, covered_time
from opclock.analysis.ledger.host_communication import host_collectives
from opclock.analysis.ledger.threads import Pieces, work_pieces
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, run_starts, sum_by
from opclock.columns.hierarchy import nearest
from opclock.memo import memoized, stored
from opclock.model.events import HOST_WORK, Kind, is_among
from opclock.model.operators import HOST
from opclock.model.trace import Trace

_HANDOVER = 0.1
"""Work on another lane explains a thread's pause if it ends within this last share of it."""
_SHORTEST_PAUSE_NS = 50_000
"""A shorter pause is the interpreter or the executor at work, not a wait."""
_BACK_TO_BACK_NS = 3_000


class _Candidates(NamedTuple):
    piece: Ints
    ended: Ints


class _Links(NamedTuple):
    """One row for each piece, then one for the opening of each wait that other work ended."""

    piece: Ints
    before: Ints
    """The row that it waited for."""
    start: Ints
    """From when on the time is its own."""


@stored
def critical_path(trace: Trace) -> Pieces:
    """The stretches on the path, by rank and then in order of time. They do not overlap."""
    pieces = _in_order(trace)
    rank = trace.rank_of(pieces.event)
    links = _predecessors(trace, pieces, rank)
    before, visited = links.before.data, bytearray(len(links.before))
    chains = [np.zeros((3, 0), np.int64)]
    for first, stop in pairwise([*np.flatnonzero(run_starts(rank)).tolist(), len(rank)]):
        row, walked = first + int(pieces.end[first:stop].argmax()), array("q")
        while row != NONE and not visited[row]:
            walked.append(row)
            visited[row], row = True, before[row]
        chain = np.frombuffer(walked, np.int64)
        rows = links.piece[chain]
        # Each piece counts until the one that waited for it begins.
        start = np.minimum.accumulate(links.start[chain])
        end = np.minimum(pieces.end[rows], np.append(pieces.end[rows[0]], start[:-1]))
        chains.append(np.array([rows, start, end])[:, end > start][:, ::-1])
    rows, start, end = np.concatenate(chains, axis=1)
    return Pieces(pieces.event[rows], pieces.kind[rows], start, end)


def _in_order(trace: Trace) -> Pieces:
    pieces = work_pieces(trace)
    working = np.flatnonzero(pieces.kind != Kind.STALL)
    rank = trace.rank_of(pieces.event[working])
    order = working[np.lexsort((pieces.end[working], pieces.start[working], rank))]
    return Pieces(*(column[order] for column in pieces))


def _last_ended(pieces: Pieces, among: Mask | None, group: Ints, time: Ints) -> _Candidates:
    """For each piece, the last of its group to have ended by its ``time``."""
    if among is None:
        piece = latest_before(group, pieces.end, group, time)
    else:
        rows = np.flatnonzero(among)
        piece = look_up(rows, latest_before(group[rows], pieces.end[rows], group, time))
    return _Candidates(piece, look_up(pieces.end, piece, np.iinfo(np.int64).min // 2))


def _before_on_host(trace: Trace, pieces: Pieces, anywhere: _Candidates) -> Ints:
    """A thread goes on from its own last piece, unless it paused until other work was done."""
    event, _, start, _ = pieces
    own = _last_ended(pieces, None, trace.events.lane[event], start)
    rows = np.flatnonzero(anywhere.ended > own.ended)
    pause, other = start[rows] - own.ended[rows], anywhere.piece[rows]
    handed_over = (pause > _SHORTEST_PAUSE_NS) & (
        start[rows] - anywhere.ended[rows] <= _HANDOVER * pause
    )
    handed_over |= _feeds(trace, event[other], event[rows]) | (own.piece[rows] == NONE)
    own.piece[rows[handed_over]] = other[handed_over]
    return own.piece


def _before_launched(trace: Trace, pieces: Pieces, launched: Mask, anywhere: _Candidates) -> Ints:
    """Launched work starts once its launch is made and the work ahead of it is done."""
    event, kind, start, end = pieces
    _, device = np.unique([f"{it.rank} {it.device}" for it in trace.lanes], return_inverse=True)
    ahead = _last_ended(pieces, launched, device[trace.events.lane[event]], start)
    launch = _launch_piece(trace, pieces)
    # A launch that outlasts the start of its work, as a blocking call does, was made as it began.
    launch_time = np.where(end[launch] <= start, end[launch], start[launch])
    starved = (start - ahead.ended > _BACK_TO_BACK_NS) & (kind[launch] == Kind.LAUNCH)
    after_launch = (launch != NONE) & (
        (launch_time > ahead.ended) | (starved & (end[launch] > start))
    )
    unexplained = (launch == NONE) & (ahead.piece == NONE)
    return np.where(after_launch, launch, np.where(unexplained, anywhere.piece, ahead.piece))


def _predecessors(trace: Trace, pieces: Pieces, rank: Ints) -> _Links:
    event, kind, start, end = pieces
    on_device = np.array([it.device != HOST for it in trace.lanes], np.bool_)
    launched = on_device[trace.events.lane[event]] | (trace.events.cause[event] != NONE)
    anywhere = _last_ended(pieces, None, rank, start)
    before = _before_on_host(trace, pieces, anywhere)
    if launched.any():
        before = np.where(launched, _before_launched(trace, pieces, launched, anywhere), before)
    del anywhere
    is_wait = kind == Kind.WAIT
    if not is_wait.any():
        return _Links(np.arange(len(event)), before, start)

    # A wait ends because other work did, and only the time after that is its own.
    awaited, elsewhere = (_last_ended(pieces, it, rank, end) for it in (launched, ~is_wait))
    awaited = _Candidates(*np.where(awaited.ended > start, awaited, elsewhere))
    released = is_wait & (awaited.ended > start)
    # A blocking call is on the path twice: before the work that it starts, and after it.
    waits = np.flatnonzero(released)
    opening = np.full(len(event), NONE)
    opening[waits] = len(event) + np.arange(len(waits))
    comes_first = look_up(released, before, False) & (look_up(awaited.ended, before) > start)
    before = np.where(comes_first, opening[before], before)
    return _Links(
        piece=np.append(np.arange(len(event)), waits),
        before=np.append(np.where(released, awaited.piece, before), before[waits]),
        start=np.append(np.where(released, awaited.ended, start), start[waits]),
    )


def _launch_piece(trace: Trace, pieces: Pieces) -> Ints:
    """For launched work, the piece of host work in which it was launched."""
    events = trace.events
    cause = events.cause[pieces.event]
    cause = np.where(look_up(events.kind, cause, 0) == Kind.EXECUTION, events.cause[cause], cause)
    call = events.call[pieces.event]
    by_name = np.where(look_up(events.of_kind(*HOST_WORK), call, False), call, NONE)
    launch = look_up(nearest(events.parent, events.of_kind(*HOST_WORK)), cause)
    launch = np.where(launch == NONE, by_name, launch)
    found = latest_before(pieces.event, pieces.start, launch, pieces.start)
    return np.where(launch == pieces.event, NONE, found)


def _feeds(trace: Trace, producer: Ints, consumer: Ints) -> Mask:
    """Whether the graph has an edge between the operators of two events."""
    graph, events = trace.graph, trace.events
    node_of = np.full(len(trace.operators), NONE)
    for index, node in enumerate(graph.nodes):
        node_of[node.ops] = index
    source, target = (
        look_up(node_of, look_up(events.op, look_up(events.call, it)))
        for it in (producer, consumer)
    )
    edges = np.array([it.source * len(graph.nodes) + it.target for it in graph.edges], np.int64)
    is_edge: Mask = np.isin(source * len(graph.nodes) + target, edges)
    is_edge &= (source != NONE) & (target != NONE)
    return is_edge


@memoized
def critical_time_of_calls(trace: Trace) -> Ints:
    """Over ``operator_calls``."""
    path, calls = critical_path(trace), operator_calls(trace)
    call = calls.of_events(trace, path.event)
    return sum_by(call[call != NONE], (path.end - path.start)[call != NONE], len(calls))


def critical_activities(trace: Trace, subset: Subset) -> Ints:
    """The path's time by the ledger's activities, then its gaps, added up over the ranks."""
    path = critical_path(trace)
    rank = trace.rank_of(path.event)
    kind = np.where(host_collectives(trace)[path.event], np.uint8(Kind.COLLECTIVE), path.kind)
    totals = np.zeros(len(ACTIVITIES) + 1, np.int64)
    for number in subset.ranks(trace):
        time = covered_time(trace, subset, number)
        lengths = time.covered(path.start, path.end) * (rank == number)
        parts = [lengths[is_among(kind, kinds)].sum() for kinds in ACTIVITIES.values()]
        totals += [*parts, time.total - sum(parts)]
    return totals
