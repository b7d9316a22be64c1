"""Splits each offload call into copies, device execution, CPU work and a remainder."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.engines import Engine, engine_use, executing_time
from opclock.analysis.offload.executions import Offloads, Spans, find_offloads
from opclock.analysis.subset import WHOLE_RUN, Subset
from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up
from opclock.columns.intervals import busy_by
from opclock.memo import memoized
from opclock.model.events import Kind
from opclock.model.operators import HOST, NO_OPERATOR
from opclock.model.trace import Trace


class CallParts(Struct):
    """The call's host time, each instant in one part. They add up to ``host_ns``."""

    h2d_ns: int
    device_ns: int
    inner_cpu_ns: int
    d2h_ns: int
    remainder_ns: int


class CallRow(Struct):
    """Totals over all calls of one host node. None means not recorded."""

    name: str
    type: str
    key: str
    calls: int
    host_ns: int
    executions: int | None
    execution_ns: int | None
    """The mean span of one execution."""
    inner_cpu_ns: int | None
    h2d_ns: int | None
    d2h_ns: int | None
    remainder_ns: int | None
    h2d_outside_ns: int | None
    """The part of ``h2d_ns`` that lies outside the call, and is not subtracted from it."""
    d2h_outside_ns: int | None
    executions_profiled: int
    fed_batch: int | None
    compiled_batch: int | None
    blocking: bool
    """False where the call only enqueues the program."""
    overlapped: bool
    """Its executions add up to more than the call, so they must have run side by side."""
    estimated: bool
    """Some executions were inferred, not profiled."""
    parts: CallParts | None
    engines: list[Engine]
    remainder_name: str = ""
    explanation: str = ""
    h2d_busy_ns: int | None = None
    """For each call, how long at least one of its copies ran. ``h2d_ns`` is their sum."""
    d2h_busy_ns: int | None = None
    h2d_outside_busy_ns: int | None = None
    d2h_outside_busy_ns: int | None = None


@memoized
def call_rows(trace: Trace, subset: Subset = WHOLE_RUN) -> list[CallRow]:
    offloads, events = find_offloads(trace), trace.events
    calls = offloads.event
    chosen = subset.selects(trace, events.step[calls], trace.rank_of(calls))
    if not chosen.any():
        return []
    splitter = _Splitter(trace, offloads)
    rows = [
        splitter.row(op, chosen & (events.op[calls] == op))
        for op in np.unique(events.op[calls[chosen]]).tolist()
    ]
    return sorted(rows, key=lambda row: -row.host_ns)


