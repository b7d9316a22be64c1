"""Which nodes of the graph are worth drawing, and how tensors flow between those."""

from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np

from opclock.analysis.operators.table import operator_times
from opclock.analysis.subset import WHOLE_RUN
from opclock.columns.arrays import NONE, Ints, Mask, sum_by
from opclock.memo import memoized
from opclock.model.graph import CONTROL, Edge
from opclock.model.roles import CONTROL_FLOW, ENDS, NodeRole
from opclock.model.trace import Trace

Detail = Literal["main", "timed", "all"]

_PLUMBING = ENDS | CONTROL_FLOW | {
    NodeRole.TRANSFER, NodeRole.CONSTANT, NodeRole.VARIABLE, NodeRole.IDENTITY, NodeRole.ALIAS,
    NodeRole.BARRIER,
}  # fmt: skip
_SMALL = 0.005
"""A node is small below this share: of the run for plumbing, of its scope for the rest."""
_MOST_FOLDED = 0.15
"""Small nodes are not folded if they add up to more than this share of their scope, because they
are then what the scope consists of."""
_CROWDED = 5
_MOST_ORIGINS = 16
"""A folded node hands on no more edges than this, which keeps the work linear."""
_MOST_ENDS = 12


class Flow(NamedTuple):
    """The drawn nodes, and as columns the edges between them, which lead through folded nodes."""

    shown: Mask
    source: Ints
    target: Ints
    tensor: Ints
    """Equal for edges that carry the same tensor. NONE for a control edge."""
    bytes: Ints
    crosses: Mask


class _Carried(NamedTuple):
    edge: Edge
    """The edge on which the tensor crosses between host and device, or else its first edge."""
    crosses: bool


@memoized
def node_of_operators(trace: Trace) -> Ints:
    nodes = [0] * len(trace.operators)
    for index, node in enumerate(trace.graph.nodes):
        for op in node.ops:
            nodes[op] = index
    return np.array(nodes, np.int64)


@memoized
def whole_run_times(trace: Trace) -> Ints:
    """Each node's time over the whole run.

    These times decide what is drawn, so the picture stays put when a step is chosen.
    """
    totals = operator_times(trace, WHOLE_RUN).total_ns
    return sum_by(node_of_operators(trace), totals, len(trace.graph.nodes))


@memoized
def flow_order(trace: Trace) -> list[int]:
    """The nodes in topological order: each after its inputs, and close to its readers."""
    incoming = _incoming(trace)
    is_read = {edge.source for edges in incoming for edge in edges}
    seen, order = [False] * len(incoming), []
    for last in sorted(range(len(incoming)), key=is_read.__contains__):
        stack = [] if seen[last] else [(last, iter(incoming[last]))]
        seen[last] = True
        while stack:
            node, edges = stack[-1]
            for edge in edges:
                if not seen[edge.source]:
                    seen[edge.source] = True
                    stack.append((edge.source, iter(incoming[edge.source])))
                    break
            else:
                order.append(node)
                stack.pop()
    return order


@memoized
def graph_flow(trace: Trace, detail: Detail, pinned: int | None = None) -> Flow:
    """Choose the nodes to draw at a level of detail, and find the edges between them.

    ``pinned`` is a node to draw whatever the level of detail.
    """
    nodes = trace.graph.nodes
    if detail == "all":
        links = [(e.source, e.target, _Carried(e, e.crosses)) for e in trace.graph.edges]
        return _columns([True] * len(nodes), links)
    shown = _main_nodes(trace) if detail == "main" else [bool(node.ops) for node in nodes]
    for node in nodes:
        if node.call is not None:
            shown[node.call] = True
    if pinned is not None:
        shown[pinned] = True
    ends = {
        index
        for index, merged in enumerate(nodes)
        if not shown[index] and merged.call is None and merged.node.role in ENDS
        if not any(tensor.dtype in ("resource", "variant") for tensor in merged.node.outputs)
    }
    for index in ends:
        shown[index] = True
    links = _links(trace, shown)
    # The graph's own inputs and outputs are drawn where they tell something.
    telling = {end for *pair, carried in links if carried.crosses for end in pair}
    if len(feeding := ends & {source for source, _, _ in links}) <= _MOST_ENDS:
        telling |= feeding
    for index in ends - telling:
        shown[index] = False
    return _columns(shown, [link for link in links if shown[link[0]] and shown[link[1]]])


