"""Every query, by the name of its route. A query is ``function(trace, filter) -> Struct``.

Further parameters annotated ``Trace | None`` or ``list[Trace]`` receive the runs that the URL names
under the parameter's name.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from opclock.model.trace import Trace
from opclock.query import (
    benchmarks,
    calls,
    details,
    graph,
    operators,
    overview,
    run_info,
    summary,
    timeline,
    transfers,
)

Query = Callable[[Trace, Any], Struct]

QUERIES: dict[str, Query] = {
    name: query
    for module in (
        benchmarks,
        calls,
        details,
        graph,
        operators,
        overview,
        run_info,
        summary,
        timeline,
        transfers,
    )
    for name, query in module.QUERIES.items()
}

DOWNLOADS: dict[str, Callable[[Trace, Any], str]] = {"ops.csv": operators.operator_csv}
"""Queries that answer in CSV."""
