"""Every query, by the name of its route. A query is ``function(trace, filter) -> Struct``.

Further parameters annotated ``Trace | None`` or ``list[Trace]`` receive the runs that the URL names
under the parameter's name.
"""

from collections.abc import Callable

from msgspec import Struct

from opclock.memo import stored
from opclock.query import (
    benchmarks,
    calls,
    compare,
    details,
    graph,
    operators,
    overview,
    plan,
    ranks,
    run_info,
    summary,
    timeline,
    transfers,
)

Query = Callable[..., Struct]

QUERIES: dict[str, Query] = {
    name: query
    for module in (
        benchmarks,
        calls,
        compare,
        details,
        graph,
        operators,
        overview,
        ranks,
        plan,
        run_info,
        summary,
        timeline,
        transfers,
    )
    for name, query in module.QUERIES.items()
}
# What the tab asks first. Each answer is small, but takes passes over all events.
QUERIES |= {name: stored(QUERIES[name]) for name in ("ops", "overview", "run_info")}

DOWNLOADS: dict[str, Callable[..., str]] = {
    "ops.csv": operators.operator_csv,
    "compare.csv": compare.comparison_csv,
}
"""Queries that answer in CSV."""
