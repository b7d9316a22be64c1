"""What a report holds for one choice of step, rank, warm-up and totals or means."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from opclock.analysis.kernels.search import kernel_texts, kernels_of_rows
from opclock.analysis.operators.grouping import GROUPINGS
from opclock.analysis.operators.table import OperatorRow
from opclock.analysis.subset import Subset
from opclock.export.report.answers import MOST_ROWS, Answer, stored_answer, view_answers
from opclock.model.trace import Trace
from opclock.query.details import Details, DetailsQuery, details_of_row
from opclock.query.operators import OperatorPage, OperatorsQuery, operator_page
from opclock.query.view import Request

_MOST_DETAILS = 150
_DETAILS_WORK = 10_000_000
"""The work budget for details. Each costs a pass over the run, so a larger run gets fewer."""
_DEVICE_TABLES_WORK = 1_000_000


class StoredTable(Struct):
    by: str
    tree: bool
    device: str | None
    page: OperatorPage
    """A tree's rows are depth first."""
    kernels: dict[str, list[int]]
    """From an operator's key to its indexes into ``Figures.kernel_texts``."""


class Figures(Struct):
    answers: list[Answer]
    tables: list[StoredTable]
    details: list[Details]
    kernel_texts: list[str]


def figures(trace: Trace, subset: Subset) -> Figures:
    tables = list(_tables(trace, subset))
    header = [stored_answer(trace, subset, Request(route, {})) for route in ("summary", "hardware")]
    answers = [*header, *view_answers(trace, subset)]
    return Figures(answers, tables, _details(trace, subset, tables), kernel_texts(trace))


def work_of(trace: Trace) -> int:
    """Estimate the cost of one pass over the run, in events.

    Operators and edges weigh more, because they are Python objects and far slower.
    """
    return 1 + len(trace.events) + 20 * (len(trace.operators) + len(trace.graph.edges))


def by_device(trace: Trace) -> bool:
    """Whether the operator table can be narrowed to one device."""
    devices = operator_page(trace, OperatorsQuery(critical=True)).devices
    return len(devices) < 2 or len(devices) * work_of(trace) <= _DEVICE_TABLES_WORK


def _tables(trace: Trace, subset: Subset) -> Iterator[StoredTable]:
    asked: dict[str, Any] = subset._asdict() | {"critical": True}
    devices = operator_page(trace, OperatorsQuery(**asked)).devices if by_device(trace) else []
    for device in (None, *(devices if len(devices) > 1 else ())):
        for by, tree in (*((grouping, False) for grouping in GROUPINGS), ("scope", True)):
            page = operator_page(trace, OperatorsQuery(**asked, by=by, tree=tree, device=device))
            # No row of a tree is larger than the one above it, so the largest are still a tree.
            largest = sorted(range(page.count), key=lambda at: -page.rows[at].total_ns)
            rows = [page.rows[at] for at in sorted(largest[:MOST_ROWS])]
            launched = kernels_of_rows(trace, "node" if tree else by)
            kernels = {row.key: launched[row.key] for row in rows if row.key in launched}
            yield StoredTable(by, tree, device, replace(page, rows=rows, devices=devices), kernels)


def _details(trace: Trace, subset: Subset, tables: list[StoredTable]) -> list[Details]:
    """Return the details of each grouping's largest rows; fewer for a single step or rank."""
    most = min(_MOST_DETAILS, _DETAILS_WORK // work_of(trace))
    if subset.step is not None or subset.rank is not None:
        most //= 5
    places = [
        (place * (1 if row.by == "node" else 3), row.by, row.key, row)
        for table in tables
        if table.device is None and table.tree == (table.by == "scope")
        for of_kind in [[row for row in table.page.rows if row.by == table.by]]
        for place, row in enumerate(sorted(of_kind, key=lambda row: -row.total_ns)[:most])
    ]
    found = (
        details_of_row(trace, DetailsQuery(**subset._asdict(), by=by, key=key), _alone(row))
        for _, by, key, row in sorted(places, key=lambda place: place[:3])[:most]
    )
    return [replace(details, columns=[]) for details in found]


def _alone(row: OperatorRow) -> OperatorRow:
    """A table's row as the details give it: outside the tree, and without the critical path."""
    return replace(row, critical_ns=None, slack_ns=None, depth=0, children=0)
