"""Which nodes of the graph are worth drawing, and how tensors flow between those."""

from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from opclock.analysis.operators.table import operator_times
from opclock.analysis.subset import WHOLE_RUN
from opclock.columns.arrays import NONE, Ints, Mask, number_groups, occurs, sum_by
from opclock.columns.records import Coded
from opclock.memo import memoized
from opclock.model.graph import CONTROL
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


class _Links(NamedTuple):
    source: Ints
    target: Ints
    edge: Ints
    """The edge on which the tensor crosses between host and device, or else its first edge."""
    crosses: Mask


@memoized
def node_of_operators(trace: Trace) -> Ints:
    node, op = trace.graph.nodes.members("ops")
    nodes = np.zeros(len(trace.operators), np.int64)
    nodes[op] = node
    return nodes


@memoized
def node_scopes(trace: Trace) -> Coded:
    """Each node's path, without its own label."""
    return Coded.of([path[:-1] for path in trace.graph.nodes.values("path")])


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
    edges, (incoming, bounds) = _edges(trace), _incoming(trace)
    count, sources = len(trace.graph.nodes), edges.source[incoming].tolist()
    # Each node's next input to follow, and the end of its inputs.
    ahead, ends = bounds[:-1].tolist(), bounds[1:].tolist()
    seen, order = [False] * count, []
    for last in np.argsort(occurs(edges.source[incoming], count), kind="stable").tolist():
        if seen[last]:
            continue
        stack, seen[last] = [last], True
        while stack:
            node = stack[-1]
            if ahead[node] == ends[node]:
                order.append(stack.pop())
                continue
            source = sources[ahead[node]]
            ahead[node] += 1
            if not seen[source]:
                seen[source] = True
                stack.append(source)
    return order


@memoized
def graph_flow(trace: Trace, detail: Detail, pinned: int | None = None) -> Flow:
    """Choose the nodes to draw at a level of detail, and find the edges between them.

    ``pinned`` is a node to draw whatever the level of detail.
    """
    nodes = trace.graph.nodes
    if detail == "all":
        return _with_tensors(trace, np.ones(len(nodes), np.bool_), _edges(trace))
    shown = _main_nodes(trace) if detail == "main" else nodes.where("ops")
    inner, calls = trace.graph.inner_nodes()
    shown[calls] = True
    if pinned is not None:
        shown[pinned] = True
    is_end = ~shown & _has_role(trace, ENDS) & ~occurs(inner, len(nodes))
    is_end[is_end] = [
        not any(tensor.dtype in ("resource", "variant") for tensor in merged.node.outputs)
        for merged in nodes.pick(np.flatnonzero(is_end))
    ]
    links = _links(trace, shown | is_end)
    # The graph's own inputs and outputs are drawn where they tell something.
    shown |= is_end & _at_crossings(links, len(nodes))
    if (feeding := is_end & occurs(links.source, len(nodes))).sum() <= _MOST_ENDS:
        shown |= feeding
    kept = shown[links.source] & shown[links.target]
    return _with_tensors(trace, shown, _Links._make(column[kept] for column in links))


@memoized
def _edges(trace: Trace) -> _Links:
    edges = trace.graph.edges
    source, target = edges.array("source", np.int64), edges.array("target", np.int64)
    return _Links(source, target, np.arange(len(edges)), edges.array("crosses", np.bool_))


def _has_role(trace: Trace, roles: frozenset[NodeRole]) -> Mask:
    return trace.graph.nodes.where("node.role", roles.__contains__)


@memoized
def _incoming(trace: Trace) -> tuple[Ints, Ints]:
    """The data edges that close no loop, by target, and where each node's begin among them."""
    edges = _edges(trace)
    closes_loop = _has_role(trace, frozenset({NodeRole.NEXT_ITERATION}))[edges.source]
    rows = np.flatnonzero(trace.graph.edges.where("port", CONTROL.__ne__) & ~closes_loop)
    rows = rows[np.argsort(edges.target[rows], kind="stable")]
    return rows, np.searchsorted(edges.target[rows], np.arange(len(trace.graph.nodes) + 1))


