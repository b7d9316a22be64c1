"""All that is known about a selection: a row of the operator table, a node, an event."""

import numpy as np
from msgspec import Struct

from opclock.analysis.kernels.launches import short_kernel_names
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy, is_folded
from opclock.analysis.operators.rows import grouped_rows
from opclock.analysis.operators.selection import selected_calls, selected_events
from opclock.analysis.operators.table import (
    OperatorRow,
    chosen_calls,
    operator_rows,
    rows_of,
)
from opclock.analysis.operators.times import group_totals
from opclock.analysis.source.places import call_sites
from opclock.analysis.source.stacks import has_source
from opclock.analysis.subset import Subset, step_columns
from opclock.columns.arrays import NONE, Ints, Mask, look_up, number_groups, occurs, sum_by
from opclock.memo import memoized
from opclock.model.events import COPIES, LAUNCHED_WORK, Flag, Kind, is_among
from opclock.model.recording import Interner
from opclock.model.trace import Trace
from opclock.query.event_facts import EventFacts, event_facts
from opclock.query.filters import Filter
from opclock.query.node_facts import NodeFacts, node_facts
from opclock.query.operator_columns import COLUMNS
from opclock.query.table import Column

_MOST_LISTED = 50
_BINS = 24
_LOGARITHMIC_FROM = 20
"""The ratio of the longest call to the shortest from which bins grow in width."""


class DetailsQuery(Filter, frozen=True, kw_only=True):
    by: GroupBy = "node"
    key: str = ""
    event: int | None = None
    device: str | None = None
    """Only the calls on this device."""


class Histogram(Struct):
    edges_ns: list[float]
    counts: list[int]
    logarithmic: bool


class StepTotal(Struct):
    step: int
    total_ns: int


class Member(Struct):
    key: str
    total_ns: float
    estimated: bool


class ShapeUse(Struct):
    shape: str
    calls: float


class Work(Struct):
    """The kernels, or the copies, of one name."""

    name: str
    kind: str
    count: float
    sum_ns: float
    bytes: float | None
    estimated: bool
    short_name: str | None
    """A kernel's short name, as in the kernel table."""


class Caller(Struct):
    name: str
    total_ns: float


class Details(Struct):
    """The details of a selection. Lists keep only their largest entries; counts include all."""

    by: GroupBy
    key: str
    columns: list[Column]
    row: OperatorRow | None = None
    """None: nothing of this key was timed in the chosen steps."""
    scope: str | None = None
    phase: str | None = None
    histogram: Histogram | None = None
    steps: list[StepTotal] = []
    """The total of every step, whichever step is chosen."""
    members: list[Member] = []
    member_count: int = 0
    shapes: list[ShapeUse] = []
    shape_count: int = 0
    work: list[Work] = []
    work_count: int = 0
    callers: list[Caller] = []
    """The user's nearest frames around its calls."""
    caller_count: int = 0
    node: NodeFacts | None = None
    event: EventFacts | None = None


def details(trace: Trace, query: DetailsQuery) -> Details:
    return details_of_row(trace, query, None)


def details_of_row(trace: Trace, query: DetailsQuery, row: OperatorRow | None) -> Details:
    """A caller that has the selection's row spares the work of its whole table."""
    found = Details(query.by, query.key, COLUMNS, row)
    if query.by == "node":
        found.node = node_facts(trace, query.key)
    if query.event is not None and _is_selectable(trace, query.event, query):
        found.event = event_facts(trace, query.event)

    selected = selected_calls(trace, query.by, query.key)
    chosen = selected & chosen_calls(trace, query.subset, query.device)
    # A region's row holds time outside operators, which its calls' steps and histogram would lack.
    if query.by != "region":
        in_any_step = chosen_calls(trace, Subset(rank=query.rank), query.device)
        found.steps = _step_totals(trace, selected & in_any_step)
    elif not row:
        rows = grouped_rows(trace, "region", query.subset, query.device)
        found.row = next((region for region in rows if region.key == query.key), None)
    if not chosen.any():
        return found
    if query.by != "region":
        found.row = row or _row(trace, query, chosen)
        found.histogram = _histogram(trace, chosen)
    found.work, found.work_count = _work(trace, query, chosen)
    found.callers, found.caller_count = _callers(trace, query, chosen)
    if query.by == "node" and not is_folded(trace, query.by, query.key):
        operator = trace.operators[operator_calls(trace).op[np.argmax(chosen)]]
        found.scope, found.phase = operator.scope, operator.phase
        shapes = _shapes(trace, query, chosen, operator.shape)
        found.shapes, found.shape_count = shapes[:_MOST_LISTED], len(shapes)
    else:
        found.members, found.member_count = _members(trace, query, chosen)
    return found


def _row(trace: Trace, query: DetailsQuery, chosen: Mask) -> OperatorRow:
    if query.by not in ("scope", "class"):
        fold = is_folded(trace, query.by, query.key)
        rows = grouped_rows(trace, query.by, query.subset, query.device, fold=fold)
        return rows.pick([rows.values("key").index(query.key)])[0]
    # As in the tree of scopes: with all that ran within it, and as a share of the nodes' totals.
    group = np.where(chosen, 0, NONE)
    [row] = rows_of(trace, query.by, [query.key], group, query.subset.divisor(trace))
    nodes = operator_rows(trace, "node", query.subset, query.device)
    row.share = row.total_ns / (sum(nodes.values("total_ns")) or 1)
    return row


