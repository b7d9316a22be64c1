"""The least time in which each call's device could have done its work."""

from dataclasses import dataclass

import numpy as np

from opclock.analysis.efficiency import kernel_names
from opclock.analysis.efficiency.counts import CallCounts, Floats, call_counts
from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks, Roof, precision_of, roof_of
from opclock.analysis.operators.calls import operator_calls
from opclock.columns.arrays import NONE, Ints, Mask, look_up, max_by, number_groups
from opclock.memo import memoized
from opclock.model.events import Kind
from opclock.model.launches import named
from opclock.model.recording import Interner
from opclock.model.trace import Trace
from opclock.model.work import MATRIX_FORMULAS


@dataclass
class CallLimits:
    """Columns parallel to ``CallCounts``. A time is NaN where a peak or a size is not known."""

    compute_ns: Floats
    """At the peak FLOP/s."""
    memory_ns: Floats
    """At the memory's bandwidth."""
    roof: Ints
    """Index into ``roofs``."""
    precision: Ints
    """Index into ``precisions``."""
    roofs: list[Roof]
    precisions: list[str]

    @property
    def roof_ns(self) -> Floats:
        return np.maximum(self.compute_ns, self.memory_ns)


def time_at_roof(trace: Trace, given: GivenPeaks = NOT_GIVEN) -> Floats:
    """For each of ``operator_calls``, its time at its roof, or NaN. An estimate.

    It stands for the time of all the calls that ``CallCounts.counted_under`` puts under that call.
    """
    times = np.full(len(operator_calls(trace)), np.nan)
    times[call_counts(trace).call] = call_limits(trace, given).roof_ns
    return times


@memoized
def call_limits(trace: Trace, given: GivenPeaks = NOT_GIVEN) -> CallLimits:
    calls, counts = operator_calls(trace), call_counts(trace)
    # A call runs where its kernels do, and those may belong to a call within it.
    device = calls.device[counts.call]
    launched = np.flatnonzero((calls.device_ns != NONE) & (counts.counted_under != NONE))
    device[counts.counted_under[launched]] = calls.device[launched]
    rank = calls.rank[counts.call]
    roof, first = number_groups(device, rank)
    roofs = [roof_of(trace, calls.devices[device[row]], int(rank[row]), given) for row in first]

    names: Interner[str] = Interner()
    of_work = np.array([names[precision_of(work.dtype)] for work in counts.works], np.int32)
    precision = of_work[counts.work]
    if "float32" in names:
        has_tf32 = np.array(["tf32" in found.flops_per_s for found in roofs], bool)[roof]
        may_be_tf32 = has_tf32 & (precision == names["float32"]) & is_matrix_work(counts)
        precision[may_be_tf32 & ~_is_plain_float32(trace)] = names["tf32"]
    peaks = np.array([[found.peak_for(name) for name in names] for found in roofs], np.float64)
    bandwidths = np.array([found.bytes_per_s for found in roofs], np.float64)
    peak = peaks.reshape(len(roofs), len(names))[roof, precision]
    return CallLimits(
        # Moving data takes no arithmetic, whatever the peak of its dtype.
        compute_ns=np.where(
            (counts.flops == 0) & _has_peaks(roofs)[roof], 0, counts.flops / peak * 1e9
        ),
        memory_ns=counts.bytes_accessed / bandwidths[roof] * 1e9,
        roof=roof,
        precision=precision,
        roofs=roofs,
        precisions=list(names),
    )


def is_matrix_work(counts: CallCounts) -> Mask:
    return np.array([work.formula in MATRIX_FORMULAS for work in counts.works], bool)[counts.work]


@memoized
def main_kernels(trace: Trace) -> Ints:
    """Parallel to ``CallCounts``: the event of each call's longest kernel, or NONE."""
    events, counts = trace.events, call_counts(trace)
    kernels = np.flatnonzero(events.kind == Kind.KERNEL)
    row = look_up(counts.counted_under, operator_calls(trace).of_events(trace, kernels))
    kernels, row = kernels[row != NONE], row[row != NONE]
    duration = events.duration[kernels]
    longest = duration == max_by(row, duration, len(counts.call))[row]
    main = np.full(len(counts.call), NONE, np.int32)
    main[row[longest]] = kernels[longest]
    return main


def _is_plain_float32(trace: Trace) -> Mask:
    """Where the kernel's name does not say, the higher roof applies, which no call can exceed."""
    kernels = main_kernels(trace)
    plain = named(trace, kernels, kernel_names.FLOAT32)
    plain |= named(trace, kernels, kernel_names.WITHOUT_MATRIX_UNITS)
    plain &= (kernels != NONE) & ~named(trace, kernels, kernel_names.TF32)
    return plain


def _has_peaks(roofs: list[Roof]) -> Mask:
    return np.array([bool(roof.flops_per_s) for roof in roofs], bool)
