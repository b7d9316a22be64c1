"""A run at a glance."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import Ledger, ledger
from opclock.analysis.memory.pools import peak_notes
from opclock.analysis.offload.executions import find_offloads
from opclock.analysis.steps.generation import Generation, generation
from opclock.columns.arrays import NONE, Mask
from opclock.columns.intervals import busy_by
from opclock.model.diagnostics import Diagnostic, Diagnostics
from opclock.model.events import COPIES, KERNELS, Kind
from opclock.model.trace import SourceFile, Trace
from opclock.query.filters import Filter

ACTIVITY_TITLES = {
    "device_compute_ns": "Device compute",
    "communication_ns": "Communication",
    "h2d_ns": "Copies to device",
    "d2h_ns": "Copies to host",
    "other_copy_ns": "Other copies",
    "host_ops_ns": "Host operators",
    "launch_ns": "Launching",
    "input_ns": "Input",
    "waiting_ns": "Waiting",
    "idle_ns": "Idle",
}


class Kernels(Struct):
    count: int
    sum_ns: int
    busy_ns: int


class CopyTotals(Struct):
    count: int
    sum_ns: int
    bytes: int | None


class Copies(Struct):
    h2d: CopyTotals
    d2h: CopyTotals
    d2d: CopyTotals
    other: CopyTotals


class GraphTotals(Struct):
    nodes: int
    host_nodes: int
    device_nodes: int
    matched_share: float


class Summary(Struct):
    sources: list[SourceFile]
    steps: int
    wall_ns: int | None
    kernels: Kernels | None
    copies: Copies
    graph: GraphTotals | None
    ledger: Ledger | None
    peak_memory_bytes: dict[str, int]
    peak_memory_notes: dict[str, str]
    """By device, what its peak leaves out or takes in."""
    generation: Generation | None
    diagnostics: list[Diagnostic]


def summary(trace: Trace, query: Filter) -> Summary:
    """Always totals: with ``per_step`` it covers the steps alone, to be divided by ``steps``."""
    subset = query.subset
    subset.check(trace)
    chosen = subset.events(trace)
    wall, entries = ledger(trace, subset) or (None, None)
    return Summary(
        sources=trace.sources,
        steps=subset.step_count(trace),
        wall_ns=wall,
        kernels=_kernels(trace, chosen),
        copies=Copies(*(_copies(trace, chosen, kind) for kind in COPIES)),
        graph=_graph(trace),
        ledger=entries,
        peak_memory_bytes=trace.peak_memory,
        peak_memory_notes=peak_notes(trace),
        generation=generation(trace, subset),
        diagnostics=diagnostics(trace),
    )


def diagnostics(trace: Trace) -> list[Diagnostic]:
    found = Diagnostics(trace.diagnostics)
    for kind in (Kind.H2D, Kind.D2H, Kind.D2D):
        unknown = trace.events.value[trace.events.kind == kind] == NONE
        found.add(
            "copy_bytes_missing",
            "Some copies were recorded without their size, so the totals that include them "
            "are unknown. 'opclock transfers --by tensor' shows the sizes of the others.",
            0 if unknown.all() else int(unknown.sum()),
        )
    offloads = find_offloads(trace)
    found.add(
        "executions_inferred",
        "Offload calls ran executions that were not profiled. Their estimated time is taken out of "
        "the calls' self time, but the device operators, kernels and ledger hold only the profiled "
        "ones. Profile every execution to see them all.",
        int(offloads.unprofiled.sum()),
    )
    unprofiled = offloads.unprofiled == 0
    unprofiled[offloads.executions.call] = False
    found.add(
        "offload_not_profiled",
        "Offload calls have no device profile, so their host time includes the device's. "
        "Put the device's profile beside this one to split them.",
        int((unprofiled & (trace.events.kind[offloads.event] == Kind.WAIT)).sum()),
    )
    return list(found)


def _kernels(trace: Trace, chosen: Mask) -> Kernels | None:
    if not trace.kernels_recorded:
        return None
    rows = np.flatnonzero(chosen & trace.events.of_kind(*KERNELS))
    start, duration = trace.events.start[rows], trace.events.duration[rows]
    busy = busy_by(trace.rank_of(rows), start, start + duration, trace.ranks[-1] + 1)
    return Kernels(len(rows), int(duration.sum()), int(busy.sum()))


def _copies(trace: Trace, chosen: Mask, kind: Kind) -> CopyTotals:
    rows = np.flatnonzero(chosen & (trace.events.kind == kind))
    sizes = trace.events.value[rows]
    size = None if (sizes == NONE).any() else int(sizes.sum())
    return CopyTotals(len(rows), int(trace.events.duration[rows].sum()), size)


def _graph(trace: Trace) -> GraphTotals | None:
    graph = trace.graph
    if graph.matched_share is None:
        return None
    on_device = graph.nodes.array("on_device", np.bool_)[graph.nodes.where("ops")]
    host_nodes, device_nodes = int((~on_device).sum()), int(on_device.sum())
    return GraphTotals(len(graph.nodes), host_nodes, device_nodes, graph.matched_share)


QUERIES = {"summary": summary}
