"""The FLOPs and bytes of each operator call, and the time in which it did them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from opclock.analysis.operators.calls import OperatorCalls, operator_calls
from opclock.columns.arrays import NONE, Ints, Mask, look_up, number_groups, occurs, sum_by
from opclock.columns.hierarchy import nearest
from opclock.link.costs import describe_work
from opclock.memo import memoized, stored
from opclock.model.events import HOST_WORK, Kind, is_among
from opclock.model.operators import HOST
from opclock.model.trace import Trace
from opclock.model.work import MATRIX_FORMULAS, Formula, Work

Floats = NDArray[np.float64]


@dataclass
class CallCounts:
    """Columns over the calls that have a figure. Floats, since a job's sum can outgrow int64."""

    call: Ints
    """Index into ``operator_calls``, in rising order."""
    work: Ints
    """Index into ``works``: what it does once. A call in a compiled loop does that many times."""
    repeats: Ints
    flops: Floats
    bytes_accessed: Floats
    """NaN where a dtype was not recorded."""
    time_ns: Ints
    """Of its kernels, or on the host its self time, with that of nested calls that have no figure
    of their own. 0 where its kernels were not recorded."""
    on_device: Mask
    works: list[Work]

    # Columns over all calls.
    counted_under: Ints
    """The row of these columns whose time includes the call's, or NONE."""
    unknown: Mask
    """It did work for which there is no figure."""


@memoized
def has_tensors(trace: Trace) -> bool:
    """Whether the run recorded anything that FLOPs could follow from."""
    return any(found.inputs or found.flops is not None for found in trace.arguments)


@stored
def call_counts(trace: Trace) -> CallCounts:
    calls = operator_calls(trace)
    count, launched = len(calls), calls.device_ns != NONE
    works, work, repeats = _work_of_calls(trace, calls)

    def uses(*formulas: Formula) -> Mask:
        return look_up(np.array([found.formula in formulas for found in works], bool), work, False)

    kinds = np.array([operator.kind for operator in trace.operators])
    event_kind = look_up(trace.events.kind, calls.event, Kind.OPERATOR)
    # Transfers, collectives and waits are not bound by either roof.
    exempt = (calls.copy_ns != NONE) & ~launched
    exempt |= (kinds == "communication")[calls.op]
    exempt |= is_among(event_kind, (Kind.COLLECTIVE, Kind.STALL))
    exempt |= is_among(event_kind, (Kind.WAIT, Kind.INPUT)) & ~launched
    is_free = uses("none") & ~launched
    has_figure = (work != NONE) & ~uses("none") & ~exempt

    # Work counts once, on the innermost call that did it.
    is_wrapper = _encloses(calls.outer, has_figure & uses(*MATRIX_FORMULAS))
    for formula in {found.formula for found in works} - {"none", *MATRIX_FORMULAS}:
        alike = has_figure & uses(formula)
        is_wrapper |= alike & ~launched & _encloses(calls.outer, alike)
    has_figure &= ~is_wrapper
    call = np.flatnonzero(has_figure).astype(np.int32)
    row = np.full(count, NONE, np.int32)
    row[call] = np.arange(len(call))
    under = np.where(exempt, NONE, look_up(row, nearest(calls.outer, has_figure)))

    inside = np.flatnonzero(under != NONE)
    device_ns, host_ns = (
        sum_by(under[inside], np.maximum(column[inside], 0), len(call))
        for column in (calls.device_busy_ns, calls.host_self_ns)
    )
    is_placed = np.array([device != HOST for device in calls.devices], bool)[calls.device]
    launches = calls.of_events(trace, np.flatnonzero(trace.events.kind == Kind.LAUNCH))
    on_device = occurs(under[launched | is_placed | occurs(launches, count)], len(call))

    did_work = launched | ~_encloses(calls.outer, has_figure | launched | exempt)
    flops, moved = (
        np.array([getattr(found, name) for found in works], np.float64)[work[call]] * repeats[call]
        for name in ("flops", "bytes_accessed")
    )
    return CallCounts(
        call=call,
        work=work[call],
        repeats=repeats[call],
        flops=flops,
        bytes_accessed=moved,
        time_ns=np.where(on_device, device_ns, host_ns),
        on_device=on_device,
        works=works,
        counted_under=under,
        unknown=(under == NONE) & did_work & ~is_free & ~exempt,
    )


def _work_of_calls(trace: Trace, calls: OperatorCalls) -> tuple[list[Work], Ints, Ints]:
    """The distinct works, each call's index among them or NONE, and how often it did that."""
    events = trace.events
    # A call without a host side is all its kernels, and each run of it has its tensors on one.
    is_host_call = events.of_kind(*HOST_WORK) & (events.op != NONE)
    hostless = events.of_kind(Kind.KERNEL, Kind.INNER_CPU) & ~look_up(
        is_host_call, events.call, True
    )
    rows = np.flatnonzero(is_host_call | hostless)
    kernels = np.flatnonzero(events.kind == Kind.KERNEL)
    kernel_name = np.zeros(len(calls), np.int32)
    kernel_name[calls.of_events(trace, kernels)] = events.name[kernels]
    call = calls.of_events(trace, rows)
    keys = (events.op[rows], events.arguments[rows], kernel_name[call])
    variant, first = number_groups(*keys)
    described = describe_work(trace, zip(*(key[first].tolist() for key in keys), strict=True))
    index = {found: place for place, found in enumerate(dict.fromkeys(filter(None, described)))}
    of_row = np.array([index[found] if found else NONE for found in described], np.int32)[variant]
    call = call[of_row != NONE]
    work = np.full(len(calls), NONE, np.int32)
    work[call] = of_row[of_row != NONE]
    return list(index), work, np.bincount(call, minlength=len(calls))


def _encloses(outer: Ints, marked: Mask) -> Mask:
    """Mark the calls that have a marked call somewhere within them."""
    encloses = np.zeros(len(outer), np.bool_)
    rows = outer[marked]
    while len(rows := rows[rows != NONE]):
        rows = rows[~encloses[rows]]
        encloses[rows] = True
        rows = outer[rows]
    return encloses
