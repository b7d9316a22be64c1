"""The operator table by region. A row holds all that ran within it, so nested rows overlap."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import fields

from opclock.analysis.efficiency.roofs import GivenPeaks
from opclock.analysis.operators.grouping import group_calls, visits_of_calls
from opclock.analysis.operators.table import OperatorRow, chosen_calls, rows_of
from opclock.analysis.operators.times import group_totals
from opclock.analysis.source.enclosing import counted_time
from opclock.analysis.source.regions import outside_operators, region_layers, regions
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, look_up, occurs, sorted_by, sum_by
from opclock.memo import stored
from opclock.model.trace import Trace


class Stretches(NamedTuple):
    """The parts of visits that lie in some periods of time."""

    visit: Ints
    period: Ints
    host_ns: Ints
    outside_ns: Ints


@stored
def region_rows(
    trace: Trace, subset: Subset, device: str | None, critical: bool, peaks: GivenPeaks
) -> list[OperatorRow]:
    """Largest first. Shares are of the outermost regions' totals and the rest together."""
    found, divisor = regions(trace), subset.divisor(trace)
    chosen, of_call = chosen_calls(trace, subset, device), visits_of_calls(trace)
    count = len(found.event)
    host, outside = _own_times(trace, subset, device)
    total, ran = outside.copy(), host > 0
    rows: dict[str, OperatorRow] = {}
    for layer in region_layers(trace):
        visit = np.where(chosen, look_up(found.visits_among(layer), of_call), NONE)
        total += group_totals(trace, visit, count)
        ran |= occurs(visit, count)
        name = look_up(found.name, visit)
        for row in rows_of(trace, "region", found.names, name, divisor, critical, peaks):
            rows[row.key] = row

    sizes = sum_by(found.name, ran, len(found.names))
    totals = np.split(sorted_by(found.name[ran], total[ran])[1], np.cumsum(sizes)[:-1])
    hosts, outsides = (sum_by(found.name, times, len(sizes)) for times in (host, outside))
    for index in np.flatnonzero(sizes).tolist():
        key, times = found.names[index], totals[index]
        row = rows.setdefault(key, _without_operators(key))
        row.calls, row.host_ns, row.outside_ns = (
            _per_step(column[index], divisor) for column in (sizes, hosts, outsides)
        )
        row.total_ns += row.outside_ns
        row.mean_ns, row.min_ns, row.max_ns = float(times.mean()), int(times[0]), int(times[-1])
        row.p50_ns, row.p90_ns, row.p99_ns = np.percentile(times, (50, 90, 99)).tolist()

    keys, innermost = group_calls(trace, "region")
    unmarked = np.where(chosen & (of_call == NONE), innermost, NONE)
    rest = rows_of(trace, "region", keys, unmarked, divisor, critical, peaks)
    for row in rest:
        row.calls = row.mean_ns = row.min_ns = row.max_ns = None
        row.p50_ns = row.p90_ns = row.p99_ns = None
    whole = int(total[found.outer == NONE].sum()) / divisor + sum(row.total_ns for row in rest)
    listed = sorted([*rows.values(), *rest], key=lambda row: (-row.total_ns, row.key))
    so_far = 0.0
    for row in listed:
        row.share = min(row.total_ns / (whole or 1), 1)
        so_far += row.share
        row.cumulative_share = so_far if (found.outer == NONE).all() else None
    return listed


def stretches(trace: Trace, rank: int, start: Ints, end: Ints) -> Stretches:
    """Cut one rank's visits to these periods, which are in order and do not overlap."""
    events, rows = trace.events, regions(trace).event
    visits = np.flatnonzero(trace.rank_of(rows) == rank)
    began = events.start[rows[visits]]
    ended = began + events.duration[rows[visits]]
    first = np.searchsorted(end, began, "right")
    counts = np.maximum(np.searchsorted(start, ended) - first, 0)
    own = np.repeat(np.arange(len(visits)), counts)
    period = first[own] + np.arange(len(own)) - (np.cumsum(counts) - counts)[own]
    began, ended = np.maximum(began[own], start[period]), np.minimum(ended[own], end[period])
    outside = outside_operators(trace, visits[own], began, ended)
    return Stretches(visits[own], period, ended - began, outside)


def _own_times(trace: Trace, subset: Subset, device: str | None) -> tuple[Ints, Ints]:
    """Each visit's time on its thread, and the part of that outside operators."""
    found = regions(trace)
    host, outside = np.zeros((2, len(found.event)), np.int64)
    for rank in subset.ranks(trace) if len(found.event) else ():
        parts = stretches(trace, rank, *counted_time(trace, subset, rank))
        host += sum_by(parts.visit, parts.host_ns, len(host))
        outside += sum_by(parts.visit, parts.outside_ns, len(host))
    on_device = np.array([device in (None, lane.device) for lane in trace.lanes], np.bool_)
    counted = on_device[trace.events.lane[found.event]]
    return host * counted, outside * counted


def _without_operators(key: str) -> OperatorRow:
    empty = dict.fromkeys(field.name for field in fields(OperatorRow) if field.required)
    known = {"name": key, "key": key, "by": "region", "defined": 0, "total_ns": 0}
    return OperatorRow(**(empty | known | {"estimated": False}))  # type: ignore[arg-type]


def _per_step(total: np.integer, divisor: int) -> float:
    return int(total) if divisor == 1 else int(total) / divisor
