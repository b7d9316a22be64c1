"""What changed. In the tab, the run on screen is the new side, and ``base`` names the other."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal
from weakref import ref

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from opclock.analysis.compare import words
from opclock.analysis.compare.boxes import BoxChange, box_changes
from opclock.analysis.compare.comparison import COMPARED_BY, CompareBy, Comparison, compare
from opclock.analysis.compare.gate import (
    Gate,
    check_limits,
    failed_if_unclear,
    joined,
    judge,
    judge_memory,
    parse_threshold,
)
from opclock.analysis.compare.rows import ChangeRow
from opclock.analysis.subset import Subset
from opclock.memo import memoized
from opclock.model.diagnostics import Diagnostics
from opclock.model.errors import QueryError
from opclock.model.search import holds_words, search_words
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.graph import GraphFilter, graph
from opclock.query.summary import diagnostics
from opclock.query.table import Column, sort_rows, to_csv
from opclock.query.view import View

Show = Literal["all", "significant", "added", "removed", "moved"]
Sort = Literal[
    "size", "name", "type", "status", "base_ns", "new_ns", "change_ns", "change_share", "low_ns",
    "forward", "backward",
]  # fmt: skip

_PASSES = ("forward", "backward")
_FLAT = [
    field for field in ChangeRow.__struct_fields__ if field not in ("name", "short_name", *_PASSES)
]
_OF_A_PASS = ("base_ns", "new_ns", "change_ns", "low_ns", "high_ns", "significant")
CHANGE_COLUMNS = [
    Column("name", "Name", "text"),
    Column("status", "Status", "text"),
    Column("base_ns", "Base / step", "ns"),
    Column("new_ns", "New / step", "ns"),
    Column("change_ns", "Change", "ns"),
    Column("change_share", "%", "share"),
    Column("significant", "Significant", "ratio"),
]


class CompareQuery(Filter, frozen=True, kw_only=True):
    """Options for comparing runs. Times are always per step."""

    warm_up: bool = False
    by: CompareBy = "node"
    depth: Annotated[int, Meta(ge=1)] | None = None
    """By scope: count all that lies deeper under its scope at this depth."""
    device_time: bool = False
    """Compare only the time during which kernels ran."""
    paired: bool = False
    """Each base run was recorded together with the new run at the same place."""
    nested: bool = False
    """By scope: each layer includes its sublayers, so the rows overlap."""

    def check(self) -> None:
        if self.by not in COMPARED_BY:
            raise QueryError(f"cannot group by {self.by!r}: choose one of {', '.join(COMPARED_BY)}")
        if self.depth is not None and (self.by != "scope" or self.depth < 1):
            raise QueryError("a depth goes with grouping by scope, and is at least 1")


class GraphChangesQuery(GraphFilter, frozen=True, kw_only=True):
    device_time: bool = False
    paired: bool = False


class PageQuery(CompareQuery, frozen=True, kw_only=True):
    show: Show = "all"
    search: str = ""
    sort: Sort = "size"
    descending: bool = True
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=0)] | None = None


class JudgedComparison(Comparison, kw_only=True):
    """A comparison with the runs' own diagnostics, and the gate's verdict if one was asked for."""

    gate: Gate | None


class ComparisonPage(Struct):
    comparison: Comparison
    """The comparison without its rows."""
    rows: list[ChangeRow]
    count: int
    """The number of matching rows, across all pages."""
    counts: dict[str, int]
    """The number of rows for each choice of ``show``, before the search."""
    largest_ns: float
    has_passes: bool
    verdict: str


class GraphChanges(Struct):
    boxes: dict[str, BoxChange]


def comparison(base: Sequence[Trace], new: Sequence[Trace], query: CompareQuery) -> Comparison:
    query.check()
    if not new:
        raise QueryError("there is no new run to compare")
    # A run that is named twice is no second sample.
    sides = (tuple(map(ref, dict.fromkeys(side))) for side in (base, new))
    return _compared(
        new[0],
        next(sides),
        next(sides),
        query.subset,
        query.by,
        query.depth,
        query.device_time,
        query.paired,
        query.nested,
    )


@memoized
def _compared(
    keeper: Trace,
    base: tuple[ref[Trace], ...],
    new: tuple[ref[Trace], ...],
    subset: Subset,
    by: CompareBy,
    depth: int | None,
    device_time: bool,
    paired: bool,
    nested: bool,
) -> Comparison:
    """Compare runs, and cache the result on ``keeper``.

    The references are weak, so that a cached result does not keep other runs in memory.
    """
    olds, news = ([trace for reference in side if (trace := reference())] for side in (base, new))
    return compare(
        olds, news, subset, by, depth, device_time=device_time, paired=paired, nested=nested
    )


def judged_comparison(
    base: Sequence[Trace],
    new: Sequence[Trace],
    query: CompareQuery,
    fail_above: str | float | None,
    fail_above_memory: str | float | None = None,
    *,
    fail_unclear: bool = False,
) -> JudgedComparison:
    """The comparison as the command line and the library give it."""
    check_limits(fail_above, fail_above_memory, fail_unclear=fail_unclear)
    asked = ((judge, fail_above), (judge_memory, fail_above_memory))
    limits = [(judging, parse_threshold(limit)) for judging, limit in asked if limit is not None]
    result = comparison(base, new, query)
    notes = Diagnostics(result.diagnostics)
    for name, side in (("Base", base), ("New", new)):
        for note in (note for trace in side for note in diagnostics(trace)):
            if note.code not in ("steps_inferred", "last_gap_estimated"):
                notes.add(note.code, f"{name}: {note.message}", note.count)
    gates = [judging(result, threshold) for judging, threshold in limits]
    gate = joined(list(map(failed_if_unclear, gates)) if fail_unclear else gates)
    return JudgedComparison(**asdict(replace(result, diagnostics=list(notes))), gate=gate)


def flat_rows(rows: Sequence[ChangeRow]) -> tuple[list[dict[str, Any]], list[str]]:
    """Records and their fields, with a layer's passes as fields such as ``forward_new_ns``."""
    passes = _PASSES if any(row.forward or row.backward for row in rows) else ()
    nested = {f"{name}_{field}": (name, field) for name in passes for field in _OF_A_PASS}
    flat = [
        asdict(row)
        | {
            title: getattr(getattr(row, name), field, None)
            for title, (name, field) in nested.items()
        }
        for row in rows
    ]
    return flat, ["name", *_FLAT, *nested]


