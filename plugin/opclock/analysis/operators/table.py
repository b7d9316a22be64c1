"""Adds operator calls up into rows."""

from collections import Counter, defaultdict
from itertools import compress

import numpy as np
from msgspec import Struct

from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks
from opclock.analysis.efficiency.sums import Bound, efficiency_of
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy, group_calls
from opclock.analysis.operators.times import Times, group_times, group_totals, rows_where
from opclock.analysis.replay.critical_path import critical_time_of_calls, slack_of_calls
from opclock.analysis.subset import WHOLE_RUN, Subset
from opclock.columns.arrays import (
    NONE,
    Floats,
    Ints,
    Mask,
    look_up,
    max_by,
    min_by,
    number_groups,
    occurs,
    run_starts,
    sorted_by,
    sum_by,
)
from opclock.columns.records import Coded, Column, Records
from opclock.memo import memoized, stored
from opclock.model.events import Flag, Kind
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


def copy_times(trace: Trace, group: Ints, count: int) -> dict[str, Ints]:
    """``h2d_ns`` and ``d2h_ns`` of each group of calls, NONE where it has no such copy."""
    times = {}
    for name, kind in (("h2d_ns", Kind.H2D), ("d2h_ns", Kind.D2H)):
        call, duration = _copies(trace, kind)
        kept = group[call] != NONE
        copied = sum_by(group[call[kept]], duration[kept], count)
        times[name] = np.where(copied > 0, copied, NONE)
    return times


@stored
def operator_rows(
    trace: Trace,
    by: GroupBy = "node",
    subset: Subset = WHOLE_RUN,
    device: str | None = None,
    critical: bool = False,
    peaks: GivenPeaks = NOT_GIVEN,
    fold: bool = False,
) -> Records[OperatorRow]:
    """The rows of the operator table, largest first. Every call is in exactly one row."""
    keys, of_call = group_calls(trace, by, fold)
    group = np.where(chosen_calls(trace, subset, device), of_call, NONE)
    table = _table(trace, by, keys, group, subset.divisor(trace), critical, peaks)
    by_key = table.sorted_rows(np.flatnonzero(occurs(group, len(keys))), "key", descending=False)
    table = table.taken(table.sorted_rows(by_key, "total_ns", descending=True))
    totals = table.array("total_ns", np.float64)
    so_far = np.cumsum(totals)
    whole = so_far[-1:].sum() or 1
    table.columns |= {"share": totals / whole, "cumulative_share": so_far / whole}
    return table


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
    table = _table(trace, by, keys, group, divisor, critical, peaks)
    return table.pick(np.flatnonzero(occurs(group, len(keys))))


def _table(
    trace: Trace,
    by: GroupBy,
    keys: list[str],
    group: Ints,
    divisor: int,
    critical: bool,
    peaks: GivenPeaks,
) -> Records[OperatorRow]:
    """A row for every key, which means nothing where the key has no calls."""
    calls, count = operator_calls(trace), len(keys)
    fixed = dict.fromkeys(OperatorRow.__struct_fields__) | {
        "by": by, "share": 0.0, "depth": 0, "children": 0
    }  # fmt: skip
    columns: dict[str, Column] = {name: Coded.constant(fixed[name], count) for name in fixed}
    times = group_times(
        trace, group, count, outermost=by in ("scope", "device", "phase", "kind", "class")
    )
    # A report may print times without counts.
    sums = times._asdict() | {"calls": np.where(times.calls > 0, times.calls, NONE)}
    sums |= copy_times(trace, group, count)
    columns |= efficiency_of(trace, group, count, divisor, peaks)
    chosen = rows_where(group != NONE)
    group = group[chosen].astype(np.intp, copy=False)
    for name, in_pass in _passes(trace).items():
        if in_pass is not None:
            members = np.full(len(calls), NONE, np.int32)
            members[chosen] = of_pass = np.where(in_pass[chosen], group, NONE)
            sums[name] = np.where(occurs(of_pass, count), group_totals(trace, members, count), NONE)
    if critical and trace.windows:
        sums["critical_ns"] = sum_by(group, critical_time_of_calls(trace)[chosen], count)
        slack = slack_of_calls(trace)[chosen]
        slack_group, slack = group[slack != NONE], slack[slack != NONE]
        least = min_by(slack_group, slack, count)
        columns["slack_ns"] = np.where(occurs(slack_group, count), least, NONE)
    for name, total in sums.items():
        columns[name] = total if divisor == 1 else np.where(total == NONE, np.nan, total / divisor)
    columns |= _distribution(trace, chosen, group, times.calls)
    columns |= _described(trace, by, keys, group, calls.op[chosen])
    columns["memory_bytes"] = max_by(group, calls.memory_bytes[chosen], count)
    columns["device"] = _devices(calls.devices, group, calls.device[chosen], count)
    columns["estimated"] = occurs(group[calls.estimated[chosen]], count)
    columns["prefetch"] = ~occurs(group[~_prefetches(trace)[chosen]], count)
    return Records(OperatorRow, count, columns)


