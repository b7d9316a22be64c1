"""Finds a graph's control-flow loops, which an offload call may hold only whole."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from opclock.analysis.plan.problem import components
from opclock.model.graph import Edge, MergedGraph
from opclock.model.roles import NodeRole


def find_loops(graph: MergedGraph, edges: Sequence[Edge]) -> list[list[int]]:
    """The nodes of each outermost loop, from its entries to its exits."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    roles = [merged.node.role for merged in graph.nodes]
    readers: dict[int, list[int]] = defaultdict(list)
    sources: dict[int, list[int]] = defaultdict(list)
    for edge in edges:
        readers[edge.source].append(edge.target)
        sources[edge.target].append(edge.source)

    def spread(starts: list[int], links: Mapping[int, list[int]], stop: NodeRole) -> set[int]:
        seen, pending = set(starts), list(starts)
        while pending:
            new = set(links.get(pending.pop(), ())) - seen
            seen |= new
            pending += (node for node in new if roles[node] != stop)
        return seen

    enters = [node for node in readers if roles[node] == NodeRole.LOOP_ENTER]
    ends = [
        node for node in sources if roles[node] in (NodeRole.LOOP_EXIT, NodeRole.NEXT_ITERATION)
    ]
    inside = spread(enters, readers, NodeRole.LOOP_EXIT) | spread(
        ends, sources, NodeRole.LOOP_ENTER
    )
    links = [
        (edge.source, edge.target)
        for edge in edges
        if edge.source in inside and edge.target in inside
        if not (
            roles[edge.source] == NodeRole.LOOP_EXIT and roles[edge.target] == NodeRole.LOOP_ENTER
        )
    ]
    leaders = np.array(components(len(roles), links), np.int32)
    # What lies between two inner loops is on a cycle with the loop around them.
    tails, heads = leaders[np.array([(edge.source, edge.target) for edge in edges]).T]
    contracted = csr_array((np.ones(len(edges)), (tails, heads)), (len(roles),) * 2)
    labels = connected_components(contracted, connection="strong")[1][leaders]
    loops: dict[int, list[int]] = defaultdict(list)
    for node, label in enumerate(labels.tolist()):
        loops[label].append(node)
    return [
        loop for loop in loops.values() if any(roles[node] == NodeRole.LOOP_EXIT for node in loop)
    ]