def comparison_page(
    trace: Trace, query: PageQuery, base: list[Trace], new: list[Trace]
) -> ComparisonPage:
    result = comparison(base, [trace, *new], query)
    rows = _shown(result.rows, query)
    counts: Counter[str] = Counter(row.status for row in result.rows)
    counts.update(all=len(result.rows), significant=sum(map(_is_significant, result.rows)))
    return ComparisonPage(
        comparison=replace(result, rows=[]),
        rows=rows[query.offset :][: query.limit],
        count=len(rows),
        counts=counts,
        largest_ns=abs(result.rows[0].change_ns) if result.rows else 0,
        has_passes=any(row.backward for row in result.rows),
        verdict=words.verdict(result.step),
    )


def comparison_csv(trace: Trace, query: PageQuery, base: list[Trace], new: list[Trace]) -> str:
    rows = _shown(comparison(base, [trace, *new], query).rows, query)
    return to_csv(*flat_rows(rows))


def graph_changes(
    trace: Trace, query: GraphChangesQuery, base: list[Trace], new: list[Trace]
) -> GraphChanges:
    """Return the change in each box of the picture that ``graph`` draws for the same query."""
    asked = CompareQuery(
        step=query.step,
        rank=query.rank,
        warm_up=query.warm_up,
        device_time=query.device_time,
        paired=query.paired,
    )
    rows = comparison(base, [trace, *new], asked).rows
    return GraphChanges(box_changes(trace, query.detail, graph(trace, query).boxes, rows, base))


def _is_significant(row: ChangeRow) -> bool:
    return any(change and change.significant for change in (row, row.forward, row.backward))


def _shown(rows: list[ChangeRow], query: PageQuery) -> list[ChangeRow]:
    if query.show == "significant":
        rows = list(filter(_is_significant, rows))
    elif query.show != "all":
        rows = [row for row in rows if row.status == query.show]
    if wanted := search_words(query.search):
        rows = [
            row
            for row in rows
            if holds_words(wanted, row.name, row.key, row.short_name, row.type, row.base_key)
        ]
    if query.sort == "size":
        return rows if query.descending else rows[::-1]
    if query.sort in _PASSES:
        return sorted(
            rows,
            key=lambda row: part.change_ns if (part := getattr(row, query.sort)) else 0,
            reverse=query.descending,
        )
    return sort_rows(rows, query.sort, query.descending)


QUERIES = {"compare": comparison_page, "compare_graph": graph_changes}
VIEWS = {"compare": View()}
