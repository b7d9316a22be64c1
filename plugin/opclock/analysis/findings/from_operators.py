"""Findings about particular operators."""

import re
from collections import defaultdict

import numpy as np

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.columns.arrays import Mask, look_up
from opclock.model.events import Kind
from opclock.model.graph import CONTROL, MergedGraph
from opclock.model.launches import named
from opclock.model.trace import Trace
from opclock.model.units import format_size, format_time

_LEAST_SHARE = 0.03
_LAYOUT = re.compile(
    r"LayoutOptimizer|nchwToNhwc|nhwcToNchw|ShuffleInTensor3|SwapDimension1And2|_MklToTf"
    r"|^Reorder(Input|Output)$|batched_transpose",
    re.IGNORECASE,
)


def cpu_island(run: Evidence) -> Finding | None:
    trace, events = run.trace, run.trace.events
    nodes = trace.graph.nodes
    island = _between_devices(trace.graph)
    in_island = np.zeros(len(trace.operators), np.bool_)
    in_island[[op for index in island for op in nodes[index].ops]] = True
    rows = run.rows(
        events.of_kind(Kind.OPERATOR, Kind.INNER_CPU) & look_up(in_island, events.op, False)
    )
    if not len(rows):
        return None
    border = [
        edge
        for edge in trace.graph.edges
        if edge.crosses
        and edge.port != CONTROL
        and (edge.source in island or edge.target in island)
    ]
    crossing = {(edge.source, edge.port): edge.bytes for edge in border}
    # A copy counts under the node that made the tensor, or under the one that takes it.
    producers, consumers = ({edge.source for edge in border}, {edge.target for edge in border})
    is_copy = (events.kind == Kind.D2H) & _under(trace, producers | island)
    is_copy |= (events.kind == Kind.H2D) & _under(trace, consumers | island)
    copies = run.rows(is_copy)
    saving = run.busy(np.concatenate([rows, copies]), exposed=True)
    if saving < _LEAST_SHARE * run.wall_ns:
        return None
    key, count = run.largest(rows), len(np.unique(events.op[rows]))
    sizes = [size for size in crossing.values() if size]
    moved = f". One pass copies {format_size(sum(sizes))} to and from them" if sizes else ""
    running = f"{count:,} of them, the largest {key}, run" if count > 1 else f"{key} runs"
    caveat = "" if trace.kernels_recorded else " A copy's time may include waiting for kernels."
    return run.finding(
        "cpu_island",
        "CPU operators sit between device operators",
        f"{running} for {format_time(run.busy(rows))}{moved}. "
        f"With the copies, that holds up the device for {run.of_wall(saving)}.{caveat}",
        "Move them to the device, or move what lies beyond them to the CPU. Plan weighs both.",
        saving,
        Link("graph", key),
        run.without(np.append(rows, copies), "if they and their copies took no time"),
    )


def _under(trace: Trace, indexes: set[int]) -> Mask:
    """Mark the events of these graph nodes, and of the calls that the nodes run inside."""
    nodes, chosen = trace.graph.nodes, np.zeros(len(trace.operators), np.bool_)
    for index in indexes:
        call = nodes[index].call
        chosen[nodes[index].ops + ([] if call is None else nodes[call].ops)] = True
    return look_up(chosen, trace.events.op, False)


def _between_devices(graph: MergedGraph) -> set[int]:
    """The host nodes that device nodes feed and that feed device nodes, through host nodes."""
    reached = []
    for forward in (True, False):
        neighbours = defaultdict(list)
        for edge in graph.edges:
            if edge.port != CONTROL:
                origin, goal = (edge.source, edge.target)[:: 1 if forward else -1]
                neighbours[origin].append(goal)
        waiting = [index for index, node in enumerate(graph.nodes) if node.on_device and node.ops]
        seen = set(waiting)
        while waiting:
            fresh = set(neighbours[waiting.pop()]) - seen
            seen |= fresh
            waiting += fresh
        reached.append(seen)
    return {index for index in reached[0] & reached[1] if not graph.nodes[index].on_device}


def layout_transposes(run: Evidence) -> Finding | None:
    trace, events = run.trace, run.trace.events
    work = run.rows(events.of_kind(Kind.KERNEL, Kind.OPERATOR))
    of_operator = [
        bool(_LAYOUT.search(op.name) or _LAYOUT.search(op.type)) for op in trace.operators
    ]
    is_layout = look_up(np.array(of_operator, np.bool_), events.op[work], False)
    rows = work[is_layout | named(trace, work, _LAYOUT)]
    saving = run.busy(rows)
    if saving < _LEAST_SHARE * run.wall_ns:
        return None
    key = run.largest(rows)
    return run.finding(
        "layout_transposes",
        "Time goes to converting between tensor layouts",
        f"{len(rows):,} layout conversions take {run.of_wall(saving)}, the largest part under "
        f"{key}.",
        "Keep the model in the layout that its kernels want, such as channels-last.",
        saving,
        Link("operators", key),
        run.without(rows, "without the conversions"),
    )