class _Splitter:
    """Holds each quantity per call, so that a row is a sum over some of the calls."""

    def __init__(self, trace: Trace, offloads: Offloads) -> None:
        self._trace, self._offloads = trace, offloads
        events, calls = trace.events, offloads.event
        self._start = events.start[calls]
        self._end = self._start + events.duration[calls]
        self._cpu = self._work(Kind.INNER_CPU)
        self._h2d, self._d2h = (self._copies(kind) for kind in (Kind.H2D, Kind.D2H))
        layers = (self._cpu, offloads.executions, self._h2d, self._d2h)
        covered = [self._inside(*layers[: count + 1]) for count in range(len(layers))]
        self._shares = np.diff(covered, axis=0, prepend=0)

    def _spans(self, call: Ints, rows: Ints) -> Spans:
        start = self._trace.events.start[rows]
        return Spans(call, start, start + self._trace.events.duration[rows])

    def _work(self, kind: Kind) -> Spans:
        wanted = self._trace.events.kind[self._offloads.work] == kind
        return self._spans(self._offloads.work_call[wanted], self._offloads.work[wanted])

    def _copies(self, kind: Kind) -> Spans:
        """The copies of one direction, each with the call that it belongs to.

        A copy that is no operator's own feeds the next call, or fetches from the previous one.
        """
        trace, events, calls = self._trace, self._trace.events, self._offloads.event
        rows = np.setdiff1d(np.flatnonzero(events.kind == kind), self._offloads.work)
        ownerless = np.array([operator.type == NO_OPERATOR for operator in trace.operators])[
            events.op[rows]
        ]
        on_host = np.array([lane.device == HOST for lane in trace.lanes])[events.lane[rows]]
        rows = rows[ownerless | on_host]
        call_time, copy_time = (
            (-self._end, -events.start[rows])
            if kind == Kind.H2D
            else (self._start, events.start[rows])
        )
        call = latest_before(trace.rank_of(calls), call_time, trace.rank_of(rows), copy_time)
        kept = (call != NONE) & (look_up(events.step[calls], call) == events.step[rows])
        return _joined(self._work(kind), self._spans(call[kept], rows[kept]))

    def _inside(self, *spans: Spans) -> Ints:
        """For each call, how much of it the spans cover."""
        call, start, end = _joined(*spans)
        first, last = self._start[call], self._end[call]
        return busy_by(
            call, np.clip(start, first, last), np.clip(end, first, last), len(self._start)
        )

    def row(self, op: int, chosen: Mask) -> CallRow:
        trace, offloads = self._trace, self._offloads
        host = int((self._end - self._start)[chosen].sum())
        blocking = bool((trace.events.kind[offloads.event[chosen]] != Kind.LAUNCH).any())
        executions = _of_calls(offloads.executions, chosen)
        profiled, spans = len(executions.call), int((executions.end - executions.start).sum())
        inferred, inferred_ns = (
            int(column[chosen].sum()) for column in (offloads.unprofiled, offloads.unprofiled_ns)
        )
        cpu, device, h2d, d2h = self._shares[:, chosen].sum(axis=1).tolist()
        device += inferred_ns if blocking else 0
        remainder = host - cpu - device - h2d - d2h
        fits = not blocking or (spans + inferred_ns <= host and remainder >= 0)
        parts = CallParts(h2d, device, cpu, d2h, remainder) if profiled and fits else None
        inner = _of_calls(self._cpu, chosen)
        batching = offloads.batching.get(op)
        h2d_ns, h2d_outside = self._copy_totals(self._h2d, chosen)
        d2h_ns, d2h_outside = self._copy_totals(self._d2h, chosen)
        h2d_busy, h2d_outside_busy = self._copy_busy(self._h2d, chosen)
        d2h_busy, d2h_outside_busy = self._copy_busy(self._d2h, chosen)
        return CallRow(
            name=trace.operators[op].name,
            type=trace.operators[op].type,
            key=trace.operator_keys[op],
            calls=int(chosen.sum()),
            host_ns=host,
            executions=profiled + inferred or None,
            execution_ns=round(spans / profiled) if profiled else None,
            inner_cpu_ns=int(busy_by(*inner, len(chosen)).sum()) if len(inner.call) else None,
            h2d_ns=h2d_ns,
            d2h_ns=d2h_ns,
            remainder_ns=parts.remainder_ns if parts else None,
            h2d_outside_ns=h2d_outside,
            d2h_outside_ns=d2h_outside,
            executions_profiled=profiled,
            fed_batch=batching.fed if batching else None,
            compiled_batch=batching.compiled if batching else None,
            blocking=blocking,
            overlapped=not fits and profiled + inferred > chosen.sum().item(),
            estimated=inferred > 0,
            parts=parts,
            engines=self._engines(chosen),
            h2d_busy_ns=h2d_busy,
            d2h_busy_ns=d2h_busy,
            h2d_outside_busy_ns=h2d_outside_busy,
            d2h_outside_busy_ns=d2h_outside_busy,
        )

    def _copy_busy(self, copies: Spans, chosen: Mask) -> tuple[int | None, int | None]:
        """How long at least one copy ran: in all, and outside the calls.

        Copies to several devices run side by side.
        """
        copies = _of_calls(copies, chosen)
        if not len(copies.call):
            return None, None
        busy = int(busy_by(*copies, len(chosen)).sum())
        return busy, busy - int(self._inside(copies).sum())

    def _copy_totals(self, copies: Spans, chosen: Mask) -> tuple[int | None, int | None]:
        call, start, end = _of_calls(copies, chosen)
        if not len(call):
            return None, None
        inside = np.minimum(end, self._end[call]) - np.maximum(start, self._start[call])
        total = int((end - start).sum())
        return total, total - int(np.maximum(inside, 0).sum())

    def _engines(self, chosen: Mask) -> list[Engine]:
        trace, offloads = self._trace, self._offloads
        _, start, end = _of_calls(offloads.executions, chosen)
        lanes = offloads.execution_lane[chosen[offloads.executions.call]]
        work = offloads.work[chosen[offloads.work_call]]
        return engine_use(trace, work, executing_time(trace, lanes, start, end))


def _joined(*spans: Spans) -> Spans:
    return Spans(*map(np.concatenate, zip(*spans, strict=True)))


def _of_calls(spans: Spans, chosen: Mask) -> Spans:
    return Spans(*(column[chosen[spans.call]] for column in spans))
