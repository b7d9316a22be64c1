"""A scene as boxes and links, with the operator table's times."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.analysis.efficiency.sums import times_beside_roof
from opclock.analysis.graph.flow import Detail, node_of_operators
from opclock.analysis.graph.outline import graph_outline
from opclock.analysis.graph.scene import Item, Scene
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.operators.names import short_keys
from opclock.analysis.operators.table import chosen_calls, copy_times, operator_times
from opclock.analysis.operators.times import group_times
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, number_groups, occurs, sum_by
from opclock.memo import memoized
from opclock.model.graph import MergedNode, Tensor
from opclock.model.trace import Trace

_MOST_OUTPUTS = 4
_CROSSINGS: tuple[Literal["h2d", "d2h"] | None, ...] = (None, "h2d", "d2h")


class Box(Struct, kw_only=True):
    """A node, or a group of them. Times are None where they were not recorded."""

    id: str
    parent: int | None
    """The index of the open group that holds it."""
    kind: Literal["node", "scope", "call", "part"]
    label: str
    open: bool = False
    by: Literal["node", "scope"] | None = None
    key: str | None = None
    """With ``by``, the row of the operator table that it stands for."""
    type: str = ""
    fused: list[str] = []
    outputs: list[Tensor] = []
    device: str = ""
    device_share: float = 0.0
    """The share of its time that is on a device. If it has no time, the share of its nodes."""
    timed: int = 0
    """How many timed nodes it is or holds."""
    calls: float = 0
    host_self_ns: float | None = None
    device_busy_ns: float | None = None
    copy_ns: float | None = None
    h2d_ns: float | None = None
    d2h_ns: float | None = None
    total_ns: float | None = None
    roof_share: float | None = None
    """As in the operator table."""
    estimated: bool = False
    folded: int = 0
    """The timed nodes that an open group does not draw."""
    folded_ns: float = 0
    selected: int = 0
    """How many of its nodes the selection covers."""
    found: int = 0
    """How many of its nodes the search finds."""


class Link(Struct):
    """All the edges from one drawn box to another."""

    source: int
    target: int
    control: bool
    """Whether the link only orders the two boxes, and carries no data."""
    crossing: Literal["h2d", "d2h"] | None
    copies: list[tuple[int, int | None]]
    """If it crosses: an id for each tensor, by which to count it once, and its bytes per call."""


@memoized
def node_times(trace: Trace, subset: Subset) -> Ints:
    totals = operator_times(trace, subset).total_ns
    return sum_by(node_of_operators(trace), totals, len(trace.graph.nodes))


def draw(
    scene: Scene, opened: Collection[str], subset: Subset, selected: Mask, found: Mask
) -> tuple[list[Box], list[Link]]:
    """The boxes and links of a scene in which the ``opened`` groups are open.

    The first box is the whole graph. Each box comes after the one that holds it.
    """
    items, parents, depths = [scene.root], [NONE], [0]
    is_open = []
    for index, item in enumerate(items):
        is_open.append(item.group is not None and (not index or item.group.id in opened))
        for child in scene.children(item) if is_open[-1] else ():
            items.append(child)
            parents.append(index)
            depths.append(depths[index] + 1)
    drawn = [item.content for item in items if isinstance(item.content, int)]
    nodes = dict(zip(drawn, scene.trace.graph.nodes.pick(drawn), strict=True))
    boxes = [
        _box(scene, item, None if parent == NONE else parent, opens, nodes)
        for item, parent, opens in zip(items, parents, is_open, strict=True)
    ]
    for item, box in zip(items, boxes, strict=True):
        around = None if box.parent is None else items[box.parent].group
        if around and around.call == item.content:
            box.label = "Host side of the call"
    # The boxes of one depth share no node, and neither do all those that are not open.
    layers = [depth if opens else NONE for depth, opens in zip(depths, is_open, strict=True)]
    for layer in set(layers):
        members = [index for index, box_layer in enumerate(layers) if box_layer == layer]
        ranges = tuple((items[index].first, items[index].last) for index in members)
        times = _range_times(scene.trace, scene.detail, subset, ranges)
        _set_times([boxes[index] for index in members], times, subset.divisor(scene.trace))
    _set_counts(scene, items, boxes, subset, selected, found)
    owner = np.full(len(scene.outline.nodes), NONE)
    for index, item in enumerate(items):
        owner[item.first : item.last] = index
    return boxes, _links(scene, owner[scene.outline.position])


def id_of(trace: Trace, item: Item) -> str:
    content = item.content
    keys = trace.graph.nodes.values("key")
    return f"node {keys[content]}" if isinstance(content, int) else content.id


def node_label(trace: Trace, merged: MergedNode, label: str) -> str:
    """Add to a node's label what tells it from its namesakes, such as its phase."""
    if short := short_keys(trace).get(merged.key):
        return short
    has_distinction = merged.key.startswith(f"{merged.node.name} [")
    return label + merged.key.removeprefix(merged.node.name) if has_distinction else label


