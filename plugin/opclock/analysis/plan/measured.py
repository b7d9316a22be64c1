"""What a run measured of each node of its graph, as the mean of one step."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from opclock.analysis.graph.flow import node_of_operators
from opclock.analysis.offload.breakdown import CallRow, call_rows
from opclock.analysis.offload.program_copies import ProgramCopies, program_copies
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.operators.times import group_times
from opclock.analysis.subset import Subset
from opclock.analysis.transfers.link_fit import link_fits
from opclock.columns.arrays import NONE, Floats, Ints, Mask, look_up, sum_by
from opclock.columns.hierarchy import nearest
from opclock.columns.intervals import union
from opclock.memo import memoized
from opclock.model.events import COPIES, HOST_WORK, LAUNCHED_WORK, Flag, Kind
from opclock.model.trace import Trace


@dataclass
class MeasuredCall:
    inner: list[int]
    runs: float
    blocking: bool
    overhead_ns: float | None
    """Per step, what is neither execution nor a recorded copy. None if that is not known."""
    copies_recorded: bool


@dataclass
class Measured:
    """The measurements of one mean step, indexed by the graph's nodes."""

    time_ns: list[float]
    """Its time on the side where it ran. On a GPU, the longer of its kernels and its launch."""
    launch_ns: list[float]
    """For a device's node, its time on the host."""
    kernel_ns: list[float]
    """For a device's node, its time without the launch."""
    on_device: list[bool]
    runs: list[float]
    sharing: list[float]
    """Below 1 where it ran beside other operators on the host, and so took less of the step."""
    calls: dict[int, MeasuredCall]
    """The offload calls. One whose inner nodes have no times holds the device's time itself."""
    own_copies: dict[int, tuple[float, float]]
    """A node's share of the copies that its compiled program makes: part of its time, and bytes."""


@dataclass(frozen=True)
class MeasuredLink:
    latency_ns: float | None
    bytes_per_second: float | None
    mean_bytes: float
    mean_ns: float


@dataclass(frozen=True, eq=False)
class OtherRun:
    """All that a plan takes from a second run."""

    times: dict[tuple[str, bool], float]
    """Each node's time, keyed by its name and whether it ran on the device."""
    device_types: frozenset[str]
    call_ns: float | None
    link: dict[str, MeasuredLink]


def steady_steps(trace: Trace, step: int | None = None, rank: int | None = None) -> Subset:
    """One rank's steps, without warm-up."""
    subset = Subset(step, trace.ranks[0] if rank is None else rank, per_step=True, warm_up=False)
    subset.check(trace)
    return subset


@memoized
def measure(trace: Trace, subset: Subset) -> Measured:
    nodes, steps = trace.graph.nodes, subset.divisor(trace)
    node = _node_of_calls(trace, subset)
    times = group_times(trace, node, len(nodes))
    host, busy = np.maximum(times.host_self_ns, 0), np.maximum(times.device_busy_ns, 0)
    on_device = np.array([merged.on_device for merged in nodes], np.bool_)
    printed = (times.host_self_ns == NONE) & (times.device_busy_ns == NONE)
    time = np.where(printed, times.total_ns - np.maximum(times.copy_ns, 0), np.maximum(host, busy))
    kernels = np.where(printed, time, busy) if trace.kernels_recorded else time
    own = np.where(node == node_of_operators(trace)[operator_calls(trace).op], node, NONE)
    counted = own != NONE
    runs = sum_by(own[counted], operator_calls(trace).count[counted], len(nodes))
    measured = Measured(
        (time / steps).tolist(),
        (host * on_device / steps).tolist(),
        (kernels / steps).tolist(),
        on_device.tolist(),
        (runs / steps).tolist(),
        _sharing(trace, node).tolist(),
        {},
        {},
    )
    inner: dict[int, list[int]] = defaultdict(list)
    for index, merged in enumerate(nodes):
        if merged.call is not None:
            inner[merged.call].append(index)
    rows = {row.key: row for row in call_rows(trace, subset)}
    copies = program_copies(trace, subset)
    for index, merged in enumerate(nodes):
        row, members = rows.get(merged.key), inner.get(index, [])
        # A program that was compiled for the CPU is no offload call.
        if any(on_device[member] for member in members) or (row and (row.blocking or row.engines)):
            _add_call(measured, index, members, row, steps)
            if row and merged.key in copies:
                _share_copies(measured, [index, *members], row, copies[merged.key], steps)
    return measured


def _node_of_calls(trace: Trace, subset: Subset) -> Ints:
    """The graph node that each call counts under, or NONE outside the subset.

    An operator with no edges counts under the node that it ran inside, such as a ``While``.
    """
    calls, graph = operator_calls(trace), trace.graph
    node = node_of_operators(trace)[calls.op]
    wired = np.zeros(len(graph.nodes), np.bool_)
    wired[[end for edge in graph.edges for end in (edge.source, edge.target)]] = True
    wired |= np.array([merged.call is not None for merged in graph.nodes], np.bool_)
    around = nearest(calls.outer, wired[node])
    node = np.where(around == NONE, node, node[around])
    return np.where(chosen_calls(trace, subset), node, NONE)


def _sharing(trace: Trace, node: Ints) -> Floats:
    """The share of each node's host time that is left after allowing for parallel operators.

    Each instant is divided among the operators that run in it on the host.
    """
    calls, events, count = operator_calls(trace), trace.events, len(trace.graph.nodes)
    chosen = (node != NONE) & (calls.outer == NONE)
    chosen &= look_up(events.kind, calls.event, Kind.STEP) == Kind.OPERATOR
    rows, node = calls.event[chosen], node[chosen]
    ends = np.concatenate([events.start[rows], events.start[rows] + events.duration[rows]])
    order = np.argsort(ends, kind="stable")
    active = np.cumsum(np.where(order < len(rows), 1, -1))
    elapsed = np.zeros(len(ends))
    elapsed[order[1:]] = np.cumsum(np.diff(ends[order]) / np.maximum(active[:-1], 1))
    shared = np.bincount(node, elapsed[len(rows) :] - elapsed[: len(rows)], count)
    whole = np.bincount(node, events.duration[rows], count)
    ratio: Floats = np.where(whole > 0, shared / np.maximum(whole, 1), 1.0)
    return ratio