def _main_nodes(trace: Trace) -> Mask:
    times, (scopes, scope) = whole_run_times(trace), node_scopes(trace)
    is_large = times > _SMALL * times.sum()
    shown: Mask = trace.graph.nodes.where("ops") & (~_has_role(trace, _PLUMBING) | is_large)
    # Nodes next to a copy between host and device matter however small they are.
    is_loose = shown.copy()
    if _edges(trace).crosses.any():
        is_loose &= ~_at_crossings(_links(trace, shown), len(shown))
    within: Counter[tuple[str, ...]] = Counter()
    for path, time in zip(scopes, sum_by(scope, times, len(scopes)).tolist(), strict=True):
        for depth in range(len(path) + 1):
            within[path[:depth]] += time
    scope_time = np.array([within[path] for path in scopes], np.float64)
    is_unsettled = np.bincount(scope[is_loose], minlength=len(scopes)) > _CROWDED
    for share in (_SMALL, _SMALL / 4, _SMALL / 16):
        small = is_loose & (times < share * scope_time[scope])
        folds = sum_by(scope[small], times[small], len(scopes)) <= _MOST_FOLDED * scope_time
        shown &= ~(small & (folds & is_unsettled)[scope])
        is_unsettled &= ~folds
    return shown


def _at_crossings(links: _Links, count: int) -> Mask:
    return occurs(links.source[links.crosses], count) | occurs(links.target[links.crosses], count)


def _links(trace: Trace, is_shown: Mask) -> _Links:
    """The edges between the shown nodes, in the order of the flow."""
    edges, (incoming, _) = _edges(trace), _incoming(trace)
    rank = np.argsort(flow_order(trace))
    incoming = incoming[np.argsort(rank[edges.target[incoming]], kind="stable")]
    is_direct = is_shown[edges.source[incoming]] & is_shown[edges.target[incoming]]
    direct = np.flatnonzero(is_direct)
    led_on = _through_folded(edges, incoming, np.flatnonzero(~is_direct), is_shown.tolist())
    at, source, edge, crossed = np.array(led_on, np.int64).reshape(-1, 4).T
    at, edge = np.append(direct, at), np.append(incoming[direct], edge)
    source = np.append(edges.source[incoming[direct]], source)
    crosses = np.append(edges.crosses[incoming[direct]], crossed != 0)
    order = np.argsort(at, kind="stable")
    return _Links(source[order], edges.target[incoming[at[order]]], edge[order], crosses[order])


def _through_folded(
    edges: _Links, incoming: Ints, places: Ints, shown: list[bool]
) -> list[tuple[int, int, int, bool]]:
    """Follow the edges at these places in ``incoming``, each of which has a folded end.

    For each link that arrives at a shown node: its last edge's place, its source, and as in
    ``_Links`` its edge and whether it crosses.
    """
    rows = zip(
        places.tolist(), *(column[incoming[places]].tolist() for column in edges), strict=True
    )
    origins: dict[int, list[tuple[int, int, bool]]] = {}
    links = []
    for node, own in groupby(rows, key=itemgetter(2)):
        arriving = []
        for at, source, _, edge, crosses in own:
            if shown[source]:
                arriving.append((at, source, edge, crosses))
            for origin, first, has_crossed in origins.get(source, ()):
                arriving.append((at, origin, edge if crosses else first, has_crossed != crosses))
        if shown[node]:
            links += arriving
        elif arriving:
            origins[node] = list(dict.fromkeys(link[1:] for link in arriving))[:_MOST_ORIGINS]
    return links


def _with_tensors(trace: Trace, shown: Mask, links: _Links) -> Flow:
    edges = trace.graph.edges
    ports = Coded.of(edges.values("port"))
    port = ports.codes[links.edge]
    is_data = np.array([own != CONTROL for own in ports.values], np.bool_)[port]
    distinct, first = number_groups(_edges(trace).source[links.edge[is_data]], port[is_data])
    tensor = np.full(len(port), NONE)
    tensor[is_data] = np.argsort(np.argsort(first))[distinct]
    sizes = [NONE if size is None or size >> 63 else size for size in edges.values("bytes")]
    size = np.array(sizes, np.int64)[links.edge]
    return Flow(shown, links.source, links.target, tensor, size, links.crosses & is_data)
