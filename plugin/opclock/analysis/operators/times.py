"""Adds up the times of any grouping of operator calls.

Past one pass that finds them, the work grows only with the calls that are in a group.
"""

from typing import NamedTuple

import numpy as np

from opclock.analysis.operators.calls import operator_calls
from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    latest_before,
    look_up,
    number_groups,
    occurs,
    sum_by,
)
from opclock.columns.intervals import busy_by, union_by
from opclock.memo import memoized
from opclock.model.events import KERNELS, is_constant
from opclock.model.trace import Trace


class Times(NamedTuple):
    """Totals per group, NONE where nothing was recorded. Per step, divide by ``Subset.divisor``."""

    calls: Ints
    host_ns: Ints
    host_self_ns: Ints
    device_ns: Ints
    device_busy_ns: Ints
    copy_ns: Ints
    total_ns: Ints


def group_times(trace: Trace, group: Ints, count: int, *, outermost: bool = False) -> Times:
    """``group`` has an entry for each operator call, and NONE leaves it out.

    With ``outermost``, a call nested in another of its group adds nothing to ``host_ns``.
    """
    calls, rows = operator_calls(trace), rows_where(group != NONE)
    member = group[rows].astype(np.intp, copy=False)
    has_calls = occurs(member, count)

    def added(column: Ints, counted: Mask | bool = True) -> Ints:
        if is_constant(column) and column[0] == NONE:
            return np.full(count, NONE)
        values = column[rows]
        known = rows_where((values != NONE) & counted)
        groups = member[known]
        is_known = has_calls if isinstance(known, slice) else occurs(groups, count)
        return np.where(is_known, sum_by(groups, values[known], count), NONE)

    overlap, call_busy = _overlap(trace, group, count), added(calls.device_busy_ns)
    return Times(
        calls=np.maximum(added(calls.count), 0),
        host_ns=added(calls.host_ns, not outermost or look_up(group, calls.outer[rows]) != member),
        host_self_ns=added(calls.host_self_ns),
        device_ns=added(calls.device_ns),
        device_busy_ns=np.where(call_busy == NONE, NONE, call_busy - overlap),
        copy_ns=added(calls.copy_ns),
        total_ns=np.maximum(added(calls.total_ns), 0) - overlap,
    )


def group_totals(trace: Trace, group: Ints, count: int) -> Ints:
    """Only the ``total_ns`` of ``group_times``."""
    rows = rows_where(group != NONE)
    totals = sum_by(group[rows], operator_calls(trace).total_ns[rows], count)
    return totals - _overlap(trace, group, count)


def rows_where(marked: Mask) -> Ints | slice:
    """Turn a mask into an index: a slice if all are marked, which avoids copying a column."""
    return slice(None) if marked.all() else np.flatnonzero(marked)


class _Overlapping(NamedTuple):
    """The calls with a kernel that meets another kernel of its rank, and all their kernels."""

    call: Ints
    kernel: Ints
    call_of_kernel: Ints


@memoized
def _overlapping(trace: Trace) -> _Overlapping:
    calls, events = operator_calls(trace), trace.events
    kernels = np.flatnonzero(events.of_kind(*KERNELS))
    call, rank, start = (
        calls.of_events(trace, kernels),
        trace.rank_of(kernels),
        events.start[kernels],
    )
    busy_rank, busy_start, _ = union_by(rank, start, start + events.duration[kernels])
    busy = latest_before(busy_rank, busy_start, rank, start) if len(kernels) else kernels
    overlaps = occurs(call[np.bincount(busy)[busy] > 1], len(calls))
    kept = overlaps[call]
    return _Overlapping(np.flatnonzero(overlaps), kernels[kept], call[kept])


def _overlap(trace: Trace, group: Ints, count: int) -> Ints:
    """By how much the busy times of each group's calls exceed the group's own."""
    calls, events, overlapping = operator_calls(trace), trace.events, _overlapping(trace)
    call = overlapping.call[group[overlapping.call] != NONE]
    if not len(call):
        return np.zeros(count, np.int64)
    member = group[overlapping.call_of_kernel]
    kernels, member = overlapping.kernel[member != NONE], member[member != NONE]
    # Ranks have clocks of their own, so each has its own union.
    on_rank, first = number_groups(member, trace.rank_of(kernels))
    start = events.start[kernels]
    busy = busy_by(on_rank, start, start + events.duration[kernels], len(first))
    of_calls = sum_by(group[call], calls.device_busy_ns[call], count)
    return of_calls - sum_by(member[first], busy, count)