@memoized
def _incoming(trace: Trace) -> list[list[Edge]]:
    """The data edges into each node, without those that close a loop."""
    nodes = trace.graph.nodes
    incoming: list[list[Edge]] = [[] for _ in nodes]
    for edge in trace.graph.edges:
        if edge.port != CONTROL and nodes[edge.source].node.role != NodeRole.NEXT_ITERATION:
            incoming[edge.target].append(edge)
    return incoming


def _main_nodes(trace: Trace) -> list[bool]:
    nodes, times = trace.graph.nodes, whole_run_times(trace).tolist()
    least = _SMALL * sum(times)
    shown = [
        bool(merged.ops) and (merged.node.role not in _PLUMBING or time > least)
        for merged, time in zip(nodes, times, strict=True)
    ]
    at_border = _at_border(trace, shown)
    loose: dict[tuple[str, ...], list[int]] = defaultdict(list)
    own_time: dict[tuple[str, ...], int] = defaultdict(int)
    for index, node in enumerate(nodes):
        own_time[node.path[:-1]] += times[index]
        if shown[index] and index not in at_border:
            loose[node.path[:-1]].append(index)
    scope_time: dict[tuple[str, ...], int] = defaultdict(int)
    for scope, time in own_time.items():
        for depth in range(len(scope) + 1):
            scope_time[scope[:depth]] += time
    for scope, members in loose.items():
        for share in (_SMALL, _SMALL / 4, _SMALL / 16) if len(members) > _CROWDED else ():
            small = [index for index in members if times[index] < share * scope_time[scope]]
            if sum(times[index] for index in small) <= _MOST_FOLDED * scope_time[scope]:
                for index in small:
                    shown[index] = False
                break
    return shown


def _at_border(trace: Trace, shown: list[bool]) -> set[int]:
    """The nodes next to a copy between host and device, which matter however small they are."""
    if not any(edge.crosses for edge in trace.graph.edges):
        return set()
    return {end for *pair, carried in _links(trace, shown) if carried.crosses for end in pair}


def _links(trace: Trace, shown: list[bool]) -> list[tuple[int, int, _Carried]]:
    incoming = _incoming(trace)
    origins: dict[int, list[tuple[int, _Carried]]] = {}
    links = []
    for node in flow_order(trace):
        arriving = []
        for edge in incoming[node]:
            if shown[edge.source]:
                arriving.append((edge.source, _Carried(edge, edge.crosses)))
            for origin, carried in origins.get(edge.source, ()):
                arriving.append(
                    (origin, _Carried(edge, not carried.crosses) if edge.crosses else carried)
                )
        if shown[node]:
            links += [(origin, node, carried) for origin, carried in arriving]
        elif arriving:
            origins[node] = list(dict.fromkeys(arriving))[:_MOST_ORIGINS]
    return links


def _columns(shown: list[bool], links: list[tuple[int, int, _Carried]]) -> Flow:
    tensors: dict[tuple[int, int], int] = {}
    rows = [
        (
            source,
            target,
            NONE if e.port == CONTROL else tensors.setdefault((e.source, e.port), len(tensors)),
            NONE if e.bytes is None or e.bytes >> 63 else e.bytes,
            crosses and e.port != CONTROL,
        )
        for source, target, (e, crosses) in links
    ]
    source, target, tensor, size, crosses = np.array(rows, np.int64).reshape(-1, 5).T
    return Flow(np.array(shown, np.bool_), source, target, tensor, size, crosses != 0)
