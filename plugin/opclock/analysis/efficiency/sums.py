"""Adds the counts and limits of calls up into rows."""

from typing import Any, Literal, get_args

import numpy as np

from opclock.analysis.efficiency.counts import Floats, call_counts, has_tensors
from opclock.analysis.efficiency.limits import call_limits
from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks
from opclock.analysis.operators.calls import operator_calls
from opclock.columns.arrays import NONE, Ints, Mask, occurs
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
    chosen = member != NONE

    def added(values: Floats | Ints, rows: Mask) -> Floats:
        """NaN for a group that has none of the rows."""
        sums = np.bincount(member[rows], values[rows], count)
        return np.where(occurs(member[rows], count), sums, np.nan)

    # Beside an accelerator's work, a row's few calls on the CPU would only blur its rates.
    timed = chosen & (counts.time_ns > 0)
    timed &= counts.on_device | ~occurs(member[timed & counts.on_device], count)[member]

    def per_time(values: Floats) -> Floats:
        known = timed & ~np.isnan(values)
        return added(values, known) / added(counts.time_ns, known)

    roof_ns = limits.roof_ns
    roofed = timed & ~np.isnan(roof_ns)
    bound = np.where(limits.compute_ns >= limits.memory_ns, 0, 1)
    is_short = counts.time_ns < SHORT_CALL_NS * counts.repeats
    bound[is_short & (roof_ns < LATENCY_NS * counts.repeats)] = 2
    by_bound = np.nan_to_num([added(counts.time_ns, roofed & (bound == way)) for way in range(3)])
    ways = np.array([*get_args(Bound), None])

    unknown = np.flatnonzero(counts.unknown & (group != NONE))
    # Totals are of operators. Kernels without one lower only the share that has a figure.
    is_operator = np.array([operator.type != NO_OPERATOR for operator in trace.operators], bool)
    is_whole = np.where(occurs(group[unknown[is_operator[calls.op[unknown]]]], count), np.nan, 1)
    launched = calls.device_busy_ns[unknown] != NONE
    on_device = occurs(member[timed & counts.on_device], count)
    on_device |= occurs(group[unknown[launched]], count)
    unknown_ns = np.where(
        on_device,
        np.bincount(group[unknown], np.maximum(calls.device_busy_ns[unknown], 0), count),
        np.bincount(group[unknown], calls.total_ns[unknown], count),
    )
    known_ns = np.nan_to_num(added(counts.time_ns, timed & (counts.on_device == on_device[member])))
    all_ns = known_ns + unknown_ns
    return {
        "flops": _amounts(added(counts.flops, chosen) * is_whole, divisor),
        "bytes_accessed": _amounts(added(counts.bytes_accessed, chosen) * is_whole, divisor),
        "flops_per_s": _listed(per_time(counts.flops) * 1e9),
        "bytes_per_s": _listed(per_time(counts.bytes_accessed) * 1e9),
        "peak_share": _listed(per_time(limits.compute_ns)),
        "bandwidth_share": _listed(per_time(limits.memory_ns)),
        "roof_share": _listed(per_time(roof_ns)),
        "bound": ways[np.where(by_bound.any(axis=0), by_bound.argmax(axis=0), NONE)].tolist(),
        "saving_ns": _amounts(added(np.maximum(counts.time_ns - roof_ns, 0), roofed), divisor),
        "counted_share": _listed(known_ns / np.where(all_ns > 0, all_ns, np.nan)),
    }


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
