"""The graph as the pieces that can be placed, and the tensors between them.

A piece is one node, a whole loop, or an offload call that cannot be opened. Constants, and what
partitioning added, belong to no piece: either side can hold them.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from opclock.analysis.plan.loops import find_loops
from opclock.analysis.plan.measured import Measured, measure
from opclock.analysis.plan.problem import ON_HOST, components, numbered
from opclock.analysis.subset import Subset
from opclock.memo import memoized
from opclock.model.errors import QueryError
from opclock.model.graph import CONTROL, Edge, MergedGraph
from opclock.model.roles import ENDS, NodeRole
from opclock.model.trace import Trace

_SIZE_WHEN_NONE_IS_KNOWN = 2**20


class Flow(NamedTuple):
    """One tensor, between pieces."""

    source: int
    targets: tuple[int, ...]
    bytes: int
    """The size of one copy."""
    assumed: bool
    runs: float


@dataclass
class Dataflow:
    pieces: list[list[int]]
    """The nodes of each piece, in an order in which they can run. The last piece has none: it is
    the caller, which receives the results on the host."""
    flows: list[Flow]
    waits_for: list[list[int]]
    ties: list[list[int]]
    current: list[int]
    runs: list[float]
    resident: bool
    """The host launches operators one by one and does not wait, as with a GPU."""
    edges: list[Edge]
    """The edges between the nodes of the pieces."""


@memoized
def dataflow(trace: Trace, subset: Subset) -> Dataflow:
    graph, measured = trace.graph, measure(trace, subset)
    wired = {end for edge in graph.edges for end in (edge.source, edge.target)}
    sealed = {
        call: offload.inner
        for call, offload in measured.calls.items()
        if call in wired or measured.time_ns[call]
    }
    edges = _needed_edges(graph, measured, sealed)
    kept = {end for edge in edges for end in (edge.source, edge.target)}
    kept.update(node for call, inner in sealed.items() for node in (call, *inner))
    if not edges or not any(measured.time_ns[node] for node in kept):
        raise QueryError(_why_not(graph))
    inside = {node for call, offload in measured.calls.items() for node in (call, *offload.inner)}
    launched = any(measured.on_device[node] and measured.time_ns[node] for node in kept - inside)
    resident = launched or not all(offload.blocking for offload in measured.calls.values())
    call_of = {
        node: call for call, offload in measured.calls.items() for node in (call, *offload.inner)
    }

    def place(node: int) -> int:
        return call_of.get(node, len(graph.nodes) if measured.on_device[node] else ON_HOST)

    # A loop that is split today can evidently be split.
    loops = (
        []
        if resident
        else [loop for loop in find_loops(graph, edges) if len({*map(place, loop)}) == 1]
    )
    leader = components(len(graph.nodes), [*loops, *([c, *inner] for c, inner in sealed.items())])
    forward = [
        edge for edge in edges if graph.nodes[edge.source].node.role != NodeRole.NEXT_ITERATION
    ]
    order = _in_order(kept, forward, leader)
    members: dict[int, list[int]] = {piece: [] for piece in order}
    for node in sorted(kept):
        members[leader[node]].append(node)
    if not resident:
        # Calls are numbered in an order in which they can run, so each must be in one stretch.
        block = [call_of.get(node, node) for node in leader]
        rank = {group: number for number, group in enumerate(_in_order(kept, forward, block))}
        order.sort(key=lambda piece: rank[block[piece]])
    pieces = [members[piece] for piece in order]
    first: dict[int, int] = {}
    ranks = [
        ON_HOST if place(piece) == ON_HOST else first.setdefault(place(piece), number)
        for number, piece in enumerate(order)
    ]
    flow = Dataflow([*pieces, []], [], [], [], numbered([*ranks, ON_HOST]), [], resident, edges)
    _connect(flow, graph, measured, forward)
    return flow


def _why_not(graph: MergedGraph) -> str:
    cause = (
        "its graph is not the one that ran"
        if graph.mismatch
        else "none of the nodes of its graph was timed"
        if graph.edges
        else "it has no data-flow graph, so nothing says which tensors a move would copy"
    )
    return (
        f"This run cannot be planned: {cause}. Record it with opclock.Writer or the Keras callback,"
        " or put the graph that ran beside the profile."
    )


def _needed_edges(
    graph: MergedGraph, measured: Measured, sealed: Mapping[int, list[int]]
) -> list[Edge]:
    """The edges that lead to what ran, bridging sends, receives and the ends of inner graphs."""
    nodes = graph.nodes
    incoming: dict[int, list[Edge]] = defaultdict(list)
    for edge in graph.edges:
        if nodes[edge.source].node.role != NodeRole.CONSTANT:
            incoming[edge.target].append(edge)
    bridges = {
        index
        for index, merged in enumerate(nodes)
        if merged.node.role == NodeRole.TRANSFER
        or (merged.call is not None and merged.node.role in ENDS)
    }
    skipped = bridges | {
        index for index, merged in enumerate(nodes) if merged.node.role == NodeRole.CONSTANT
    }
    pending = [
        index
        for index, merged in enumerate(nodes)
        if measured.runs[index] or index in sealed or merged.node.role == NodeRole.OUTPUT
        if index not in skipped
    ]
    seen, edges = set(pending), []
    while pending:
        target = pending.pop()
        arriving, crossed = list(incoming[target]), set()
        for edge in arriving:
            if edge.source not in bridges:
                edges.append(Edge(edge.source, target, edge.port, edge.bytes))
                pending += {edge.source} - seen
                seen.add(edge.source)
            elif edge.source not in crossed:
                crossed.add(edge.source)
                for upstream in incoming[edge.source]:
                    port = CONTROL if edge.port == CONTROL else upstream.port
                    size = edge.bytes if upstream.bytes is None else upstream.bytes
                    arriving.append(Edge(upstream.source, target, port, size))
    return edges


def _in_order(nodes: Iterable[int], edges: Sequence[Edge], group: Sequence[int]) -> list[int]:
    """Sort the nodes' groups topologically. A cycle is broken at its first group."""
    blockers = dict.fromkeys(sorted({group[node] for node in nodes}), 0)
    readers: dict[int, list[int]] = defaultdict(list)
    for edge in edges:
        if group[edge.source] != group[edge.target]:
            readers[group[edge.source]].append(group[edge.target])
            blockers[group[edge.target]] += 1
    ready = [candidate for candidate, count in blockers.items() if not count]
    unplaced, order = iter(list(blockers)), []
    while blockers:
        placed = (
            heapq.heappop(ready)
            if ready
            else next(candidate for candidate in unplaced if candidate in blockers)
        )
        del blockers[placed]
        order.append(placed)
        for reader in readers[placed]:
            if reader in blockers:
                blockers[reader] -= 1
                if not blockers[reader]:
                    heapq.heappush(ready, reader)
    return order


