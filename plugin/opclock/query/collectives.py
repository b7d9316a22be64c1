"""Collectives: their time, their bandwidth, and the rank that arrives last."""

from typing import get_args

import numpy as np

from opclock.analysis.collectives.calls import collective_calls
from opclock.analysis.collectives.matching import match_collectives, synchronises
from opclock.analysis.collectives.table import (
    Arrivals,
    CollectiveRow,
    CollectivesBy,
    arrivals,
    chosen_collectives,
    collective_rows,
)
from opclock.analysis.ledger.host_communication import host_collectives
from opclock.analysis.ranks.completeness import incomplete_ranks
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE
from opclock.model.events import Kind
from opclock.model.trace import Trace
from opclock.model.units import format_time
from opclock.query.filters import Filter
from opclock.query.table import Column, TableAnswer
from opclock.query.view import View, each_choice

COLUMNS = [
    Column("name", "Collective", "text", "Its type. A barrier is “other”."),
    Column("message_bytes", "Message", "bytes", "The input of one call."),
    Column("group", "Group", "text", "The process group, by its recorded name."),
    Column("group_size", "Ranks", "count", "The size of its group, if all calls share one."),
    Column("calls", "Calls", "count", "Each rank's call counts."),
    Column("bytes", "Bytes", "bytes", "Sum of the input messages. Empty if one has no size."),
    Column("device_ns", "Device sum", "ns", "Sum of its kernels, with waiting for other ranks."),
    Column("host_ns", "Host sum", "ns", "Sum of the calls that run on the host, as gloo's do."),
    Column("exposed_ns", "Exposed", "ns", "Time in which it ran, and no computation hid it."),
    Column(
        "algorithm_bytes_per_s",
        "Algorithm",
        "bytes/s",
        "Algorithm bandwidth, as in nccl-tests: size over time. The time includes waiting.",
    ),
    Column(
        "bus_bytes_per_s",
        "Bus",
        "bytes/s",
        "Bus bandwidth, as in nccl-tests: what each rank's link carried, over the same time.",
    ),
    Column("matched_calls", "Matched", "count", "The calls that were found on other ranks too."),
    Column("waiting_ns", "Waiting", "ns", "Of matched calls: the time until the last rank came."),
    Column("transfer_ns", "Transfer", "ns", "Of matched calls: the rest of their time."),
    Column(
        "transfer_bus_bytes_per_s",
        "Bus in transfer",
        "bytes/s",
        "Bus bandwidth without the waiting. Compare this with the link's speed.",
    ),
    Column("last_rank", "Last rank", "count", "The rank that the others waited for longest."),
    Column("last_device", "Last device", "text", "The device that the others waited for longest."),
]
ARRIVAL_COLUMNS = [
    Column("rank", "Rank", "count"),
    Column("device", "Device", "text"),
    Column("matched_calls", "Matched calls", "count", "Its calls that were found on other ranks."),
    Column("last_in", "Last in", "count", "In how many of those it was the last to arrive."),
    Column("awaited_ns", "Kept others waiting", "ns", "Sum of the other ranks' waiting in those."),
    Column("waiting_ns", "Waited", "ns", "Sum of its own waiting for later ranks."),
]
_NOTABLE_WAITING = 0.02
_NOTHING = "No collective was recorded."


class CollectivesQuery(Filter, frozen=True, kw_only=True):
    by: CollectivesBy = "type"


class Collectives(TableAnswer[CollectiveRow], kw_only=True):
    arrivals: list[Arrivals]
    """The most awaited rank first."""
    last_rank: int | None
    """The rank that the others waited for longest."""
    arrival_columns: list[Column]


def collectives(trace: Trace, query: CollectivesQuery) -> Collectives:
    subset = query.subset
    subset.check(trace)
    rows, ranks = collective_rows(trace, query.by, subset), arrivals(trace, subset)
    return Collectives(
        rows=rows,
        columns=_columns(rows, ranks, query.by),
        notes=[*_waiting(trace, subset, ranks), *_unrecorded(rows)] if rows else [_NOTHING],
        arrivals=ranks,
        last_rank=ranks[0].rank if ranks and ranks[0].awaited_ns else None,
        arrival_columns=ARRIVAL_COLUMNS,
    )