def _add_call(
    measured: Measured, call: int, inner: list[int], row: CallRow | None, steps: int
) -> None:
    """Stretch or shrink the inner nodes to the executions, whose engines overlap and pause."""
    inner_ns = sum(measured.time_ns[node] for node in inner)
    executing, overhead = inner_ns, None
    copies = (row.h2d_ns or 0) + (row.d2h_ns or 0) if row else 0
    if row and not row.blocking:
        # Replicas run side by side, each on a device of its own.
        replicas = len({engine.device for engine in row.engines}) or 1
        executing = (row.executions or 0) * (row.execution_ns or 0) / steps / replicas
    elif row and row.parts:
        executing = (row.parts.device_ns + row.parts.inner_cpu_ns) / steps
        overhead = row.parts.remainder_ns / steps
    elif row:
        outside = (row.h2d_outside_ns or 0) + (row.d2h_outside_ns or 0)
        executing = max(row.host_ns - copies + outside, 0) / steps
    runs = measured.runs[call] or 1
    for node in inner:
        measured.time_ns[node] *= executing / inner_ns if inner_ns else 0
        measured.kernel_ns[node] = measured.time_ns[node]
        measured.runs[node] = runs if measured.runs[node] else 0
        measured.on_device[node], measured.launch_ns[node] = True, 0
    measured.time_ns[call] = 0 if inner_ns else executing
    measured.on_device[call] = True
    measured.calls[call] = MeasuredCall(inner, runs, not row or row.blocking, overhead, copies > 0)


def _share_copies(
    measured: Measured, nodes: list[int], row: CallRow, copies: ProgramCopies, steps: int
) -> None:
    """Divide a program's own copies among its nodes, and take them out of the kernel times.

    The nodes were stretched over these copies, which no speed-up applies to.
    """
    executing = row.executions_profiled * (row.execution_ns or 0)
    whole = sum(measured.time_ns[node] for node in nodes)
    if not executing or not whole:
        return
    share = min(copies.exposed_ns / executing, 1)
    for node in nodes:
        time = measured.time_ns[node]
        measured.own_copies[node] = time * share, copies.bytes / steps * time / whole
        measured.kernel_ns[node] *= 1 - share


@memoized
def copied_bytes(trace: Trace, subset: Subset) -> float:
    """Per step, the recorded copies between host and device whose size is known."""
    events = trace.events
    copies = events.of_kind(Kind.H2D, Kind.D2H) & subset.events(trace) & (events.value > 0)
    return float(events.value[copies].sum()) / subset.divisor(trace)


def step_and_outside(trace: Trace, subset: Subset, planned: Mask) -> tuple[float, float] | None:
    """The mean step, and how much of it none of these nodes ran in. None without timestamps."""
    steps = subset.steps(trace)
    spans = [step.period for step in steps] or [
        (window.start, window.end) for window in trace.windows if window.rank == subset.rank
    ]
    if not trace.windows or not spans:
        return None
    events, calls = trace.events, operator_calls(trace)
    rows = np.flatnonzero(events.of_kind(*HOST_WORK, *LAUNCHED_WORK) & subset.events(trace))
    call = calls.of_events(trace, rows)
    counted = look_up(planned[node_of_operators(trace)[calls.op]], call, False)
    rows = rows[counted | events.of_kind(Kind.H2D, Kind.D2H)[rows]]
    busy = union(events.start[rows], events.start[rows] + events.duration[rows])
    start, end = union(*np.array(spans, np.int64).T)
    whole = int((end - start).sum()) + sum(step.unrecorded_ns for step in steps)
    count = subset.divisor(trace)
    return whole / count, (whole - int(busy.covered(start, end).sum())) / count


@memoized
def measured_links(trace: Trace, subset: Subset) -> dict[str, MeasuredLink]:
    events = trace.events
    usable = (events.value > 0) & (events.duration > 0) & ~events.flagged(Flag.ESTIMATED_DURATION)
    usable &= subset.events(trace)
    fits = {fit.direction: fit for fit in link_fits(trace)}
    return {
        direction: MeasuredLink(
            fit.latency_ns,
            fit.bytes_per_second,
            float(events.value[rows].mean()),
            float(events.duration[rows].mean()),
        )
        for direction, kind in zip(("h2d", "d2h"), COPIES, strict=False)
        if (fit := fits.get(direction)) and (rows := usable & (events.kind == kind)).any()
    }


@memoized
def other_run(trace: Trace) -> OtherRun:
    subset = steady_steps(trace)
    measured = measure(trace, subset)
    times: dict[tuple[str, bool], float] = defaultdict(float)
    for index, merged in enumerate(trace.graph.nodes):
        if measured.runs[index] and index not in measured.calls:
            time = measured.time_ns[index] * measured.sharing[index]
            times[merged.node.name, measured.on_device[index]] += time
    types = frozenset(
        merged.node.type for merged in trace.graph.nodes if merged.on_device and merged.ops
    )
    costs = [
        call.overhead_ns / call.runs
        for call in measured.calls.values()
        if call.overhead_ns is not None and call.copies_recorded
    ]
    return OtherRun(
        dict(times), types, fmean(costs) if costs else None, measured_links(trace, subset)
    )