def _box(
    scene: Scene, item: Item, parent: int | None, is_open: bool, nodes: dict[int, MergedNode]
) -> Box:
    trace, content = scene.trace, item.content
    box = Box(id=id_of(trace, item), parent=parent, kind="node", label=item.label, open=is_open)
    calls, (first_calls, position) = operator_calls(trace), _first_calls(trace, scene.detail)
    held = first_calls[slice(*position.searchsorted((item.first, item.last)))]
    devices = (calls.devices[device] for device in set(calls.device[held].tolist()))
    box.device = ", ".join(sorted(filter(None, devices)))
    if isinstance(content, int):
        merged = nodes[content]
        box.by, box.key, box.type = "node", merged.key, merged.node.type
        box.fused, box.outputs = merged.node.fused, merged.node.outputs[:_MOST_OUTPUTS]
        box.device = box.device or merged.node.device
        box.label = node_label(trace, merged, item.label)
        return box
    box.kind = content.kind
    if content.call is not None:
        [call] = trace.graph.nodes.pick([content.call])
        box.by, box.key, box.type = "node", call.key, call.node.type
    elif content.kind == "scope":
        scopes = group_calls(trace, "scope")
        paths = [scopes.keys[scope].split("/") for scope in set(scopes.of_call[held].tolist())]
        levels = map(set, zip(*paths, strict=False))
        common = [labels.pop() for labels in takewhile(lambda level: len(level) == 1, levels)]
        if content.label and content.label in common:
            depth = len(common) - common[::-1].index(content.label)
            box.by, box.key = "scope", "/".join(common[:depth])
    return box


@memoized
def _first_calls(trace: Trace, detail: Detail) -> tuple[Ints, Ints]:
    """One call of each operator on each device that it ran on, and its node's position, by that."""
    calls = operator_calls(trace)
    first = number_groups(calls.op, calls.device)[1]
    position = graph_outline(trace, detail).position[node_of_operators(trace)[calls.op[first]]]
    order = np.argsort(position)
    return first[order], position[order]


@memoized
def _range_times(
    trace: Trace, detail: Detail, subset: Subset, ranges: tuple[tuple[int, int], ...]
) -> dict[str, Ints]:
    outline = graph_outline(trace, detail)
    at_position = np.full(len(outline.nodes), NONE)
    for index, (first, last) in enumerate(ranges):
        at_position[first:last] = index
    group = at_position[outline.position][node_of_operators(trace)][operator_calls(trace).op]
    group = np.where(chosen_calls(trace, subset), group, NONE)
    return group_times(trace, group, len(ranges))._asdict() | copy_times(trace, group, len(ranges))