def _columns(rows: list[CollectiveRow], ranks: list[Arrivals], by: CollectivesBy) -> list[Column]:
    """Those that have something to say."""
    rank_count = len({row.rank for row in ranks})
    wanted = {
        "message_bytes": by == "size",
        "group": by == "group",
        "matched_calls": any(0 < row.matched_calls < row.calls for row in rows),
        "last_rank": rank_count > 1,
        "last_device": len(ranks) > rank_count,
    }
    return [
        column
        for column in COLUMNS
        if wanted.get(column.field, True)
        and any(getattr(row, column.field) is not None for row in rows)
    ]


def _place_name(late: Arrivals, ranks: list[Arrivals]) -> str:
    rank_count = len({row.rank for row in ranks})
    if rank_count == len(ranks):
        return f"rank {late.rank}"
    return late.device if rank_count == 1 else f"{late.device} of rank {late.rank}"


def _waiting(trace: Trace, subset: Subset, ranks: list[Arrivals]) -> list[str]:
    """Shares and counts over all ranks, which hold both for totals and for one step."""
    read, whole = len(trace.ranks), trace.world_size or 0
    if read == 1 and not ranks:
        cause = f"This covers 1 of {whole:,} ranks" if whole > 1 else "Only one process was read"
        return [
            f"{cause}, so the times include waiting for the others, and the links may be faster "
            "than the bandwidths say. With all ranks' files, the waiting can be taken out."
        ]
    calls, matches = collective_calls(trace), match_collectives(trace)
    chosen = chosen_collectives(trace, subset._replace(rank=None))
    matched = chosen & (matches.match != NONE)
    sentences = []
    waiting = int(matches.waiting_ns[matched].sum())
    if (share := waiting / max(int(calls.duration[matched].sum()), 1)) >= _NOTABLE_WAITING:
        late, awaited = ranks[0], sum(rank.awaited_ns for rank in ranks)
        sentences += [
            f"Waiting for the last to arrive is {share:.0%} of the time in matched collectives, or "
            f"{format_time(waiting / matched.sum())} a call.",
            f"The others wait longest for {_place_name(late, ranks)}: it is last in "
            f"{late.last_in / late.matched_calls:.0%} of its calls, and causes "
            f"{late.awaited_ns / awaited:.0%} of the waiting.",
        ]
    elif matched.any():
        sentences.append(
            f"Under {_NOTABLE_WAITING:.0%} of the time in matched collectives is waiting."
        )
    if read < whole:
        sentences.append(
            f"This covers {read:,} of {whole:,} ranks: waiting for the rest counts as transfer, "
            "and one of them may be later still."
        )
    one_sided = ~np.array(list(map(synchronises, calls.messages)), np.bool_)[calls.message]
    if count := int((chosen & ~matched & ~one_sided).sum()):
        left_out = ", ".join(map(str, sorted(incomplete_ranks(trace))[:8]))
        sentences.append(
            f"{count:,} of {int(chosen.sum()):,} calls could not be matched across ranks."
            + (f" Ranks with incomplete recordings were left out: {left_out}." if left_out else "")
        )
    if (chosen & one_sided).any():
        sentences.append("Broadcasts, sends and the like need not wait, and are not matched.")
    return sentences


def _unrecorded(rows: list[CollectiveRow]) -> list[str]:
    if any(row.bytes is None and row.name != "other" for row in rows):
        return ["Some message sizes were not recorded; in PyTorch, use record_shapes=True."]
    if any(row.bus_bytes_per_s is None and row.name != "other" for row in rows):
        return ["Some bandwidths need the size of the group, which was not recorded."]
    return []


def _communicates(trace: Trace) -> bool:
    return bool(trace.events.of_kind(Kind.COLLECTIVE).any() or host_collectives(trace).any())


QUERIES = {"collectives": collectives}
VIEWS = {"collectives": View(_communicates, each_choice("collectives", by=get_args(CollectivesBy)))}
