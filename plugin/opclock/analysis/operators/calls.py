"""One row per call of an operator: what every table is added up from."""

from dataclasses import dataclass, fields, replace

import numpy as np

from opclock.analysis.ledger.blocked import blocked_stretches
from opclock.analysis.offload.executions import find_offloads
from opclock.columns.arrays import NONE, Ints, Mask, look_up, places_of, sum_by
from opclock.columns.hierarchy import nearest_above
from opclock.columns.intervals import busy_by, union
from opclock.memo import memoized, stored
from opclock.model.events import COPIES, HOST_WORK, KERNELS, Events, Flag, Kind, is_constant
from opclock.model.operators import HOST
from opclock.model.recording import Interner
from opclock.model.trace import Trace

_CALLS_AT_ONCE = 1 << 16


@dataclass
class OperatorCalls:
    """The operator calls, as parallel columns. A time is NONE where it was not recorded."""

    event: Ints
    """The event that stands for the call, in rising order. NONE for a row of a report."""
    op: Ints
    step: Ints
    rank: Ints
    device: Ints
    """Index into ``devices``: where its kernels ran, or else where it was placed."""
    shape: Ints
    """Index into ``strings``."""
    count: Ints
    """1, except for a row of a report."""
    outer: Ints
    """The call that it is nested in, or NONE."""
    host_ns: Ints
    host_self_ns: Ints
    device_ns: Ints
    device_busy_ns: Ints
    copy_ns: Ints
    total_ns: Ints
    min_ns: Ints
    max_ns: Ints
    memory_bytes: Ints
    estimated: Mask
    devices: list[str]
    strings: list[str]

    def __len__(self) -> int:
        return len(self.op)

    def of_events(self, trace: Trace, rows: Ints) -> Ints:
        """The call that each of these events counts under, or NONE."""
        call = trace.events.call[rows]
        timed = self.event[: len(self) - len(trace.reported)]
        if len(rows) > len(trace.events) // 16:
            is_head = np.zeros(len(trace.events), np.bool_)
            is_head[timed] = True
            return look_up(places_of(is_head), call)
        return np.where(call == NONE, NONE, np.searchsorted(timed, call))


@memoized
def operator_calls(trace: Trace) -> OperatorCalls:
    calls = _stored_calls(trace)
    return calls if calls.strings else replace(calls, strings=trace.strings)


@stored
def _stored_calls(trace: Trace) -> OperatorCalls:
    """Without ``strings`` where they are the trace's, which the cache holds already."""
    devices: Interner[str] = Interner()
    calls = _timed_calls(trace, devices)
    if trace.reported:
        reported = _reported_calls(trace, devices)
        for field in fields(calls):
            if isinstance(column := getattr(calls, field.name), np.ndarray):
                setattr(calls, field.name, np.concatenate([column, getattr(reported, field.name)]))
        calls.strings = reported.strings
    calls.devices = list(devices)
    return calls


def _timed_calls(trace: Trace, devices: Interner[str]) -> OperatorCalls:
    events = trace.events
    is_head = events.call == np.arange(len(events), dtype=np.int32)
    heads, place = events.call[is_head], places_of(is_head)
    count = len(heads)

    def call_of(rows: Ints) -> Ints:
        return place[events.call[rows]]

    def added(rows: Ints, column: Ints = events.duration) -> Ints:
        call = call_of(rows)
        return _where_any(call, sum_by(call, column[rows], count))

    on_host = events.of_kind(*HOST_WORK)
    is_host_call = on_host & (events.op != NONE)
    # Launches that no host operator encloses, and CPU work in a compiled program, are host time.
    host_side = (on_host & ~look_up(is_host_call, events.call, True)) | is_host_call
    host = added(np.flatnonzero(host_side | (events.kind == Kind.INNER_CPU)))
    outer = nearest_above(events.parent, is_host_call)
    not_self = _not_self(trace, heads, place, outer, is_host_call)
    # A blocking call also waited for the executions that were not profiled.
    offloads = find_offloads(trace)
    guessed_calls = (offloads.unprofiled > 0) & (events.kind[offloads.event] == Kind.WAIT)
    not_self[call_of(offloads.event[guessed_calls])] += offloads.unprofiled_ns[guessed_calls]
    host_self = np.maximum(np.subtract(host, not_self, out=not_self), 0, out=not_self)
    host_self[host == NONE] = NONE

    kernels = np.flatnonzero(events.of_kind(*KERNELS))
    kernel_call, start = call_of(kernels), events.start[kernels]
    busy = _where_any(
        kernel_call, busy_by(kernel_call, start, start + events.duration[kernels], count)
    )
    copies = added(np.flatnonzero(events.of_kind(*COPIES)))
    # Where all time is the host's, the total is that column itself, and takes no memory.
    total = host_self if host_self.min(initial=0) >= 0 else np.maximum(host_self, 0)
    for column in (busy, copies):
        total = total if is_constant(column) else total + np.maximum(column, 0)

    lane_device = np.array([devices[lane.device] for lane in trace.lanes], np.int32)
    placed = np.array(
        [devices[operator.device] if operator.device else NONE for operator in trace.operators],
        np.int32,
    )
    device = placed[events.op[heads]]
    device = np.where(device == NONE, lane_device[events.lane[heads]], device)
    device[events.kind[heads] == Kind.INNER_CPU] = devices[HOST]
    device[kernel_call] = lane_device[events.lane[kernels]]

    # An allocation may be noted on a host call and again on its kernel; the host's note is whole.
    on_call, on_kernels = (
        added(np.flatnonzero(noted & (events.value != NONE)), events.value)
        for noted in (is_host_call, events.kind == Kind.KERNEL)
    )
    memory = on_call if is_constant(on_kernels) else np.where(on_call == NONE, on_kernels, on_call)

    estimated = np.zeros(count, np.bool_)
    guessed = events.flagged(Flag.ESTIMATED_DURATION) & (events.call != NONE)
    estimated[call_of(np.flatnonzero(guessed))] = True
    estimated[call_of(offloads.event[guessed_calls])] = True
    outer = np.where(is_host_call[heads], outer[heads], NONE)
    return OperatorCalls(
        event=heads,
        op=events.op[heads],
        step=events.step[heads],
        rank=trace.rank_of(heads),
        device=device,
        shape=events.shape[heads],
        count=np.broadcast_to(np.int64(1), count),
        outer=look_up(place, outer),
        host_ns=host,
        host_self_ns=host_self,
        device_ns=added(kernels),
        device_busy_ns=busy,
        copy_ns=copies,
        total_ns=total,
        min_ns=total,
        max_ns=total,
        memory_bytes=memory,
        estimated=estimated,
        devices=[],
        strings=[],
    )