def _set_times(boxes: Sequence[Box], times: dict[str, Ints], divisor: int) -> None:
    # A report can give times without a count of calls.
    has_run = (times["calls"] > 0) | (times["total_ns"] > 0)
    for name in (
        "calls",
        "host_self_ns",
        "device_busy_ns",
        "copy_ns",
        "h2d_ns",
        "d2h_ns",
        "total_ns",
    ):
        for box, value, ran in zip(boxes, times[name].tolist(), has_run, strict=True):
            if ran and value != NONE:
                setattr(box, name, value if divisor == 1 else value / divisor)


@memoized
def _node_roofs(trace: Trace, subset: Subset) -> tuple[Ints, Ints]:
    """For each node, the time of its calls that have a roof, and their time at that roof."""
    call, measured, at_roof = times_beside_roof(trace, chosen_calls(trace, subset))
    node, count = node_of_operators(trace)[operator_calls(trace).op[call]], len(trace.graph.nodes)
    return sum_by(node, measured, count), sum_by(node, at_roof, count)


@memoized
def _node_flags(trace: Trace) -> tuple[Mask, Mask, Mask]:
    """Whether each node is timed, is on a device, and has an estimated time."""
    nodes, calls = trace.graph.nodes, operator_calls(trace)
    estimated = np.zeros(len(nodes), np.bool_)
    estimated[node_of_operators(trace)[calls.op[calls.estimated]]] = True
    return nodes.where("ops"), nodes.array("on_device", np.bool_), estimated


def _set_counts(
    scene: Scene, items: list[Item], boxes: list[Box], subset: Subset, selected: Mask, found: Mask
) -> None:
    is_timed, on_device, estimated = _node_flags(scene.trace)
    times, divisor = node_times(scene.trace, subset), subset.divisor(scene.trace)
    firsts, lasts = np.array([(item.first, item.last) for item in items]).T

    def sums(by_node: Ints | Mask) -> list[int]:
        running = scene.running_sum(by_node)
        listed: list[int] = (running[lasts] - running[firsts]).tolist()
        return listed

    time, device_time, device_nodes = sums(times), sums(times * on_device), sums(on_device)
    measured, at_roof = map(sums, _node_roofs(scene.trace, subset))
    counts = zip(sums(is_timed), sums(estimated), sums(selected), sums(found), strict=True)
    for index, (timed, guessed, chosen, matching) in enumerate(counts):
        box = boxes[index]
        box.timed, box.estimated, box.selected, box.found = timed, guessed > 0, chosen, matching
        box.roof_share = at_roof[index] / measured[index] if measured[index] else None
        size = max(items[index].last - items[index].first, 1)
        box.device_share = (
            device_time[index] / time[index] if time[index] else device_nodes[index] / size
        )
        if box.open:
            box.folded, box.folded_ns = timed, time[index] / divisor
        if box.parent is not None:
            boxes[box.parent].folded -= timed
            boxes[box.parent].folded_ns -= time[index] / divisor


def _links(scene: Scene, owner: Ints) -> list[Link]:
    flow = scene.flow
    rows = np.flatnonzero(owner[flow.source] != owner[flow.target])
    if not len(rows):
        return []
    source, target = owner[flow.source[rows]], owner[flow.target[rows]]
    # A call with no inner graph keeps its edges, and so stands for its device operators.
    on_device, (inner, calls) = _node_flags(scene.trace)[1], scene.trace.graph.inner_nodes()
    is_host = ~on_device
    is_host[calls[on_device[inner]]] = False
    direction = np.where(flow.crosses[rows], np.where(is_host[flow.source[rows]], 1, 2), 0)
    link, first = number_groups(source, target, direction)
    carries = occurs(link[flow.tensor[rows] != NONE], len(first))
    links = [
        Link(int(source[row]), int(target[row]), not data, _CROSSINGS[direction[row]], [])
        for row, data in zip(first, carries, strict=True)
    ]
    _, once = number_groups(link, flow.tensor[rows])
    for row in once[direction[once] != 0]:
        tensor, size = int(flow.tensor[rows[row]]), int(flow.bytes[rows[row]])
        links[link[row]].copies.append((tensor, None if size == NONE else size))
    return links
