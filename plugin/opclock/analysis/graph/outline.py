"""The graph's nodes as a tree of groups, none of which has too many children to lay out."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from opclock.analysis.graph.flow import Detail, flow_order, graph_flow, whole_run_times
from opclock.columns.arrays import Ints
from opclock.memo import memoized
from opclock.model.trace import Trace

_MOST_CHILDREN = 40
_PARTS = 8
"""A larger scope is cut into this many parts, and those again."""
_LARGEST_FIRST = 23
"""With no edges to follow, so many of a large scope's children stay outside the parts."""


@dataclass(eq=False)
class Group:
    id: str
    label: str
    kind: Literal["scope", "call", "part"] = "scope"
    children: list["Group | int"] = field(default_factory=list)
    """Groups, and nodes by their index."""
    call: int | None = None
    """The node of the call that it stands for."""
    first: int = 0
    last: int = 0
    """It holds the nodes at the positions from ``first`` to before ``last``."""


class Outline(NamedTuple):
    root: Group
    nodes: Ints
    """The node at each position."""
    position: Ints
    """The position of each node."""


class _Summary(NamedTuple):
    drawn: int = 0
    rank_sum: int = 0
    time: int = 0


@memoized
def graph_outline(trace: Trace, detail: Detail) -> Outline:
    groups = _scopes(trace)
    _arrange(trace, groups, graph_flow(trace, detail).shown.tolist())
    order: list[int] = []
    stack = [(groups[0], iter(groups[0].children))]
    while stack:
        for child in stack[-1][1]:
            if isinstance(child, Group):
                child.first = len(order)
                stack.append((child, iter(child.children)))
                break
            order.append(child)
        else:
            stack.pop()[0].last = len(order)
    nodes = np.array(order, np.int64)
    return Outline(groups[0], nodes, np.argsort(nodes))


def _scopes(trace: Trace) -> list[Group]:
    """All scopes, each after the one that holds it."""
    nodes = trace.graph.nodes
    calls = {node.call for node in nodes if node.call is not None}
    groups: dict[tuple[str, ...], Group] = {(): Group("", "")}

    def group_at(path: tuple[str, ...]) -> Group:
        known = len(path)
        while path[:known] not in groups:
            known -= 1
        for depth in range(known, len(path)):
            outer, label = groups[path[:depth]], path[depth]
            # A label may hold a slash itself, so ids are joined otherwise.
            group = groups[path[: depth + 1]] = Group(f"{outer.id}>{label}", label)
            outer.children.append(group)
        return groups[path]

    for index, node in enumerate(nodes):
        group = group_at(node.path if index in calls else node.path[:-1])
        group.children.append(index)
        if index in calls:
            group.kind, group.call = "call", index
    return list(groups.values())


def _arrange(trace: Trace, groups: list[Group], shown: list[bool]) -> None:
    """Sort each scope's children along the flow, or by time if there is none, and cut it up."""
    rank = np.argsort(flow_order(trace)).tolist()
    times, flows = whole_run_times(trace).tolist(), bool(trace.graph.edges)
    summaries: dict[Group | int, _Summary] = {
        node: _Summary(1, rank[node], times[node]) for node in range(len(shown)) if shown[node]
    }

    def place(child: Group | int) -> float:
        summary = summaries[child]
        return summary.rank_sum / summary.drawn if flows else -summary.time

    for group in reversed(groups):
        drawn = sorted((child for child in group.children if child in summaries), key=place)
        folded = [child for child in group.children if child not in summaries]
        if drawn:
            totals = zip(*(summaries[child] for child in drawn), strict=True)
            summaries[group] = _Summary(*map(sum, totals))
        if len(drawn) > _MOST_CHILDREN:
            kept = 0 if flows else _LARGEST_FIRST
            labels = [_label(trace, child) for child in drawn]
            drawn = drawn[:kept] + _cut(group.id, drawn, labels, kept, len(drawn))
        group.children = drawn + folded


def _cut(
    scope: str, children: list[Group | int], labels: list[str], first: int, last: int
) -> list[Group | int]:
    """Recurses only as deep as the logarithm of the number of children."""
    size = math.ceil((last - first) / min(_PARTS, math.ceil((last - first) / (2 * _PARTS))))
    parts: list[Group | int] = []
    for start in range(first, last, size):
        end = min(start + size, last)
        inside = children[start:end]
        if len(inside) > _MOST_CHILDREN:
            inside = _cut(scope, children, labels, start, end)
        label = f"{labels[start]} to {labels[end - 1]}"
        parts.append(Group(f"{scope}#{start}-{end}", label, "part", inside))
    return parts


def _label(trace: Trace, child: Group | int) -> str:
    return child.label if isinstance(child, Group) else trace.graph.nodes[child].path[-1]
