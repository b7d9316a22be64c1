"""How each operator's time differs from rank to rank."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.operators.times import group_totals
from opclock.analysis.ranks.comparison import compare_ranks
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, number_groups, occurs
from opclock.memo import stored
from opclock.model.collectives import lasts_for_its_collective
from opclock.model.events import Kind
from opclock.model.operators import Operator
from opclock.model.trace import Trace

SpreadBy = Literal["node", "type"]


class Spread(NamedTuple):
    keys: list[str]
    total_ns: Ints
    """A row per key, and a column per rank that ``compare_ranks`` lists."""
    recorded: Mask
    """In the same shape: the rank is complete, and has a call of this key."""
    communicates: Mask
    estimated: Mask


@stored
def operator_spread(trace: Trace, by: SpreadBy, subset: Subset) -> Spread:
    rank_rows = compare_ranks(trace, subset).rows
    ranks = np.array([row.rank for row in rank_rows], np.int64)
    complete = [row.rank for row in rank_rows if not row.incomplete]
    calls, events = operator_calls(trace), trace.events
    keys, key = group_calls(trace, by)
    if by == "node":
        # Each rank has a device of its own, which must not make its nodes different ones.
        first: dict[Operator, int] = {}
        same = [first.setdefault(replace(op, device=""), n) for n, op in enumerate(trace.operators)]
        key = np.array(same, np.int32)[key]
    chosen = chosen_calls(trace, subset) & np.isin(calls.rank, complete)
    row = np.full(len(calls), NONE)
    row[chosen], first_calls = number_groups(key[chosen])
    count = len(first_calls)
    cell = np.where(chosen, row * len(ranks) + np.searchsorted(ranks, calls.rank), NONE)
    totals = group_totals(trace, cell, count * len(ranks))

    def having(members: Ints | Mask) -> Mask:
        return np.isin(np.arange(count), row[members])

    is_collective = np.array(list(map(lasts_for_its_collective, trace.operators)), np.bool_)
    launching = calls.of_events(trace, np.flatnonzero(events.kind == Kind.COLLECTIVE))
    return Spread(
        keys=[keys[index] for index in key[chosen][first_calls].tolist()],
        total_ns=totals.reshape(count, len(ranks)),
        recorded=occurs(cell, count * len(ranks)).reshape(count, len(ranks)),
        communicates=having(launching) | having(is_collective[calls.op]),
        estimated=having(calls.estimated),
    )
