"""How close operators come to their device's peaks, and which devices those are."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

import numpy as np
from msgspec import Struct

from opclock.analysis.efficiency.counts import call_counts, has_tensors
from opclock.analysis.efficiency.roofline import (
    RooflineBy,
    RooflineRow,
    Usage,
    plotted_roofs,
    roofline_rows,
    usage,
)
from opclock.analysis.efficiency.roofs import NOT_GIVEN, Roof, roof_of
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.subset import WHOLE_RUN
from opclock.model.errors import QueryError
from opclock.model.events import Flag
from opclock.model.trace import Trace
from opclock.model.units import format_flops, format_rate
from opclock.query.efficiency_columns import EFFICIENCY_COLUMNS, PeaksFilter
from opclock.query.filters import Filter
from opclock.query.table import Column, TableAnswer
from opclock.query.view import View, each_choice

_SHOWN = ("flops_per_s", "bytes_per_s", "roof_share", "bound", "saving_ns")
COLUMNS = [
    Column("name", "Name", "text", "The operators that this row stands for."),
    Column("precision", "Precision", "text", "What it computes in, which decides its peak."),
    Column("calls", "Calls", "count", "Those that have a figure."),
    Column("time_ns", "Time", "ns", "How long their kernels ran, or on a CPU they themselves."),
    Column("intensity", "FLOPs/byte", "count", "Its FLOPs for each byte of its least traffic."),
    *(column for column in EFFICIENCY_COLUMNS if column.field in _SHOWN),
]
_NO_FIGURES = (
    "No operator has both a FLOP count and a time. Record input shapes, as opclock.Writer does; "
    "with torch.profiler, pass record_shapes=True. On a GPU, its kernels must be recorded too."
)


class RooflineQuery(PeaksFilter, frozen=True, kw_only=True):
    by: RooflineBy | None = None
    """None: by shape, or by node where some calls show no shapes."""
    device: str | None = None
    """None: the accelerators, or the CPU in a run without one."""


class Roofline(TableAnswer[RooflineRow], kw_only=True):
    by: RooflineBy
    roofs: list[Roof]
    usage: Usage


class Hardware(Struct):
    models: dict[str, int]
    """How many devices of each model ran."""
    usage: Usage


def roofline(trace: Trace, query: RooflineQuery) -> Roofline:
    subset, given = query.subset, query.peaks
    subset.check(trace)
    if query.by not in (None, *get_args(RooflineBy)):
        raise QueryError(f"cannot group by {query.by!r}: choose {', '.join(get_args(RooflineBy))}")
    devices = operator_calls(trace).devices
    if query.device is not None and query.device not in devices:
        listed = ", ".join(sorted(filter(None, devices)))
        raise QueryError(f"no operator ran on {query.device!r}: the run has {listed}")
    total = usage(trace, subset, query.device, given)
    if total.flops is None:
        by = query.by or "shape"
        return Roofline(rows=[], columns=COLUMNS, notes=[_NO_FIGURES], by=by, roofs=[], usage=total)
    by = query.by or ("shape" if _has_shapes(trace) else "node")
    rows = roofline_rows(trace, by, subset, query.device, given)
    roofs = plotted_roofs(trace, subset, query.device, given)
    notes = [_totals(total), *map(_describe, roofs), *_beyond_the_roof(rows)]
    return Roofline(rows=rows, columns=COLUMNS, notes=notes, by=by, roofs=roofs, usage=total)


def hardware(trace: Trace, query: Filter) -> Hardware:
    """What the header shows."""
    query.subset.check(trace)
    ran = dict.fromkeys((lane.device, lane.rank) for lane in trace.lanes)
    models = Counter(
        model
        for device, rank in ran
        if query.rank in (None, rank) and (model := roof_of(trace, device, rank).model)
    )
    has_peaks = models and has_tensors(trace)
    return Hardware(models, usage(trace, query.subset, None, NOT_GIVEN) if has_peaks else Usage())


def _has_shapes(trace: Trace) -> bool:
    calls = operator_calls(trace)
    counted = call_counts(trace).call
    of_operator = np.array([bool(operator.shape) for operator in trace.operators], bool)
    return bool(((calls.shape[counted] != 0) | of_operator[calls.op[counted]]).all())


def _totals(total: Usage) -> str:
    of_peak = ""
    if total.peak_share is not None:
        share = f"{total.peak_share:.1%}" if total.peak_share >= 0.0005 else "under 0.1%"
        of_peak = f", which over the wall time is {share} of peak FLOP/s"
    return (
        f"Of the operators' time, without transfers and collectives, {total.counted_share:.0%} "
        f"has a figure. It did {format_flops(total.flops or 0)}{of_peak}."
    )


def _describe(roof: Roof) -> str:
    peaks = [f"{format_flops(peak, 'FLOP/s')} in {name}" for name, peak in roof.flops_per_s.items()]
    peaks += [format_rate(roof.bytes_per_s)] if roof.bytes_per_s else []
    name = roof.model or roof.device
    known = f"{name}: {', '.join(peaks)}, from {' and '.join(roof.sources)}. " if peaks else ""
    if roof.flops_per_s and roof.bytes_per_s:
        return known.strip()
    return (
        f"{known}The roof of {name} is not fully known. To see what bounds each row, give its "
        "peak FLOP/s and its bandwidth (--peak-flops, --peak-bandwidth)."
    )


def _beyond_the_roof(rows: list[RooflineRow]) -> Iterator[str]:
    if cached := sum((row.bandwidth_share or 0) > 1 for row in rows):
        yield (
            f"{cached:,} of the rows beat the memory's bandwidth. Their data came from a cache, or "
            "an input was a stretched view of fewer bytes."
        )
    if faster := sum((row.peak_share or 0) > 1 for row in rows):
        yield (
            f"{faster:,} of the rows beat the peak FLOP/s. Either that peak is too low, or the "
            "kernel needs fewer products than the formula, as Winograd's convolution does."
        )


def _applies(trace: Trace) -> bool:
    """An offloaded program may come without shapes, although the host's operators have theirs."""
    if not has_tensors(trace):
        return False
    offloads = trace.events.flagged(Flag.OFFLOAD).any()
    return not offloads or usage(trace, WHOLE_RUN, None, NOT_GIVEN).flops is not None


QUERIES = {"roofline": roofline, "hardware": hardware}
VIEWS = {"roofline": View(_applies, each_choice("roofline", by=(None, *get_args(RooflineBy))))}
