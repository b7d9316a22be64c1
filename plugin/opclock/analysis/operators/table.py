"""Adds operator calls up into rows."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks
from opclock.analysis.efficiency.sums import Bound, efficiency_of
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy, group_calls
from opclock.analysis.replay.critical_path import critical_time_of_calls, slack_of_calls
from opclock.analysis.subset import WHOLE_RUN, Subset
from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    look_up,
    max_by,
    min_by,
    number_groups,
    occurs,
    sorted_by,
    sum_by,
)
from opclock.columns.intervals import busy_by
from opclock.memo import memoized, stored
from opclock.model.events import KERNELS, Flag, Kind, is_constant
from opclock.model.trace import Trace


class OperatorRow(Struct):
    """One row of the operator table.

    Times are None where they were not recorded. Sums are whole numbers unless per step.
    """

    name: str
    type: str | None
    device: str | None
    calls: float | None
    defined: int
    host_ns: float | None
    host_self_ns: float | None
    device_ns: float | None
    device_busy_ns: float | None
    copy_ns: float | None
    total_ns: float
    forward_ns: float | None
    backward_ns: float | None
    mean_ns: float | None
    min_ns: int | None
    p50_ns: float | None
    p90_ns: float | None
    p99_ns: float | None
    max_ns: int | None
    memory_bytes: int | None
    estimated: bool
    key: str
    """Names the row in a selection."""
    by: GroupBy
    share: float = 0.0
    critical_ns: float | None = None
    cumulative_share: float | None = None
    h2d_ns: float | None = None
    """With ``d2h_ns``, the part of ``copy_ns`` that is known to go in one direction."""
    d2h_ns: float | None = None
    prefetch: bool = False
    """All its calls prepare input in the background."""
    depth: int = 0
    """The row's depth in the tree of scopes."""
    children: int = 0
    recompute_ns: float | None = None
    """The part of ``backward_ns`` in which checkpoints ran forward operators again."""
    outside_ns: float | None = None
    """Of a region: its time on the host outside operators."""
    flops: float | None = None
    bytes_accessed: float | None = None
    flops_per_s: float | None = None
    bytes_per_s: float | None = None
    peak_share: float | None = None
    bandwidth_share: float | None = None
    roof_share: float | None = None
    bound: Bound | None = None
    saving_ns: float | None = None
    counted_share: float | None = None
    slack_ns: int | None = None


class Times(NamedTuple):
    """Totals per group, NONE where nothing was recorded. Per step, divide by ``Subset.divisor``."""

    calls: Ints
    host_ns: Ints
    host_self_ns: Ints
    device_ns: Ints
    device_busy_ns: Ints
    copy_ns: Ints
    total_ns: Ints


@memoized
def operator_times(trace: Trace, subset: Subset = WHOLE_RUN) -> Times:
    """The total times of the subset's calls, indexed by operator."""
    group = np.where(chosen_calls(trace, subset), operator_calls(trace).op, NONE)
    return group_times(trace, group, len(trace.operators))


def chosen_calls(trace: Trace, subset: Subset, device: str | None = None) -> Mask:
    calls = operator_calls(trace)
    chosen = subset.selects(trace, calls.step, calls.rank)
    if device is not None:
        chosen &= np.array([name == device for name in calls.devices], np.bool_)[calls.device]
    return chosen


