"""The graph view: only what the open scopes show, so that its size does not matter."""

from itertools import compress

import numpy as np
from msgspec import Struct

from opclock.analysis.graph.flow import Detail, node_of_operators
from opclock.analysis.graph.picture import Box, Link, draw, id_of, node_label, node_times
from opclock.analysis.graph.scene import Item, Scene
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy
from opclock.analysis.operators.names import short_keys
from opclock.analysis.operators.selection import selected_operators
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.replay.critical_path import critical_time_of_calls
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Ints, Mask
from opclock.memo import memoized
from opclock.model.graph import MergedNode
from opclock.model.search import holds_words, search_words
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.view import View, no_requests

_HOT_SPOTS = 5
_MOST_MATCHES = 200


class GraphFilter(Filter, frozen=True, kw_only=True):
    detail: Detail = "main"
    open: tuple[str, ...] | None = None
    """The ids of the open groups. None: as many of the hottest as fit into the room."""
    width: int = 1300
    height: int = 800
    """The room for the picture, in pixels."""
    by: GroupBy | None = None
    key: str = ""
    """With ``by``, the selection."""
    reveal: bool = False
    """Also open the groups around the selection."""
    search: str = ""
    critical: bool = False
    """With no search, find the nodes on the critical path."""


class NodeTime(Struct):
    key: str
    label: str
    type: str
    total_ns: float


class GraphPicture(Struct):
    boxes: list[Box]
    links: list[Link]
    focus: str | None
    """The id of the box that shows the selection best."""
    hot_spots: list[NodeTime]
    matches: list[str]
    """The keys of the first nodes that the search finds, the slowest first."""
    total_ns: float
    """The denominator of shares: the sum over all nodes, as in the operator table."""
    nodes: int
    stage: str | None
    matched_share: float | None
    mismatch: bool


def graph(trace: Trace, query: GraphFilter) -> GraphPicture:
    merged, subset = trace.graph, query.subset
    times, divisor = node_times(trace, subset), subset.divisor(trace)
    selected, found = _selected(trace, query), _found(trace, query.search)
    if query.critical and not query.search.strip():
        found = on_critical_path(trace, subset)
    target = next(iter(_slowest(times, selected, 1)), None)
    # A group's members are not brought out one by one, unless none of them is drawn.
    scene = Scene(trace, query.detail)
    if (drawn := selected & scene.flow.shown).any():
        target = _slowest(times, drawn, 1)[0]
    elif target is not None:
        scene = Scene(trace, query.detail, pinned=target)
    opened = scene.first_view(query.width, query.height) if query.open is None else {*query.open}
    path = [] if target is None else _path_to_selection(scene, query, selected, target)
    if query.reveal:
        opened.update(item.group.id for item in path[:-1] if item.group)
    visible = (item for item in path if not item.group or item.group.id not in opened)
    focus = next(visible, path[-1] if path else None)
    boxes, links = draw(scene, opened, subset, selected, found)
    hottest = _slowest(times, times > 0, _HOT_SPOTS)
    keys = merged.nodes.values("key")
    return GraphPicture(
        boxes=boxes,
        links=links,
        focus=id_of(trace, focus) if focus else None,
        hot_spots=[
            NodeTime(
                node.key,
                node_label(trace, node, _short_name(trace, index)),
                node.node.type,
                int(times[index]) / divisor,
            )
            for index, node in zip(hottest, merged.nodes.pick(hottest), strict=True)
        ],
        matches=[keys[index] for index in _slowest(times, found, _MOST_MATCHES)],
        total_ns=int(times.sum()) / divisor,
        nodes=len(merged.nodes),
        stage=None if merged.stage is None else merged.stage.name.lower(),
        matched_share=merged.matched_share,
        mismatch=merged.mismatch,
    )


def _slowest(times: Ints, among: Mask, count: int) -> list[int]:
    nodes = np.flatnonzero(among)
    slowest: list[int] = nodes[np.argsort(-times[nodes], kind="stable")[:count]].tolist()
    return slowest


@memoized
def _short_name(trace: Trace, node: int) -> str:
    """Return a node's label, prefixed by the nearest scope that tells it from its namesakes."""
    paths: list[tuple[str, ...]] = trace.graph.nodes.values("path")
    *scopes, label = path = paths[node]
    timed = compress(paths, trace.graph.nodes.where("ops").tolist())
    alike = [other for other in timed if other[-1] == label]
    for depth in range(2, len(path) + 1):
        alike = [other for other in alike if other[-depth:] == path[-depth:]]
        if len(alike) < 2 or depth == len(path):
            return f"{scopes[1 - depth]}/{'…/' if depth > 2 else ''}{label}"
    return label


def _selected(trace: Trace, query: GraphFilter) -> Mask:
    selected = np.zeros(len(trace.graph.nodes), np.bool_)
    if query.by:
        selected[node_of_operators(trace)[selected_operators(trace, query.by, query.key)]] = True
    if query.by == "node" and not selected.any():
        return trace.graph.nodes.where("key", query.key.__eq__)
    return selected


def searched_text(trace: Trace, merged: MergedNode) -> str:
    """Return the text that a search looks in besides the key.

    It includes the path, because boxes and hot spots are named after that.
    """
    short = short_keys(trace).get(merged.key, "")
    return "\n".join(["/".join(merged.path), short, merged.node.type, *merged.node.fused])


@memoized
def _found(trace: Trace, search: str) -> Mask:
    nodes, words = trace.graph.nodes, search_words(search)
    if not words:
        return np.zeros(len(nodes), np.bool_)
    return np.array(
        [holds_words(words, node.key, searched_text(trace, node)) for node in nodes], np.bool_
    )


def on_critical_path(trace: Trace, subset: Subset) -> Mask:
    on_path = chosen_calls(trace, subset) & (critical_time_of_calls(trace) > 0)
    found = np.zeros(len(trace.graph.nodes), np.bool_)
    found[node_of_operators(trace)[operator_calls(trace).op[on_path]]] = True
    return found


def _path_to_selection(scene: Scene, query: GraphFilter, selected: Mask, node: int) -> list[Item]:
    """Return the path to a node. For a selected scope, stop at the first group wholly in it."""
    path = scene.path_to(node)
    if query.by == "scope":
        others = scene.running_sum(scene.flow.shown & ~selected)
        for depth, item in enumerate(path):
            if others[item.last] == others[item.first]:
                return path[: depth + 1]
    return path


QUERIES = {"graph": graph}
VIEWS = {"graph": View(lambda trace: bool(trace.graph.nodes), no_requests)}
