"""Infers, from a graph's edges, which call of an executor read the result of which other."""

from collections import defaultdict

import numpy as np

from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    latest_before,
    look_up,
    number_groups,
    occurs,
    ranges,
)
from opclock.columns.hierarchy import nearest
from opclock.model.dependencies import DependencyKind
from opclock.model.events import HOST_WORK
from opclock.model.graph import MergedGraph
from opclock.model.trace import Trace


def add_data_dependencies(trace: Trace) -> None:
    """A call reads from its source's latest call that ended before it began, in the same step."""
    events = trace.events
    calls = np.flatnonzero(events.of_kind(*HOST_WORK) & (events.op != NONE))
    reader, source = _operator_pairs(trace.graph, occurs(events.op[calls], len(trace.operators)))
    if not len(reader):
        return
    # Repeat each call once for each operator that it reads.
    target, pair = _join(events.op[calls], reader)
    wanted = source[pair]
    period, _ = number_groups(trace.rank_of(calls), events.step[calls])
    width = len(trace.operators)
    found = latest_before(
        period * width + events.op[calls],
        events.start[calls] + events.duration[calls],
        period[target] * width + wanted,
        events.start[calls[target]],
    )
    # Two calls of no length at one instant could each be taken for the other's source.
    found[events.start[calls[found]] == events.start[calls[target]]] = NONE
    trace.dependencies.add(look_up(calls, found), calls[target], DependencyKind.DATA, inferred=True)


def _join(wanted: Ints, sorted_keys: Ints) -> tuple[Ints, Ints]:
    """Every pair of positions at which the two hold the same value."""
    first = np.searchsorted(sorted_keys, wanted)
    count = np.searchsorted(sorted_keys, wanted, "right") - first
    return np.repeat(np.arange(len(wanted)), count), ranges(first, count)


def _operator_pairs(graph: MergedGraph, has_calls: Mask) -> tuple[Ints, Ints]:
    """Each reader with each of its sources, sorted."""
    node, op = graph.nodes.members("ops")
    counts = has_calls[op] & ~occurs(graph.inner_nodes()[0], len(graph.nodes))[node]
    node, op = node[counts], op[counts]
    target, source = _node_pairs(graph, occurs(node, len(graph.nodes)))
    pair, reading = _join(target, node)
    pair, read = _join(source[pair], node)
    readers, sources = op[reading[pair]], op[read]
    _, distinct = number_groups(readers, sources)
    return readers[distinct], sources[distinct]


def _edges_between_calls(graph: MergedGraph) -> tuple[Ints, Ints]:
    """Targets and sources. What a node inside a call reads or makes, that call reads or makes."""
    around = np.full(len(graph.nodes), NONE)
    inner, call = graph.inner_nodes()
    around[inner] = call
    outermost = nearest(around, around == NONE)
    target, source = (outermost[graph.edges.array(end, np.int64)] for end in ("target", "source"))
    return target[target != source], source[target != source]


def _node_pairs(graph: MergedGraph, is_timed: Mask) -> tuple[Ints, Ints]:
    """Targets and sources: the edges, and where they lead through nodes that were not timed."""
    target, source = _edges_between_calls(graph)
    is_loose = ~is_timed[target]
    behind: dict[int, list[int]] = defaultdict(list)
    for node, maker in zip(target[is_loose].tolist(), source[is_loose].tolist(), strict=True):
        behind[node].append(maker)
    leads_on = ~is_loose & occurs(target[is_loose], len(is_timed))[source]
    starts: dict[int, list[int]] = defaultdict(list)
    for node, maker in zip(target[leads_on].tolist(), source[leads_on].tolist(), strict=True):
        starts[node].append(maker)
    timed, pairs = is_timed.tolist(), list[tuple[int, int]]()
    for reader, pending in starts.items():
        seen = {reader, *pending}
        while pending:
            if timed[node := pending.pop()]:
                pairs.append((reader, node))
            else:
                pending += (further := set(behind[node]) - seen)
                seen |= further
    readers, makers = np.array(pairs, np.int64).reshape(-1, 2).T
    return np.append(target, readers), np.append(source, makers)