def _where_any(call: Ints, values: Ints) -> Ints:
    """Keep the values of the listed calls; the others have none."""
    if not len(call):
        return np.broadcast_to(np.int64(NONE), len(values))
    has_none = np.ones(len(values), np.bool_)
    has_none[call] = False
    values[has_none] = NONE
    return values


def _not_self(trace: Trace, heads: Ints, place: Ints, outer: Ints, is_host_call: Mask) -> Ints:
    """How much of each call went to nested operators, or to waiting for a device."""
    events = trace.events
    waits = events.kind == Kind.WAIT
    copies = events.of_kind(*COPIES)
    nested = np.flatnonzero((is_host_call | waits | copies) & (outer != NONE))

    # A call that blocks spends its executions waiting, and so does a launch while its copy runs.
    caused = np.flatnonzero(events.cause != NONE)
    cause = events.cause[caused]
    # A copy that belongs to an execution may lie outside its span, but still inside the call.
    of_execution = copies[caused] & (events.kind[cause] == Kind.EXECUTION)
    cause = np.where(of_execution & (events.cause[cause] != NONE), events.cause[cause], cause)
    blocks = (waits[cause] | copies[caused]) & (events.call[cause] != NONE)
    blocks &= events.kind[cause] != Kind.EXECUTION

    rows = np.concatenate([nested, caused[blocks]], dtype=np.int32)
    owner = place[np.concatenate([outer[nested], events.call[cause[blocks]]])]
    within = np.concatenate([outer[nested], cause[blocks]])
    blocked = blocked_stretches(trace)
    blocked_call = look_up(place, events.call[blocked.event])
    not_self = np.zeros(len(heads), np.int64)
    # Process the calls in batches, which bounds the memory of sorting.
    size = max(_CALLS_AT_ONCE, len(heads) // 16)
    for first in range(0, len(heads) if len(rows) + len(blocked_call) else 0, size):
        own = np.flatnonzero((owner >= first) & (owner < first + size))
        share = not_self[first : first + size]
        start, end = _clipped(events, rows[own], within[own])
        held = (blocked_call >= first) & (blocked_call < first + size)
        share += busy_by(
            np.append(owner[own], blocked_call[held]) - first,
            np.append(start, blocked.start[held]),
            np.append(end, blocked.end[held]),
            len(share),
        )

    receives = np.flatnonzero(waits[heads] & ~events.flagged(Flag.OFFLOAD)[heads])
    if len(receives):
        working = events.of_kind(*KERNELS, *COPIES)
        for rank in trace.ranks:
            on_rank = working & (trace.rank_of() == rank)
            device_busy = union(events.start[on_rank], events.end[on_rank])
            calls = receives[trace.rank_of(heads[receives]) == rank]
            waited = device_busy.covered(events.start[heads[calls]], events.end[heads[calls]])
            not_self[calls] = np.maximum(not_self[calls], waited)
    return not_self


def _clipped(events: Events, rows: Ints, within: Ints) -> tuple[Ints, Ints]:
    first, start = events.start[within], events.start[rows]
    last, end = first + events.duration[within], start + events.duration[rows]
    return np.clip(start, first, last, out=start), np.clip(end, first, last, out=end)


def _reported_calls(trace: Trace, devices: Interner[str]) -> OperatorCalls:
    rows = trace.reported
    strings = Interner({text: index for index, text in enumerate(trace.strings)})
    step_index = {step.number: index for index, step in enumerate(trace.steps)}

    def column(field: str) -> Ints:
        values = (getattr(row, field) for row in rows)
        return np.array([NONE if value is None else value for value in values], np.int64)

    host, device, copy, printed = map(column, ("host_ns", "device_ns", "copy_ns", "total_ns"))
    added = np.maximum(host, 0) + np.maximum(device, 0) + np.maximum(copy, 0)
    total, count = np.where(printed == NONE, added, printed), column("calls")
    least, most = (
        np.where((bound == NONE) & (count == 1), total, bound)
        for bound in map(column, ("min_ns", "max_ns"))
    )
    none = np.full(len(rows), NONE)
    return OperatorCalls(
        event=none,
        op=column("op"),
        step=np.array([step_index.get(row.step or 0, NONE) for row in rows]),
        rank=np.zeros(len(rows), np.int32),
        device=np.array([devices[trace.operators[row.op].device] for row in rows]),
        shape=np.array([strings[row.shape] for row in rows]),
        count=count,
        outer=none,
        host_ns=host,
        host_self_ns=host,
        device_ns=device,
        device_busy_ns=device,
        copy_ns=copy,
        total_ns=total,
        min_ns=least,
        max_ns=most,
        memory_bytes=column("memory_bytes"),
        estimated=np.array([row.estimated for row in rows]),
        devices=[],
        strings=list(strings),
    )
