"""The ranks of a job, side by side."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from opclock.analysis.ranks.comparison import RankRow, compare_ranks
from opclock.analysis.ranks.spread import SpreadBy, operator_spread
from opclock.analysis.ranks.words import verdict
from opclock.analysis.subset import Subset
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.table import Column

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
    Column("ranks", "Ranks", "count", "How many ranks recorded it. The others do not count."),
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
    """Totals as in the operator table. Only the ranks that recorded it count."""

    name: str
    min_ns: float
    min_rank: int
    median_ns: float
    max_ns: float
    max_rank: int
    spread_ns: float | None
    """None if only one rank recorded it."""
    ranks: int
    communicates: bool
    estimated: bool
    total_ns: list[float | None]
    """On each rank, in the order of the rows. None where it was not recorded, or only in part."""


class Ranks(Struct):
    rows: list[RankRow]
    """Always totals, to be divided by each one's ``steps``."""
    stragglers: list[int]
    """The slowest first."""
    verdict: str
    compared_steps: int
    world_size: int | None
    """How many ranks the job has, if its files say."""
    operators: list[OperatorSpread]
    """Those that differ most first. One that some ranks lack differs by its whole time."""
    operator_count: int
    columns: list[Column]
    operator_columns: list[Column]


def ranks(trace: Trace, query: RanksQuery) -> Ranks:
    query.subset.check(trace)
    subset = query.subset._replace(rank=None)
    comparison = compare_ranks(trace, subset)
    operators, count = _operators(trace, query, subset, comparison.rows)
    return Ranks(
        rows=comparison.rows,
        stragglers=[row.rank for row in comparison.stragglers],
        verdict=verdict(trace, comparison),
        compared_steps=comparison.compared_steps,
        world_size=trace.world_size,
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
    everywhere = spread.recorded.sum(axis=1) == sum(not row.incomplete for row in rows)
    least = np.where(spread.recorded, table, np.inf).min(axis=1)
    difference = table.max(axis=1) - np.where(everywhere, least, 0)
    operators = []
    for index in np.argsort(-difference, kind="stable")[: query.limit].tolist():
        cells = zip(table[index].tolist(), spread.recorded[index].tolist(), strict=True)
        totals = [total if recorded else None for total, recorded in cells]
        known = [total for total in totals if total is not None]
        operators.append(
            OperatorSpread(
                name=spread.keys[index],
                min_ns=min(known),
                min_rank=rows[totals.index(min(known))].rank,
                median_ns=float(np.median(known)),
                max_ns=max(known),
                max_rank=rows[totals.index(max(known))].rank,
                spread_ns=max(known) - min(known) if len(known) > 1 else None,
                ranks=len(known),
                communicates=bool(spread.communicates[index]),
                estimated=bool(spread.estimated[index]),
                total_ns=totals,
            )
        )
    return operators, len(table)


QUERIES = {"ranks": ranks}