def _histogram(trace: Trace, chosen: Mask) -> Histogram | None:
    calls = operator_calls(trace)
    totals = calls.total_ns[chosen]
    least, most = int(totals.min()), int(totals.max())
    if least == most or (calls.count[chosen] != 1).any():
        return None
    logarithmic = least > 0 and most >= least * _LOGARITHMIC_FROM
    edges = (np.geomspace if logarithmic else np.linspace)(least, most, _BINS + 1)
    return Histogram(edges.tolist(), np.histogram(totals, edges)[0].tolist(), logarithmic)


def _step_totals(trace: Trace, chosen: Mask) -> list[StepTotal]:
    if not trace.steps or not chosen.any():
        return []
    number = step_columns(trace).number
    of_step, first = number_groups(number)
    group = np.full(len(chosen), NONE, np.int32)
    group[chosen] = look_up(of_step, operator_calls(trace).step[chosen])
    totals = group_totals(trace, group, len(first))
    return list(map(StepTotal, number[first].tolist(), totals.tolist()))


def _members(trace: Trace, query: DetailsQuery, chosen: Mask) -> tuple[list[Member], int]:
    calls, divisor = operator_calls(trace), query.subset.divisor(trace)
    totals = group_totals(trace, np.where(chosen, calls.op, NONE), len(trace.operators))
    operators = np.flatnonzero(occurs(calls.op[chosen], len(totals)))
    estimated = occurs(calls.op[chosen & calls.estimated], len(totals))
    members = [
        Member(trace.operator_keys[op], int(totals[op]) / divisor, bool(estimated[op]))
        for op in operators[_largest(totals[operators])].tolist()
    ]
    return members, len(operators)


def _callers(trace: Trace, query: DetailsQuery, chosen: Mask) -> tuple[list[Caller], int]:
    if not has_source(trace):
        return [], 0
    calls, divisor = operator_calls(trace), query.subset.divisor(trace)
    timed = chosen & (calls.event != NONE)
    sites = call_sites(trace, calls.event[timed], calls.total_ns[timed])
    return [Caller(name, time / divisor) for name, time in sites[:_MOST_LISTED]], len(sites)


def _shapes(trace: Trace, query: DetailsQuery, chosen: Mask, from_graph: str) -> list[ShapeUse]:
    calls, divisor = operator_calls(trace), query.subset.divisor(trace)
    strings, of_call = np.unique(calls.shape[chosen], return_inverse=True)
    shapes: Interner[str] = Interner()
    merged = np.array([shapes[calls.strings[string] or from_graph] for string in strings.tolist()])
    counts = sum_by(merged[of_call], calls.count[chosen], len(shapes)).tolist()
    uses = [ShapeUse(shape, n / divisor) for shape, n in zip(shapes, counts, strict=True) if shape]
    return sorted(uses, key=lambda use: -use.calls)


@memoized
def _launched_work(trace: Trace) -> tuple[Ints, Ints]:
    """The kernels and copies that count under a call, and that call."""
    rows = np.flatnonzero(trace.events.of_kind(*LAUNCHED_WORK) & (trace.events.call != NONE))
    return rows, operator_calls(trace).of_events(trace, rows)


def _work(trace: Trace, query: DetailsQuery, chosen: Mask) -> tuple[list[Work], int]:
    events, divisor = trace.events, query.subset.divisor(trace)
    rows, call = _launched_work(trace)
    if not len(rows := rows[chosen[call]]):
        return [], 0
    kind, name = events.kind[rows], events.name[rows]
    group, first = number_groups(kind, name)

    def added(values: Ints | Mask) -> Ints:
        return sum_by(group, values, len(first))

    sizes = np.where(is_among(kind, COPIES), events.value[rows], NONE)
    counts = np.bincount(group)
    sums, moved, sized = added(events.duration[rows]), added(sizes.clip(0)), added(sizes != NONE)
    guessed = added(events.flags[rows] & Flag.ESTIMATED_DURATION != 0)
    short_names = short_kernel_names(trace)
    work = [
        Work(
            name=(text := trace.strings[name[first[index]]]),
            kind=Kind(int(kind[first[index]])).name.lower(),
            count=int(counts[index]) / divisor,
            sum_ns=int(sums[index]) / divisor,
            bytes=int(moved[index]) / divisor if sized[index] == counts[index] else None,
            estimated=bool(guessed[index]),
            short_name=short_names.get(text),
        )
        for index in _largest(sums).tolist()
    ]
    return work, len(first)


def _largest(values: Ints) -> Ints:
    return np.argsort(-values, kind="stable")[:_MOST_LISTED]


def _is_selectable(trace: Trace, event: int, query: DetailsQuery) -> bool:
    """Whether the event belongs to the selection.

    Events are renumbered when a run grows, so an old link may name another operator's event.
    """
    if not 0 <= event < len(trace.events):
        return False
    op = int(trace.events.op[event])
    if not query.key or (op != NONE and trace.operator_keys[op] == query.key):
        return True
    return bool(selected_events(trace, query.by, query.key)[event])


QUERIES = {"details": details}
