"""Finds the same collective on every rank, and splits its time into waiting and transfer.

No rank can finish before the last one has arrived, and all then finish at about the same time. So
the shortest call is the last to arrive, its duration is the transfer, and what the others took
beyond that they spent waiting. This needs no common clock.
"""

from dataclasses import dataclass

import numpy as np

from opclock.analysis.collectives.calls import CollectiveCalls, Message, collective_calls
from opclock.analysis.ranks.completeness import incomplete_ranks
from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    look_up,
    max_by,
    min_by,
    number_groups,
    run_starts,
)
from opclock.memo import stored
from opclock.model.recording import Interner
from opclock.model.trace import Trace

_SYNCHRONISING = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all")
"""A broadcast's root, or a sender, may finish before the others arrive."""
_ENDS_APART = 0.25
"""Calls of no known group end within this share of the longest one, if they are one collective."""


@dataclass
class Matches:
    match: Ints
    """For each of ``collective_calls``, the collective that it is one rank's part of, or NONE."""
    last: Ints
    """For each collective, the call that arrived last."""
    transfer_ns: Ints
    """For each collective."""
    waiting_ns: Ints
    """For each call; 0 where it has no match."""


@stored
def match_collectives(trace: Trace) -> Matches:
    """Ranks issue a group's collectives in one order, so within a step the n-th are the same."""
    calls = collective_calls(trace)
    match = np.full(len(calls), NONE)
    can_match = np.array(list(map(synchronises, calls.messages)), np.bool_)[calls.message]
    can_match &= ~calls.is_split & ~np.isin(calls.rank, list(incomplete_ranks(trace)))
    if len(rows := np.flatnonzero(can_match)):
        candidate, is_even = _in_order_of_issue(trace, calls, rows)
        kept = is_even & _is_plausible(calls, rows, candidate)[candidate]
        match[rows[kept]] = number_groups(candidate[kept])[0]
    matched = np.flatnonzero(match != NONE)
    by_duration = matched[np.lexsort((calls.duration[matched], match[matched]))]
    last = by_duration[run_starts(match[by_duration])]
    transfer = calls.duration[last]
    waiting = np.where(match == NONE, 0, calls.duration - look_up(transfer, match))
    return Matches(match, last, transfer, waiting)


def synchronises(message: Message) -> bool:
    """Whether every rank must arrive before any can finish."""
    return (message.type in _SYNCHRONISING or message.is_barrier) and message.group_size != 1


def _in_order_of_issue(trace: Trace, calls: CollectiveCalls, rows: Ints) -> tuple[Ints, Mask]:
    """Number the collectives, and mark the calls of series that are as long on every rank."""
    kinds: Interner[object] = Interner()
    # Each rank's part of an all-to-all may have a size of its own.
    kind = np.array(
        [
            kinds[known.group, known.type, known.type == "all_to_all" or known.input_bytes]
            for known in calls.messages
        ]
    )[calls.message[rows]]
    numbers = np.array([step.number for step in trace.steps], np.int64)
    step = look_up(numbers, trace.events.step[calls.event[rows]])
    series, first_of_series = number_groups(kind, step)
    queue, _ = number_groups(series, calls.place[rows])

    lengths = np.bincount(queue)
    order = np.lexsort((calls.start[rows], queue))
    position = np.empty(len(rows), np.int64)
    position[order] = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[queue[order]]
    count, length = len(first_of_series), lengths[queue]
    is_even = min_by(series, length, count) == max_by(series, length, count)
    return number_groups(series, position)[0], is_even[series]


def _is_plausible(calls: CollectiveCalls, rows: Ints, candidate: Ints) -> Mask:
    """Mark the candidates that span several ranks or devices, and fit in their group.

    With no group recorded, the calls may have been in different ones. They must then have been
    under way at one instant and have ended together, which clocks that disagree only rule out.
    """
    members = np.bincount(candidate)
    count, end, earliest = len(members), calls.end[rows], np.iinfo(np.int64).min
    sizes = np.array([known.group_size or NONE for known in calls.messages])[calls.message[rows]]
    size, first_end = min_by(candidate, sizes, count), min_by(candidate, end, count)
    longest = max_by(candidate, calls.duration[rows], count)
    together = max_by(candidate, calls.start[rows], count, earliest) <= first_end
    together &= max_by(candidate, end, count, earliest) - first_end <= _ENDS_APART * longest
    plausible: Mask = (members > 1) & np.where(size == NONE, together, members <= size)
    return plausible
