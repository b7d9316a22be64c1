"""Adds the counts and limits of calls up into rows."""

from typing import Any, Literal, get_args

import numpy as np

from opclock.analysis.efficiency.counts import Floats, call_counts, has_tensors
from opclock.analysis.efficiency.limits import call_limits
from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks
from opclock.analysis.operators.calls import operator_calls
from opclock.columns.arrays import NONE, Ints, Mask, occurs
from opclock.memo import memoized
from opclock.model.operators import NO_OPERATOR
from opclock.model.trace import Trace

Bound = Literal["compute", "memory", "latency"]

LATENCY_NS = 2_000
"""About the shortest kernel. Work that would take less at its roof cannot reach the roof."""
SHORT_CALL_NS = 20_000
"""Latency does not explain a call that takes longer."""


def efficiency_of(
    trace: Trace, group: Ints, count: int, divisor: int = 1, given: GivenPeaks = NOT_GIVEN
) -> dict[str, list[Any]]:
    """The efficiency fields of each group of ``operator_calls``, in which NONE leaves a call out.

    Empty for a run without shapes.
    """
    if not has_tensors(trace):
        return {}
    calls, counts, limits = operator_calls(trace), call_counts(trace), call_limits(trace, given)
    member = group[counts.call]
    chosen = np.flatnonzero(member != NONE)
    member, time_ns, repeats = member[chosen], counts.time_ns[chosen], counts.repeats[chosen]
    flops, moved = counts.flops[chosen], counts.bytes_accessed[chosen]
    is_on_device = counts.on_device[chosen]
    compute_ns, memory_ns = limits.compute_ns[chosen], limits.memory_ns[chosen]

    def added(values: Floats | Ints, marked: Mask | None = None) -> Floats:
        """NaN for a group that has none of the rows."""
        rows = slice(None) if marked is None else np.flatnonzero(marked)
        groups = member[rows]
        return np.where(occurs(groups, count), np.bincount(groups, values[rows], count), np.nan)

    # Beside an accelerator's work, a row's few calls on the CPU would only blur its rates.
    timed = time_ns > 0
    timed &= is_on_device | ~occurs(member[timed & is_on_device], count)[member]

    def per_time(values: Floats) -> Floats:
        known = timed & ~np.isnan(values)
        return added(values, known) / added(time_ns, known)

    roof_ns = np.maximum(compute_ns, memory_ns)
    roofed = timed & ~np.isnan(roof_ns)
    bound = np.where(compute_ns >= memory_ns, 0, 1)
    bound[(time_ns < SHORT_CALL_NS * repeats) & (roof_ns < LATENCY_NS * repeats)] = 2
    by_bound = np.bincount((bound * count + member)[roofed], time_ns[roofed], 3 * count)
    by_bound = by_bound.reshape(3, count)
    ways = np.array([*get_args(Bound), None])

    unknown = np.flatnonzero(counts.unknown & (group != NONE))
    # Totals are of operators. Kernels without one lower only the share that has a figure.
    of_operators = unknown[_is_operator(trace)[calls.op[unknown]]]
    is_whole = np.where(occurs(group[of_operators], count), np.nan, 1)
    launched = calls.device_busy_ns[unknown] != NONE
    on_device = occurs(member[timed & is_on_device], count)
    on_device |= occurs(group[unknown[launched]], count)
    unknown_ns = np.where(
        on_device,
        np.bincount(group[unknown], np.maximum(calls.device_busy_ns[unknown], 0), count),
        np.bincount(group[unknown], calls.total_ns[unknown], count),
    )
    known = timed & (is_on_device == on_device[member])
    known_ns = np.bincount(member[known], time_ns[known], count)
    all_ns = known_ns + unknown_ns
    return {
        "flops": _amounts(added(flops) * is_whole, divisor),
        "bytes_accessed": _amounts(added(moved) * is_whole, divisor),
        "flops_per_s": _listed(per_time(flops) * 1e9),
        "bytes_per_s": _listed(per_time(moved) * 1e9),
        "peak_share": _listed(per_time(compute_ns)),
        "bandwidth_share": _listed(per_time(memory_ns)),
        "roof_share": _listed(per_time(roof_ns)),
        "bound": ways[np.where(by_bound.any(axis=0), by_bound.argmax(axis=0), NONE)].tolist(),
        "saving_ns": _amounts(added(np.maximum(time_ns - roof_ns, 0), roofed), divisor),
        "counted_share": _listed(known_ns / np.where(all_ns > 0, all_ns, np.nan)),
    }


@memoized
def _is_operator(trace: Trace) -> Mask:
    return np.array([operator.type != NO_OPERATOR for operator in trace.operators], bool)


def times_beside_roof(trace: Trace, chosen: Mask) -> tuple[Ints, Ints, Ints]:
    """The chosen calls that have a roof, their measured time, and their time at the roof."""
    if not has_tensors(trace) or not trace.devices:
        nothing = np.zeros(0, np.int64)
        return nothing, nothing, nothing
    counts, roof_ns = call_counts(trace), call_limits(trace).roof_ns
    rows = chosen[counts.call] & (counts.time_ns > 0) & ~np.isnan(roof_ns)
    return counts.call[rows], counts.time_ns[rows], np.rint(roof_ns[rows]).astype(np.int64)


def _listed(values: Floats) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


def _amounts(values: Floats, divisor: int) -> list[float | None]:
    """Whole numbers, unless per step."""
    return [
        None if value is None else round(value) if divisor == 1 else value / divisor
        for value in _listed(values)
    ]