def group_times(trace: Trace, group: Ints, count: int, *, outermost: bool = False) -> Times:
    """Add up any grouping of the operator calls, in which NONE leaves a call out.

    With ``outermost``, a call nested in another of its group adds nothing to ``host_ns``.
    """
    calls, events = operator_calls(trace), trace.events
    chosen = group != NONE

    def added(values: Ints, counted: Mask = chosen) -> Ints:
        if is_constant(values) and values[0] == NONE:
            return np.full(count, NONE)
        known = counted & (values != NONE)
        rows = _rows(known)
        groups = group[rows]
        return np.where(occurs(groups, count), sum_by(groups, values[rows], count), NONE)

    kernels = np.flatnonzero(events.of_kind(*KERNELS))
    kernel_group = group[calls.of_events(trace, kernels)]
    kernels, kernel_group = kernels[kernel_group != NONE], kernel_group[kernel_group != NONE]
    # Ranks have clocks of their own, so each has its own union.
    on_rank, first = number_groups(kernel_group, trace.rank_of(kernels))
    start = events.start[kernels]
    rank_busy = busy_by(on_rank, start, start + events.duration[kernels], len(first))
    busy = sum_by(kernel_group[first], rank_busy, count)
    timed = chosen & (calls.event != NONE)
    overlap = np.maximum(added(calls.device_busy_ns, timed), 0) - busy
    call_busy = added(calls.device_busy_ns)
    counted_on_host = chosen & (look_up(group, calls.outer) != group) if outermost else chosen
    return Times(
        calls=np.maximum(added(calls.count), 0),
        host_ns=added(calls.host_ns, counted_on_host),
        host_self_ns=added(calls.host_self_ns),
        device_ns=added(calls.device_ns),
        device_busy_ns=np.where(call_busy == NONE, NONE, call_busy - overlap),
        copy_ns=added(calls.copy_ns),
        total_ns=np.maximum(added(calls.total_ns), 0) - overlap,
    )


@stored
def operator_rows(
    trace: Trace,
    by: GroupBy = "node",
    subset: Subset = WHOLE_RUN,
    device: str | None = None,
    critical: bool = False,
    peaks: GivenPeaks = NOT_GIVEN,
    fold: bool = False,
) -> list[OperatorRow]:
    """The rows of the operator table, largest first. Every call is in exactly one row."""
    keys, of_call = group_calls(trace, by, fold)
    group = np.where(chosen_calls(trace, subset, device), of_call, NONE)
    rows = rows_of(trace, by, keys, group, subset.divisor(trace), critical, peaks)
    rows.sort(key=lambda row: (-row.total_ns, row.key))
    whole, so_far = sum(row.total_ns for row in rows) or 1, 0.0
    for row in rows:
        so_far += row.total_ns
        row.share, row.cumulative_share = row.total_ns / whole, so_far / whole
    return rows


def rows_of(
    trace: Trace,
    by: GroupBy,
    keys: list[str],
    group: Ints,
    divisor: int,
    critical: bool = False,
    peaks: GivenPeaks = NOT_GIVEN,
) -> list[OperatorRow]:
    """The rows of the keys that have calls, without shares."""
    calls, count = operator_calls(trace), len(keys)
    times = group_times(
        trace, group, count, outermost=by in ("scope", "device", "phase", "kind", "class")
    )
    sums = {name: _listed(column, divisor) for name, column in times._asdict().items()}
    for name, kind in (("h2d_ns", Kind.H2D), ("d2h_ns", Kind.D2H)):
        call, duration = _copies(trace, kind)
        kept = group[call] != NONE
        copied = sum_by(group[call[kept]], duration[kept], count)
        sums[name] = _listed(np.where(copied > 0, copied, NONE), divisor)
    sums |= efficiency_of(trace, group, count, divisor, peaks)
    chosen = _rows(group != NONE)
    group = group[chosen]
    # A report may print times without counts.
    sums["calls"] = [number or None for number in sums["calls"]]
    for name, in_pass in _passes(trace).items():
        sums[name] = [None] * count
        if in_pass is not None:
            members = np.full(len(calls), NONE, np.int32)
            members[chosen] = np.where(in_pass[chosen], group, NONE)
            total_ns = group_times(trace, members, count).total_ns
            sums[name] = _listed(np.where(occurs(members, count), total_ns, NONE), divisor)
    if critical and trace.windows:
        on_path = critical_time_of_calls(trace)[chosen]
        sums["critical_ns"] = _listed(sum_by(group, on_path, count), divisor)
        slack = slack_of_calls(trace)[chosen]
        slack_group, slack = group[slack != NONE], slack[slack != NONE]
        least = np.where(occurs(slack_group, count), min_by(slack_group, slack, count), NONE)
        sums["slack_ns"] = _listed(least)
    columns = sums | _distribution(trace, chosen, group, times.calls)
    columns["memory_bytes"] = _listed(max_by(group, calls.memory_bytes[chosen], count))

    operators = _members(group, calls.op[chosen], count)
    devices = _members(group, calls.device[chosen], count)
    estimated = occurs(group[calls.estimated[chosen]], count)
    in_foreground = occurs(group[~_prefetches(trace)[chosen]], count)
    untimed = Counter(
        merged.node.type for merged in trace.graph.nodes if by == "type" and not merged.ops
    )
    rows = []
    for index in np.flatnonzero(occurs(group, count)).tolist():
        key, members_ = keys[index], [trace.operators[op] for op in operators[index]]
        own_key = trace.operator_keys[operators[index][0]]  # A folded row has another.
        types = {operator.type for operator in members_}
        rows.append(
            OperatorRow(
                name=members_[0].name if by == "node" and key == own_key else key,
                type=(types.pop() or None) if len(types) == 1 else None,
                device=", ".join(sorted(calls.devices[device] for device in devices[index]))
                or None,
                defined=len(members_) + untimed[key],
                estimated=bool(estimated[index]),
                prefetch=not in_foreground[index],
                key=key,
                by=by,
                **{name: column[index] for name, column in columns.items()},  # type: ignore[arg-type]
            )
        )
    return rows


