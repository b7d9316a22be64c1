"""The operator table: searched, sorted and paged."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import compress, zip_longest
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from opclock.analysis.efficiency.roofs import GivenPeaks
from opclock.analysis.kernels.search import rows_with_kernel
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy
from opclock.analysis.operators.rows import grouped_rows
from opclock.analysis.operators.scope_tree import ROOT, scope_of_nodes, scope_tree
from opclock.analysis.operators.table import OperatorRow
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Ints, Mask, occurs
from opclock.columns.records import Records
from opclock.memo import memoized, stored
from opclock.model.errors import QueryError
from opclock.model.search import search_words
from opclock.model.trace import Trace
from opclock.query.efficiency_columns import COUNTED, EFFICIENCY_COLUMNS, PeaksFilter
from opclock.query.operator_columns import COLUMNS
from opclock.query.table import Column, sort_rows, to_csv
from opclock.query.view import View, no_requests
from opclock.readers.mxnet.aliases import aliases_of

_FIELDS = [column.field for column in COLUMNS]
_OF_THE_PATH = ("critical_ns", "slack_ns")


class OperatorsQuery(PeaksFilter, frozen=True, kw_only=True):
    by: GroupBy = "node"
    device: str | None = None
    search: str = ""
    """Words that must all occur in a row's name or type, or in its kernels' names."""
    sort: str = "total_ns"
    descending: bool = True
    tree: bool = False
    """By scope: give each scope all that ran within it, with its scopes and nodes beneath it."""
    open: str | None = None
    """In a tree: the keys of the open scopes, one to a line. None: all are open."""
    critical: bool = False
    """Also work out ``critical_ns`` and ``slack_ns``, which takes a while on a large run."""
    reveal: str | None = None
    """A key whose position is wanted. In a tree, the scopes around it are opened."""
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=0)] | None = None
    fold: bool = False
    """By node or scope: add repeated blocks into one row, such as ``h/*/mlp``."""
    depth: Annotated[int, Meta(ge=1)] | None = None
    """In a tree: how many levels are listed."""
    nested: bool = False
    """By scope, outside a tree: each layer includes its sublayers, so the rows overlap."""
    subtotals: bool = True
    """In a tree: False leaves out the open scopes, so that each call counts in one row."""


class OperatorPage(Struct):
    rows: list[OperatorRow]
    count: int
    """The number of matching rows, across all pages."""
    columns: list[Column]
    maxima: dict[str, float]
    """The largest value of each numeric column that has any."""
    devices: list[str]
    revealed: int | None
    """The position of the ``reveal`` key among all rows."""
    opened: list[str]
    """The scopes that ``reveal`` opened."""


class _Listing(NamedTuple):
    """All pages of one answer."""

    table: Records[OperatorRow]
    rows: Ints
    """Those of ``table`` that are listed, in order."""
    opened: list[str]


def operator_page(trace: Trace, query: OperatorsQuery) -> OperatorPage:
    table, rows, opened = _listing(trace, msgspec.structs.replace(query, offset=0, limit=None))
    stop = None if query.limit is None else query.offset + query.limit
    revealed = None
    if query.reveal is not None:
        is_wanted = table.where("key", query.reveal.__eq__)[rows]
        revealed = int(is_wanted.argmax()) if is_wanted.any() else None
    return OperatorPage(
        rows=table.pick(rows[query.offset : stop]),
        count=len(rows),
        columns=COLUMNS,
        maxima=_maxima(
            trace,
            query.by,
            query.subset,
            query.device,
            query.critical,
            query.peaks,
            query.tree or query.nested,
            query.fold,
        ),
        devices=_devices(trace),
        revealed=revealed,
        opened=opened,
    )


def operator_records(trace: Trace, query: OperatorsQuery) -> list[dict[str, Any]]:
    """The rows as the command line and the library give them."""
    return records_of(operator_page(trace, query), query)


def records_of(page: OperatorPage, query: OperatorsQuery) -> list[dict[str, Any]]:
    fields = record_fields(query)
    return [dict(zip(fields, row, strict=True)) for row in map(attrgetter(*fields), page.rows)]


def record_fields(query: OperatorsQuery) -> list[str]:
    fields = [field for field in _FIELDS if query.critical or field not in _OF_THE_PATH]
    # Programs may read CSV by position, so newer fields follow the older ones.
    later = [column.field for column in (*EFFICIENCY_COLUMNS, COUNTED)] + ["outside_ns", "slack_ns"]
    first = [field for field in fields if field not in later]
    later = [field for field in later if field in fields]
    return [*first, "estimated", "key", *(["depth"] if query.tree else []), *later]


def operator_csv(trace: Trace, query: OperatorsQuery) -> str:
    return to_csv(operator_records(trace, query), record_fields(query))


@memoized
def _listing(trace: Trace, query: OperatorsQuery) -> _Listing:
    if query.sort not in _FIELDS:
        raise QueryError(f"cannot sort by {query.sort!r}: choose one of {', '.join(_FIELDS)}")
    is_tree = query.tree and query.by == "scope"
    if query.depth is not None and (not is_tree or query.depth < 1):
        raise QueryError("a depth goes with the tree of scopes, and is at least 1")
    query.subset.check(trace)
    devices = _devices(trace)
    if query.device is not None and query.device not in devices:
        raise QueryError(f"no operator ran on {query.device!r}: the run has {', '.join(devices)}")
    if is_tree:
        opened = [] if query.reveal is None else _scopes_around(trace, query.reveal, query.fold)
        listed = list(_tree_rows(trace, query, opened))
        if not query.subtotals:
            pairs = zip_longest(listed, listed[1:])
            listed = [row for row, below in pairs if not below or below.depth <= row.depth]
        return _Listing(Records.of(OperatorRow, listed), np.arange(len(listed)), opened)
    table = _flat_table(trace, query)
    rows = np.flatnonzero(_matching(trace, table, query))
    return _Listing(table, table.sorted_rows(rows, query.sort, query.descending, str.casefold), [])


def _flat_table(trace: Trace, query: OperatorsQuery) -> Records[OperatorRow]:
    """Return the rows of the flat table, largest first."""
    settings = query.subset, query.device, query.critical, query.peaks, query.fold
    if not query.nested or query.by != "scope":
        return grouped_rows(trace, query.by, *settings)
    tree = scope_tree(trace, *settings)
    layers = (row for rows in tree.values() for row in rows if row.by == "scope")
    return Records.of(OperatorRow, sorted(layers, key=lambda row: (-row.total_ns, row.key)))


def _matching(trace: Trace, table: Records[OperatorRow], query: OperatorsQuery) -> Mask:
    matching = np.ones(len(table), np.bool_)
    for word in search_words(query.search):
        found = table.where("type", cache(partial(_is_named, word)))
        found |= table.where("key", lambda key: word in key.casefold())  # noqa: B023
        for by in set(table.values("by")):
            if launchers := rows_with_kernel(trace, by, query.fold, word):
                found |= table.where("by", by.__eq__) & table.where("key", launchers.__contains__)
        matching &= found
    return matching


def _is_named(word: str, op_type: str | None) -> bool:
    return (
        any(word in name.casefold() for name in (op_type, *aliases_of(op_type)))
        if op_type
        else False
    )


@stored
def _devices(trace: Trace) -> list[str]:
    calls = operator_calls(trace)
    return sorted(set(compress(calls.devices, occurs(calls.device, len(calls.devices)))) - {""})


@memoized
def _maxima(
    trace: Trace,
    by: GroupBy,
    subset: Subset,
    device: str | None,
    critical: bool,
    peaks: GivenPeaks,
    tree: bool,
    fold: bool,
) -> dict[str, float]:
    if tree and by == "scope":
        tops = scope_tree(trace, subset, device, critical, peaks, fold)[ROOT]
        table = Records.of(OperatorRow, tops)
    else:
        table = grouped_rows(trace, by, subset, device, critical, peaks, fold)
    fields = (column.field for column in COLUMNS if column.unit != "text")
    return {field: most for field in fields if (most := table.greatest(field)) is not None}


def _scopes_around(trace: Trace, key: str, fold: bool) -> list[str]:
    parts = scope_of_nodes(trace, fold).get(key, key.rpartition("/")[0]).split("/")
    return ["/".join(parts[: depth + 1]) for depth in range(len(parts)) if parts[0]]


def _tree_rows(trace: Trace, query: OperatorsQuery, opened: list[str]) -> Iterator[OperatorRow]:
    """Yield the tree's rows depth first. A search shows matches with the scopes above them."""
    tree = scope_tree(trace, query.subset, query.device, query.critical, query.peaks, query.fold)
    is_open = None if query.open is None else {*query.open.split("\n"), *opened}
    shown = None
    if query.search.strip():
        table = Records.of(OperatorRow, [row for rows in tree.values() for row in rows])
        matches = table.pick(np.flatnonzero(_matching(trace, table, query)))
        leading = {scope for row in matches for scope in _scopes_around(trace, row.key, query.fold)}
        shown, is_open = leading | {row.key for row in matches}, None

    def beneath(scope: str) -> list[OperatorRow]:
        rows = [row for row in tree.get(scope, ()) if shown is None or row.key in shown]
        largest_first = sort_rows(rows, "total_ns", True)  # Decides ties, as in a flat table.
        return sort_rows(largest_first, query.sort, query.descending)[::-1]

    waiting = beneath(ROOT)
    while waiting:
        row = waiting.pop()
        yield row
        if row.depth + 1 == query.depth:
            continue
        if row.children and row.key != ROOT and (is_open is None or row.key in is_open):
            waiting += beneath(row.key)


QUERIES = {"ops": operator_page}
VIEWS = {"operators": View(stored=no_requests)}