def is_state(graph: MergedGraph, node: int, port: int = 0) -> bool:
    """Whether an output is a handle on state, which cannot be copied."""
    defined = graph.nodes[node].node
    dtype = defined.outputs[port].dtype if 0 <= port < len(defined.outputs) else ""
    return defined.role == NodeRole.VARIABLE or dtype == "resource"


def _connect(flow: Dataflow, graph: MergedGraph, measured: Measured, edges: Sequence[Edge]) -> None:
    piece_of = {node: piece for piece, nodes in enumerate(flow.pieces) for node in nodes}
    caller = len(flow.pieces) - 1
    flow.runs = [
        min(filter(None, (measured.runs[n] for n in nodes)), default=0) for nodes in flow.pieces
    ]
    waits_for: list[set[int]] = [set() for _ in flow.pieces]
    readers: dict[tuple[int, int], set[int]] = defaultdict(set)
    ties: dict[int, list[int]] = {}
    used = set()
    for edge in edges:
        source, target = piece_of[edge.source], piece_of[edge.target]
        if source < target:
            waits_for[target].add(source)
        if edge.port == CONTROL:
            continue
        used.add(edge.source)
        if is_state(graph, edge.source, edge.port):
            used.add(edge.target)
            if (flow.current[source] == ON_HOST) == (flow.current[target] == ON_HOST):
                ties.setdefault(source, [source]).append(target)
        elif source < target:
            readers[edge.source, edge.port].add(target)
    for node, piece in piece_of.items():
        # What nothing reads is a result. A GPU that keeps one today may keep it.
        stays = flow.resident and flow.current[piece] != ON_HOST
        is_last = len(flow.pieces[piece]) == 1 or node in measured.calls
        if node not in used and not stays and is_last and _makes_a_result(graph, node):
            readers[node, 0].add(caller)
            waits_for[caller].add(piece)
    sizes = _Sizes(graph, edges, list(piece_of))
    for (node, port), targets in readers.items():
        source = piece_of[node]
        runs = (flow.runs[source], max(flow.runs[reader] for reader in targets))
        times = min(filter(None, runs), default=1)
        flow.flows.append(Flow(source, tuple(sorted(targets)), *sizes.of(node, port), times))
    flow.waits_for, flow.ties = [sorted(sources) for sources in waits_for], list(ties.values())


def _makes_a_result(graph: MergedGraph, node: int) -> bool:
    role = graph.nodes[node].node.role
    return role not in (NodeRole.OUTPUT, NodeRole.BARRIER, NodeRole.ASSERTION) and not is_state(
        graph, node
    )


class _Sizes:
    """The size of each tensor, known or assumed.

    A tensor of unknown size is taken to be as large as its producer's largest input, or else as
    its largest reader's output, or else as the graph's median.
    """

    def __init__(self, graph: MergedGraph, edges: Sequence[Edge], order: Sequence[int]) -> None:
        self._known = {
            (node, port): tensor.bytes
            for node in order
            for port, tensor in enumerate(graph.nodes[node].node.outputs)
            if tensor.bytes is not None and graph.nodes[node].call is None
        }
        data = [e for e in edges if e.port != CONTROL and not is_state(graph, e.source, e.port)]
        self._known |= {
            (edge.source, edge.port): edge.bytes for edge in data if edge.bytes is not None
        }
        self._usual = median_low(self._known.values() or [_SIZE_WHEN_NONE_IS_KNOWN])
        self._guessed: dict[int, int] = {}
        position = {node: index for index, node in enumerate(order)}
        for edge in sorted(data, key=lambda edge: position[edge.target]):
            size = self._known.get((edge.source, edge.port), self._guessed.get(edge.source))
            if size is not None:
                self._guessed[edge.target] = max(self._guessed.get(edge.target, 0), size)
        self._as_read: dict[tuple[int, int], int] = {}
        for edge in data:
            if (size := self._known.get((edge.target, 0))) is not None:
                tensor = edge.source, edge.port
                self._as_read[tensor] = max(self._as_read.get(tensor, 0), size)

    def of(self, node: int, port: int) -> tuple[int, bool]:
        """A tensor's size in bytes, and whether that is assumed."""
        if (node, port) in self._known:
            return self._known[node, port], False
        return self._guessed.get(node, self._as_read.get((node, port), self._usual)), True