@memoized
def _copies(trace: Trace, kind: Kind) -> tuple[Ints, Ints]:
    """The call and the duration of each copy of one direction."""
    rows = np.flatnonzero(trace.events.kind == kind)
    return operator_calls(trace).of_events(trace, rows), trace.events.duration[rows]


@memoized
def _passes(trace: Trace) -> dict[str, Mask | None]:
    """The calls that each pass's column adds up. None where the run has no such column."""
    calls = operator_calls(trace)
    phases = np.array([operator.phase or "" for operator in trace.operators])
    trains = "backward" in phases
    recomputed = look_up(trace.events.flagged(Flag.RECOMPUTED), calls.event, False)
    return {
        "forward_ns": (phases == "forward")[calls.op] if trains else None,
        "backward_ns": (phases == "backward")[calls.op] if trains else None,
        "recompute_ns": recomputed if recomputed.any() else None,
    }


def _prefetches(trace: Trace) -> Mask:
    return look_up(trace.events.flagged(Flag.BACKGROUND), operator_calls(trace).event, False)


def _rows(marked: Mask) -> Mask | slice:
    """Turn a mask into an index: a slice if all are marked, which avoids copying a column."""
    return slice(None) if marked.all() else marked


def _listed(column: Ints, divisor: int = 1) -> list[float | None]:
    return [
        None if value == NONE else value if divisor == 1 else value / divisor
        for value in column.tolist()
    ]


def _members(group: Ints, values: Ints, count: int) -> list[list[int]]:
    """The distinct values in each group."""
    members: list[list[int]] = [[] for _ in range(count)]
    _, first = number_groups(group, values)
    for index, value in zip(group[first].tolist(), values[first].tolist(), strict=True):
        members[index].append(value)
    return members


def _distribution(
    trace: Trace, chosen: Mask | slice, group: Ints, call_counts: Ints
) -> dict[str, list[float | None]]:
    """Statistics of single calls. A report's row has no percentiles, since it hides its calls."""
    calls, count = operator_calls(trace), len(call_counts)
    total = calls.total_ns[chosen]
    sizes = np.bincount(group, minlength=count)
    least = min_by(group, calls.min_ns[chosen], count)
    means = sum_by(group, total, count) / np.maximum(call_counts, 1)
    columns = {
        "mean_ns": [
            mean if n else None for mean, n in zip(means.tolist(), call_counts, strict=True)
        ],
        "min_ns": _listed(least),
        "max_ns": _listed(
            np.where(least == NONE, NONE, max_by(group, calls.max_ns[chosen], count))
        ),
    }
    ordered = sorted_by(group, total)[1] if len(group) else np.zeros(1, np.int64)
    first = np.cumsum(sizes) - sizes
    complete = ((sizes == call_counts) & (sizes > 0)).tolist()
    for percent in (50, 90, 99):
        position = np.maximum(sizes - 1, 0) * percent / 100
        below, above = (
            ordered.take(first + rounded(position).astype(int), mode="clip")
            for rounded in (np.floor, np.ceil)
        )
        values = (below + (above - below) * (position % 1)).tolist()
        columns[f"p{percent}_ns"] = [
            v if ok else None for v, ok in zip(values, complete, strict=True)
        ]
    return columns
