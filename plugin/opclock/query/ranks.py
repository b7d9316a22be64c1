"""The ranks of a job, side by side."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from opclock.analysis.ranks.comparison import STRAGGLING, RankComparison, RankRow, compare_ranks
from opclock.analysis.ranks.spread import SpreadBy, operator_spread
from opclock.analysis.subset import Subset
from opclock.model.trace import Trace
from opclock.model.units import format_time
from opclock.query.filters import Filter
from opclock.query.summary import ACTIVITY_TITLES
from opclock.query.table import Column

_STRAGGLERS_NAMED = 8

COLUMNS = [
    Column("rank", "Rank", "count"),
    Column("steps", "Steps", "count", "How many steps it recorded."),
    Column("wall_ns", "Wall", "ns", "Its wall time, which its ledger adds up to."),
    Column("own_ns", "Own time", "ns", "Wall time, less the time in collectives."),
    Column(
        "collective_ns",
        "In collectives",
        "ns",
        "Time in which it only communicated. This includes waiting for slower ranks.",
    ),
    Column(
        "excess_ns",
        "Excess per step",
        "ns",
        "Own time beyond the median rank's, in one of the steps that every rank recorded.",
    ),
    Column("slowest_in", "Slowest in", "count", "In how many of those it had the most own time."),
]
OPERATOR_COLUMNS = [
    Column("name", "Name", "text"),
    Column("min_ns", "Min", "ns", "Its total on the rank where that is least."),
    Column("min_rank", "On rank", "count", "For a collective, the rank that was last to arrive."),
    Column("median_ns", "Median", "ns", "The median of its totals over the ranks."),
    Column("max_ns", "Max", "ns", "Its total on the rank where that is most."),
    Column("max_rank", "On rank", "count", "For a collective, the rank that waited longest."),
    Column("spread_ns", "Spread", "ns", "Max less min."),
]


class RanksQuery(Filter, frozen=True, kw_only=True):
    """It always covers all ranks, whichever one is picked."""

    by: SpreadBy = "node"
    limit: Annotated[int, Meta(ge=0)] | None = None
    """Of operators."""


class OperatorSpread(Struct):
    """Totals as in the operator table. A rank that never ran it counts with 0."""

    name: str
    min_ns: float
    min_rank: int
    median_ns: float
    max_ns: float
    max_rank: int
    spread_ns: float
    communicates: bool
    estimated: bool
    total_ns: list[float]
    """On each rank, in the order of the rows."""


class Ranks(Struct):
    rows: list[RankRow]
    """Always totals, to be divided by each one's ``steps``."""
    stragglers: list[int]
    """The slowest first."""
    verdict: str
    compared_steps: int
    operators: list[OperatorSpread]
    """The widest spread first."""
    operator_count: int
    columns: list[Column]
    operator_columns: list[Column]


def ranks(trace: Trace, query: RanksQuery) -> Ranks:
    query.subset.check(trace)
    subset = query.subset._replace(rank=None)
    comparison = compare_ranks(trace, subset)
    late = sorted(
        (it for it in comparison.rows if it.straggler), key=lambda it: -(it.excess_ns or 0)
    )
    operators, count = _operators(trace, query, subset, comparison.rows)
    return Ranks(
        rows=comparison.rows,
        stragglers=[row.rank for row in late],
        verdict=" ".join(_verdict(comparison, late)),
        compared_steps=comparison.compared_steps,
        operators=operators,
        operator_count=count,
        columns=COLUMNS,
        operator_columns=OPERATOR_COLUMNS,
    )


def ranks_record(result: Ranks) -> dict[str, Any]:
    """As the command line and the library give it."""
    fields = msgspec.to_builtins(result)
    return {name: value for name, value in fields.items() if not name.endswith("columns")}


def _operators(
    trace: Trace, query: RanksQuery, subset: Subset, rows: list[RankRow]
) -> tuple[list[OperatorSpread], int]:
    if not rows:
        return [], 0
    spread = operator_spread(trace, query.by, subset)
    steps = np.array([max(row.steps, 1) for row in rows])
    table = spread.total_ns / steps if query.per_step else spread.total_ns
    widest = np.argsort(-np.ptp(table, axis=1), kind="stable")[: query.limit]
    operators = [
        OperatorSpread(
            name=spread.keys[index],
            min_ns=min(totals),
            min_rank=rows[totals.index(min(totals))].rank,
            median_ns=float(np.median(totals)),
            max_ns=max(totals),
            max_rank=rows[totals.index(max(totals))].rank,
            spread_ns=max(totals) - min(totals),
            communicates=bool(spread.communicates[index]),
            estimated=bool(spread.estimated[index]),
            total_ns=totals,
        )
        for index, totals in zip(widest.tolist(), table[widest].tolist(), strict=True)
    ]
    return operators, len(table)


def _verdict(comparison: RankComparison, late: list[RankRow]) -> list[str]:
    if comparison.step_ns is None:
        return ["There are no two ranks with timestamps to compare."]
    unit = "step" if comparison.compared_steps else "recording"
    if late:
        row, others = late[0], [str(it.rank) for it in late[1:]]
        excess, cause = row.excess_ns or 0, ACTIVITY_TITLES[row.cause or ""].lower()
        sentences = [
            f"Rank {row.rank} has {format_time(excess)} more own time in a {unit} than the median "
            f"rank, which is {excess / max(comparison.step_ns, 1):.0%} of the {unit}.",
            f"Its ledger differs most in {cause}, by {format_time(row.cause_ns or 0)}.",
        ]
        if others:
            more = len(others) - _STRAGGLERS_NAMED
            rest = f" and {more} more" if more > 0 else ""
            sentences.append(f"Also behind: {', '.join(others[:_STRAGGLERS_NAMED])}{rest}.")
    else:
        sentences = [
            f"No rank's own time exceeds the median rank's by {STRAGGLING:.0%} of a {unit}."
        ]
    if not comparison.compared_steps:
        sentences.append(
            "The ranks share no step, so whole recordings were compared. "
            "If they cover different work, mark the steps and record again."
        )
    if not comparison.communicates:
        sentences.append(
            "No collective was recorded, so waiting for other ranks counts as own time, "
            "and may hide a straggler."
        )
    return sentences


QUERIES = {"ranks": ranks}
