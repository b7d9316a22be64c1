"""The comparison in a report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from opclock.analysis.compare.comparison import COMPARED_BY, CompareBy
from opclock.analysis.compare.gate import Gate
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.steps.warm_up import warm_up_steps
from opclock.analysis.subset import Subset
from opclock.export.report.answers import MOST_ROWS
from opclock.export.report.graph import ReportGraph
from opclock.export.report.page import Parts
from opclock.model.trace import Trace
from opclock.query.compare import (
    CompareQuery,
    GraphChangesQuery,
    PageQuery,
    comparison_page,
    graph_changes,
)

_DEPTHS = range(1, 7)
"""The scope depths that the view offers."""


class Sides(NamedTuple):
    """The runs to compare, and how. The first new run is the one that the report shows."""

    base: Sequence[Trace]
    new: Sequence[Trace]
    query: CompareQuery
    gate: Gate | None


class Compared(Struct):
    """Which parts hold the comparison, with the warm-up counted or left out."""

    warm_up: bool
    graph: int
    tables: dict[str, int]
    """Keyed by grouping, or by a name such as ``scope 2`` for a scope depth."""


def comparisons(sides: Sides, graph: ReportGraph, parts: Parts) -> Iterator[Compared]:
    base, (trace, *more), asked = list(sides.base), sides.new, sides.query
    runs = [*base, *sides.new]
    deepest = max(
        (key.count("/") for run in runs for key in group_calls(run, "scope").keys), default=0
    )

    def table(warm_up: bool, by: CompareBy, depth: int | None = None) -> int:
        query = PageQuery(
            step=asked.step,
            rank=asked.rank,
            warm_up=warm_up,
            by=by,
            depth=depth,
            nested=by == "scope",
            limit=MOST_ROWS,
            device_time=asked.device_time,
            paired=asked.paired,
        )
        return parts.add(comparison_page(trace, query, base, more))

    def compared(warm_up: bool) -> tuple[int, dict[str, int]]:
        tables: dict[str, int] = {by: table(warm_up, by) for by in COMPARED_BY}
        for depth in {*_DEPTHS, asked.depth or 1}:
            is_flat = depth > deepest
            tables[f"scope {depth}"] = (
                tables["scope"] if is_flat else table(warm_up, "scope", depth)
            )
        drawn = graph.query(Subset(asked.step, asked.rank, warm_up=warm_up), "main")
        query = GraphChangesQuery(
            **asdict(drawn), device_time=asked.device_time, paired=asked.paired
        )
        return parts.add(graph_changes(trace, query, base, more)), tables

    without = compared(False)
    yield Compared(False, *without)
    yield Compared(True, *(compared(True) if any(map(warm_up_steps, runs)) else without))
