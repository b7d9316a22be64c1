"""Finds TensorFlow's control-flow loops, which an offload call may hold only whole."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from opclock.analysis.plan.problem import components
from opclock.model.graph import Edge, MergedGraph

NEXT_ITERATIONS = ("NextIteration", "RefNextIteration")
_ENTERS, _EXITS = ("Enter", "RefEnter"), ("Exit", "RefExit")


def find_loops(graph: MergedGraph, edges: Sequence[Edge]) -> list[list[int]]:
    """The nodes of each outermost loop, from its ``Enter`` nodes to its ``Exit`` nodes."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    types = [it.node.type for it in graph.nodes]
    readers: dict[int, list[int]] = defaultdict(list)
    sources: dict[int, list[int]] = defaultdict(list)
    for edge in edges:
        readers[edge.source].append(edge.target)
        sources[edge.target].append(edge.source)

    def spread(starts: list[int], links: Mapping[int, list[int]], stops: Sequence[str]) -> set[int]:
        seen, pending = set(starts), list(starts)
        while pending:
            new = set(links.get(pending.pop(), ())) - seen
            seen |= new
            pending += (node for node in new if types[node] not in stops)
        return seen

    enters = [node for node in readers if types[node] in _ENTERS]
    ends = [node for node in sources if types[node] in (*_EXITS, *NEXT_ITERATIONS)]
    inside = spread(enters, readers, _EXITS) | spread(ends, sources, _ENTERS)
    links = [
        (edge.source, edge.target)
        for edge in edges
        if edge.source in inside and edge.target in inside
        if not (types[edge.source] in _EXITS and types[edge.target] in _ENTERS)
    ]
    leaders = np.array(components(len(types), links), np.int32)
    # What lies between two inner loops is on a cycle with the loop around them.
    tails, heads = leaders[np.array([(edge.source, edge.target) for edge in edges]).T]
    contracted = csr_array((np.ones(len(edges)), (tails, heads)), (len(types),) * 2)
    labels = connected_components(contracted, connection="strong")[1][leaders]
    loops: dict[int, list[int]] = defaultdict(list)
    for node, label in enumerate(labels.tolist()):
        loops[label].append(node)
    return [it for it in loops.values() if any(types[node] in _EXITS for node in it)]
