"""Findings about particular operators."""

import re
from collections import defaultdict

import numpy as np

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.columns.arrays import NONE, look_up
from opclock.model.events import Flag, Kind
from opclock.model.graph import CONTROL, MergedGraph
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
    crossing = {
        (it.source, it.port): it.bytes
        for it in trace.graph.edges
        if it.crosses and it.port != CONTROL and (it.source in island or it.target in island)
    }
    around = np.zeros(len(trace.operators), np.bool_)
    for index in {source for source, _ in crossing} | island:
        call = nodes[index].call
        around[nodes[index].ops + ([] if call is None else nodes[call].ops)] = True
    copies = run.rows(events.of_kind(Kind.H2D, Kind.D2H) & look_up(around, events.op, False))
    saving = run.busy(np.concatenate([rows, copies]), exposed=True)
    if saving < _LEAST_SHARE * run.wall_ns:
        return None
    key, count = run.largest(rows), len(np.unique(events.op[rows]))
    sizes = [size for size in crossing.values() if size]
    moved = f". One pass copies {format_size(sum(sizes))} to and from them" if sizes else ""
    return run.finding(
        "cpu_island",
        "CPU operators sit between device operators",
        f"{count:,} of them, the largest {key}, run for {format_time(run.busy(rows))}{moved}. "
        f"With their copies they hold up the device for {run.of_wall(saving)}.",
        "Move them to the device, or move what lies beyond them to the CPU. Plan weighs both.",
        saving,
        Link("graph", key),
    )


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
    names = np.unique(events.name[work])
    named = (
        names[[bool(_LAYOUT.search(trace.strings[it])) for it in names.tolist()]]
        if len(names)
        else names
    )
    of_operator = [
        bool(_LAYOUT.search(it.name) or _LAYOUT.search(it.type)) for it in trace.operators
    ]
    is_layout = look_up(np.array(of_operator, np.bool_), events.op[work], False)
    rows = work[is_layout | np.isin(events.name[work], named)]
    saving = run.busy(rows)
    if saving < _LEAST_SHARE * run.wall_ns:
        return None
    key = run.largest(rows)
    return run.finding(
        "layout_transposes",
        "Time goes to converting between tensor layouts",
        f"{len(rows):,} layout conversions take {run.of_wall(saving)}, most of it under {key}.",
        "Keep the model in the layout that its kernels want, such as channels-last.",
        saving,
        Link("operators", key),
    )


def blocking_sync(run: Evidence) -> Finding | None:
    """A wait in mid-step drains the device's queue, and the device then waits for the host."""
    trace, events = run.trace, run.trace.events
    waits = run.rows((events.kind == Kind.WAIT) & ~events.flagged(Flag.OFFLOAD))
    kernels = run.rows(events.of_kind(Kind.KERNEL, Kind.COLLECTIVE) & (events.cause != NONE))
    ranks, stalling, lost = run.subset.ranks(trace), [waits[:0]], 0
    for rank in ranks:
        own, later = (rows[trace.rank_of(rows) == rank] for rows in (waits, kernels))
        if not len(later):
            continue
        later = later[np.argsort(events.start[later], kind="stable")]
        computing, end = run.computing(rank), events.end[own]
        following = np.append(later, NONE)[np.searchsorted(events.start[later], end)]
        stalls = (following != NONE) & (events.step[following] == events.step[own])
        stalls &= events.start[events.cause[following]] >= end
        stalls &= 2 * computing.covered(events.start[own], end) > events.duration[own]
        own, end, following = own[stalls], end[stalls], following[stalls]
        # Several waits before one kernel stall it once.
        _, first = np.unique(following, return_index=True)
        resumed = events.start[following[first]]
        lost += int((resumed - end[first] - computing.covered(end[first], resumed)).sum())
        stalling.append(own)
    rows, saving = np.concatenate(stalling), lost // len(ranks)
    if saving < _LEAST_SHARE * run.wall_ns:
        return None
    key = run.largest(rows)
    return run.finding(
        "blocking_sync",
        "The host waits for the device in mid-step",
        f"{len(rows):,} synchronisations{f', the longest in {key},' if key else ''} let the "
        f"device's queue run empty. It then stands idle for {run.of_wall(saving)}.",
        "Do not read device values (.item(), .numpy(), printing) until the step is over.",
        saving,
        Link("timeline", key),
    )
