"""The roofline: a row for each group of calls that has a figure, and the run's share of peak."""

from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from opclock.analysis.efficiency.counts import call_counts, has_tensors
from opclock.analysis.efficiency.limits import call_limits
from opclock.analysis.efficiency.roofs import GivenPeaks, Roof
from opclock.analysis.efficiency.sums import Bound, efficiency_of
from opclock.analysis.ledger.accounts import ledger
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, number_groups, sum_by
from opclock.memo import stored
from opclock.model.operators import HOST, OperatorKind
from opclock.model.trace import Trace

RooflineBy = Literal["shape", "node", "type", "kind", "scope"]


class RooflineRow(Struct):
    name: str
    key: str
    """Names the row in a selection."""
    kind: OperatorKind
    precision: str | None
    """With ``kind``: that of most of its time."""
    calls: float
    time_ns: float
    intensity: float | None
    flops: float | None
    bytes_accessed: float | None
    flops_per_s: float | None
    bytes_per_s: float | None
    peak_share: float | None
    bandwidth_share: float | None
    roof_share: float | None
    bound: Bound | None
    saving_ns: float | None


class Usage(Struct):
    """Of the accelerators, or of the CPU in a run without one."""

    flops: float | None = None
    """Of the calls that have a figure."""
    counted_share: float | None = None
    """The share of the operators' time that has a figure."""
    peak_share: float | None = None
    """Those FLOPs as a share of what the devices could have done in the wall time."""


def plotted_calls(trace: Trace, subset: Subset, device: str | None) -> Mask:
    """Over ``CallCounts``: the timed calls on one device, or else on the accelerators if any."""
    counts, limits = call_counts(trace), call_limits(trace)
    chosen: Mask = chosen_calls(trace, subset)[counts.call] & (counts.time_ns > 0)
    if device is None:
        chosen &= counts.on_device == trace.kernels_recorded
    else:
        chosen &= np.array([roof.device == device for roof in limits.roofs], bool)[limits.roof]
    return chosen


@stored
def roofline_rows(
    trace: Trace, by: RooflineBy, subset: Subset, device: str | None, given: GivenPeaks
) -> list[RooflineRow]:
    """Longest first."""
    calls, counts, limits = operator_calls(trace), call_counts(trace), call_limits(trace, given)
    keys, of_call = group_calls(trace, by)
    plotted = plotted_calls(trace, subset, device)
    call, time = counts.call[plotted], counts.time_ns[plotted]
    member, count, divisor = of_call[call], len(keys), subset.divisor(trace)
    group = np.full(len(calls), NONE, np.int32)
    group[call] = member
    fields = efficiency_of(trace, group, count, divisor, given)
    del fields["counted_share"]
    times, sizes = (
        (sum_by(member, values, count) if divisor == 1 else sum_by(member, values, count) / divisor)
        for values in (time, counts.repeats[plotted])
    )
    ops = _longest(member, calls.op[call], time)
    precisions = _longest(member, limits.precision[plotted], time)
    rows = []
    for index, op in ops.items():
        own = {name: column[index] for name, column in fields.items()}
        rows.append(
            RooflineRow(
                name=trace.operators[op].name if by == "node" else keys[index],
                key=keys[index],
                kind=trace.operators[op].kind,
                precision=limits.precisions[precisions[index]] or None if own["flops"] else None,
                calls=sizes[index].item(),
                time_ns=times[index].item(),
                intensity=own["flops"] / own["bytes_accessed"] if own["bytes_accessed"] else None,
                **own,
            )
        )
    return sorted(rows, key=lambda row: (-row.time_ns, row.key))


@stored
def plotted_roofs(
    trace: Trace, subset: Subset, device: str | None, given: GivenPeaks
) -> list[Roof]:
    """One for each different device, with the peaks of the precisions that it computed in."""
    limits, plotted = call_limits(trace, given), plotted_calls(trace, subset, device)
    computing = plotted & (call_counts(trace).flops > 0)
    used = {limits.precisions[index] for index in np.unique(limits.precision[computing])}
    roofs: list[Roof] = []
    for index in np.unique(limits.roof[plotted]):
        roof = limits.roofs[index]
        peaks = {name: peak for name in sorted(used) if (peak := roof.peak_for(name))}
        if "float32" in peaks and peaks["float32"] == roof.flops_per_s.get("bfloat16"):
            peaks["bfloat16"] = peaks["float32"]  # It computes float32 as that.
        if not any(replace(roof, device=seen.device, flops_per_s=peaks) == seen for seen in roofs):
            roofs.append(replace(roof, flops_per_s=peaks))
    return roofs


@stored
def usage(trace: Trace, subset: Subset, device: str | None, given: GivenPeaks) -> Usage:
    if not has_tensors(trace) or not (plotted := plotted_calls(trace, subset, device)).any():
        return Usage()
    calls, counts, limits = operator_calls(trace), call_counts(trace), call_limits(trace, given)
    chosen = chosen_calls(trace, subset, device)
    on_devices = trace.kernels_recorded and device != HOST
    if on_devices:
        chosen = chosen & (calls.device_ns != NONE)
    unknown_ns = (calls.device_busy_ns if on_devices else calls.total_ns)[chosen & counts.unknown]
    known_ns = int(counts.time_ns[plotted].sum())
    _, devices = number_groups(calls.device[chosen], calls.rank[chosen])
    wall_ns, _ = ledger(trace, subset) or (0, None)
    at_peak_ns = limits.compute_ns[plotted]
    has_peak = wall_ns and not np.isnan(at_peak_ns).all()
    return Usage(
        flops=float(counts.flops[plotted].sum()) / subset.divisor(trace),
        counted_share=known_ns / (known_ns + int(unknown_ns.sum())),
        peak_share=float(np.nansum(at_peak_ns)) / wall_ns / max(len(devices), 1)
        if has_peak
        else None,
    )


def _longest(member: Ints, values: Ints, time: Ints) -> dict[int, int]:
    """For each group, the value under which it spent most time."""
    pair, first = number_groups(member, values)
    first = first[np.argsort(sum_by(pair, time, len(first)), kind="stable")]
    return dict(zip(member[first].tolist(), values[first].tolist(), strict=True))
