"""Collects what the modules of this package declare.

``QUERIES`` names routes. A query is ``function(trace, filter) -> Struct``. Further parameters
annotated ``Trace | None`` or ``list[Trace]`` receive the runs that the URL names under the
parameter's name. ``VIEWS`` names views of the dashboard, by their ids in ``frontend/src/tabs.ts``.
"""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any

from msgspec import Struct

import opclock.query
from opclock.memo import stored
from opclock.model.trace import Trace
from opclock.query import compare, kernels, operators
from opclock.query.filters import Filter
from opclock.query.view import View

Query = Callable[..., Struct]

_BUILT_ON_THIS = (__name__, "opclock.query.prepare")


def _declared(table: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for module in pkgutil.iter_modules(opclock.query.__path__, "opclock.query."):
        if module.name not in _BUILT_ON_THIS:
            entries = getattr(import_module(module.name), table, {})
            assert not found.keys() & entries, f"{module.name} repeats a name in {table}"
            found |= entries
    return found


VIEWS: dict[str, View] = _declared("VIEWS")


class Views(Struct):
    names: list[str]


def views(trace: Trace, query: Filter) -> Views:
    """The views that the run can answer."""
    return Views([name for name, view in VIEWS.items() if view.applies(trace)])


QUERIES: dict[str, Query] = _declared("QUERIES") | {"views": views}
# What the tab asks first. Each answer is small, but takes passes over all events.
QUERIES |= {name: stored(QUERIES[name]) for name in ("ops", "overview", "run_info")}

DOWNLOADS: dict[str, Callable[..., str]] = {
    "ops.csv": operators.operator_csv,
    "kernels.csv": kernels.kernels_csv,
    "compare.csv": compare.comparison_csv,
}
"""Queries that answer in CSV."""