def _described(
    trace: Trace, by: GroupBy, keys: list[str], group: Ints, op: Ints
) -> dict[str, Column]:
    """The columns that follow from the operators, given each call's group and operator."""
    count, types = len(keys), _operator_types(trace)
    _, first = number_groups(group, op)
    group, op = group[first], op[first]
    defined = np.bincount(group, minlength=count)
    if by == "type":
        nodes = trace.graph.nodes
        untimed = Counter(compress(nodes.values("node.type"), ~nodes.where("ops")))
        defined += np.array([untimed[key] for key in keys], np.int64)
    names = keys
    if by == "node":
        names, own_keys, operators = keys.copy(), trace.operator_keys, trace.operators
        opens = run_starts(group)
        for row, own in zip(group[opens].tolist(), op[opens].tolist(), strict=True):
            if keys[row] == own_keys[own]:  # A folded row has another key.
                names[row] = operators[own].name
    least, most = min_by(group, types.codes[op], count), max_by(group, types.codes[op], count)
    return {
        "key": Coded(keys, np.arange(count)),
        "name": Coded(names, np.arange(count)),
        "type": Coded([*types.values, None], np.where(least == most, most, len(types.values))),
        "defined": defined,
    }


@memoized
def _operator_types(trace: Trace) -> Coded:
    return Coded.of([operator.type or None for operator in trace.operators])


def _devices(names: list[str], group: Ints, device: Ints, count: int) -> Coded:
    """The names of each group's devices, joined."""
    _, first = number_groups(group, device)
    group, device = group[first], device[first]
    codes = np.zeros(count, np.int64)
    codes[group] = device
    several = np.bincount(group, minlength=count)[group] > 1
    held: dict[int, list[str]] = defaultdict(list)
    for row, index in zip(group[several].tolist(), device[several].tolist(), strict=True):
        held[row].append(names[index])
    codes[list(held)] = len(names) + np.arange(len(held))
    joined = (", ".join(sorted(own)) for own in held.values())
    return Coded([*(name or None for name in names), *joined, None], codes)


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


@memoized
def _prefetches(trace: Trace) -> Mask:
    return look_up(trace.events.flagged(Flag.BACKGROUND), operator_calls(trace).event, False)


def _distribution(
    trace: Trace, chosen: Ints | slice, group: Ints, call_counts: Ints
) -> dict[str, Ints | Floats]:
    """Statistics of single calls. A report's row has no percentiles, since it hides its calls."""
    calls, count = operator_calls(trace), len(call_counts)
    total = calls.total_ns[chosen]
    sizes = np.bincount(group, minlength=count)
    least = min_by(group, calls.min_ns[chosen], count)
    means = sum_by(group, total, count) / np.maximum(call_counts, 1)
    columns: dict[str, Ints | Floats] = {
        "mean_ns": np.where(call_counts > 0, means, np.nan),
        "min_ns": least,
        "max_ns": np.where(least == NONE, NONE, max_by(group, calls.max_ns[chosen], count)),
    }
    ordered = sorted_by(group, total)[1] if len(group) else np.zeros(1, np.int64)
    first = np.cumsum(sizes) - sizes
    complete = (sizes == call_counts) & (sizes > 0)
    for percent in (50, 90, 99):
        position = np.maximum(sizes - 1, 0) * percent / 100
        below, above = (
            ordered.take(first + rounded(position).astype(int), mode="clip")
            for rounded in (np.floor, np.ceil)
        )
        values = below + (above - below) * (position % 1)
        columns[f"p{percent}_ns"] = np.where(complete, values, np.nan)
    return columns
