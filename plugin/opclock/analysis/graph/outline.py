"""The graph's nodes as a tree of groups, none of which has too many children to lay out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Literal, NamedTuple

import numpy as np

from opclock.analysis.graph.flow import Detail, flow_order, graph_flow, node_scopes, whole_run_times
from opclock.columns.arrays import Ints, Mask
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


@memoized
def graph_outline(trace: Trace, detail: Detail) -> Outline:
    groups = _scopes(trace)
    _arrange(trace, groups, graph_flow(trace, detail).shown)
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
    calls, scopes = set(trace.graph.inner_nodes()[1].tolist()), node_scopes(trace)
    paths = trace.graph.nodes.values("path")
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

    for index, scope in enumerate(scopes.codes.tolist()):
        if index in calls:
            group = group_at(paths[index])
            group.kind, group.call = "call", index
        else:
            group = groups.get(scopes.values[scope]) or group_at(scopes.values[scope])
        group.children.append(index)
    return list(groups.values())


def _arrange(trace: Trace, groups: list[Group], shown: Mask) -> None:
    """Sort each scope's children along the flow, or by time if there is none, and cut it up."""
    flows, nodes = bool(trace.graph.edges), np.flatnonzero(shown).tolist()
    of_nodes = np.argsort(flow_order(trace)) if flows else -whole_run_times(trace)
    # For what is drawn: how many nodes it holds, the sum of their values, and where that puts it.
    sizes: dict[Group | int, int] = dict.fromkeys(nodes, 1)
    sums: dict[Group | int, int] = dict(zip(nodes, of_nodes[shown].tolist(), strict=True))
    place: dict[Group | int, float] = dict(sums)
    paths = trace.graph.nodes.values("path")

    def label(child: Group | int) -> str:
        return child.label if isinstance(child, Group) else str(paths[child][-1])

    for group in reversed(groups):
        drawn = sorted(filter(place.__contains__, group.children), key=place.__getitem__)
        folded = list(filterfalse(place.__contains__, group.children))
        if drawn:
            sizes[group] = sum(map(sizes.__getitem__, drawn))
            sums[group] = sum(map(sums.__getitem__, drawn))
            place[group] = sums[group] / sizes[group] if flows else sums[group]
        if len(drawn) > _MOST_CHILDREN:
            kept = 0 if flows else _LARGEST_FIRST
            drawn = drawn[:kept] + _cut(group.id, drawn, label, kept, len(drawn))
        group.children = drawn + folded


def _cut(
    scope: str,
    children: list[Group | int],
    label: Callable[[Group | int], str],
    first: int,
    last: int,
) -> list[Group | int]:
    """Recurses only as deep as the logarithm of the number of children."""
    size = math.ceil((last - first) / min(_PARTS, math.ceil((last - first) / (2 * _PARTS))))
    parts: list[Group | int] = []
    for start in range(first, last, size):
        end = min(start + size, last)
        inside = children[start:end]
        if len(inside) > _MOST_CHILDREN:
            inside = _cut(scope, children, label, start, end)
        title = f"{label(children[start])} to {label(children[end - 1])}"
        parts.append(Group(f"{scope}#{start}-{end}", title, "part", inside))
    return parts
