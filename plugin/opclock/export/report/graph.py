"""The graph in a report: drawn once with its groups open, for the page to close them again."""

import heapq
from typing import get_args

import numpy as np
from msgspec import Struct

from opclock.analysis.graph.flow import Detail, node_of_operators, whole_run_times
from opclock.analysis.graph.picture import id_of, node_times
from opclock.analysis.graph.scene import Item, Scene
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GROUPINGS, GroupBy, group_calls
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Ints, number_groups
from opclock.model.trace import Trace
from opclock.query.graph import GraphFilter, GraphPicture, graph, on_critical_path, searched_text
from opclock.query.node_facts import NodeFacts, node_facts

MOST_BOXES = 1_500
MOST_NODES = 20_000
_FACTS_WORK = 10_000_000
"""The work budget for node facts. Each node's facts cost a pass over all edges."""
_ROOM = (1800, 800)
"""A laptop's screen, in the picture's pixels."""


class Outline(Struct):
    """The graph's groups and boxes at one level of detail."""

    open: list[str]
    """The groups that can be opened."""
    first_view: list[str]
    owner: list[str]
    """For each node, the id of the innermost box that holds it."""
    shown: list[bool]
    is_whole: bool


class Nodes(Struct):
    """The node data that is the same for all steps. The lists are parallel."""

    keys: list[str]
    texts: list[str]
    """What a search looks in besides the key."""
    facts: list[NodeFacts | None]
    groups: dict[str, dict[str, list[int]]]
    """By grouping and key: the nodes that a row of the operator table stands for."""
    outlines: dict[Detail, Outline]


class Pictures(Struct):
    by_detail: dict[Detail, GraphPicture]
    times: list[int]
    critical: list[bool]


class ReportGraph:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        slowest = np.argsort(-whole_run_times(trace), kind="stable")[:MOST_NODES]
        self._held = np.sort(slowest)
        described = set(slowest[: _FACTS_WORK // (len(trace.graph.edges) + 1)].tolist())
        nodes = {index: trace.graph.nodes[index] for index in self._held.tolist()}
        self.nodes = Nodes(
            keys=[node.key for node in nodes.values()],
            texts=[searched_text(trace, node) for node in nodes.values()],
            facts=[
                node_facts(trace, nodes[index].key) if index in described else None
                for index in nodes
            ],
            groups={by: _members(trace, by, self._held) for by in GROUPINGS},
            outlines={
                detail: _outline(Scene(trace, detail), self._held) for detail in get_args(Detail)
            },
        )

    def query(self, subset: Subset, detail: Detail) -> GraphFilter:
        opened = tuple(self.nodes.outlines[detail].open)
        return GraphFilter(**subset._asdict(), detail=detail, open=opened)

    def pictures(self, subset: Subset) -> Pictures:
        trace = self._trace
        return Pictures(
            {detail: graph(trace, self.query(subset, detail)) for detail in self.nodes.outlines},
            node_times(trace, subset)[self._held].tolist(),
            on_critical_path(trace, subset)[self._held].tolist(),
        )


def _members(trace: Trace, by: GroupBy, held: Ints) -> dict[str, list[int]]:
    keys, of_call = group_calls(trace, by)
    node = node_of_operators(trace)[operator_calls(trace).op]
    first = number_groups(of_call, node)[1]
    first = first[np.isin(node[first], held)]
    members: dict[str, list[int]] = {}
    for key, place in zip(of_call[first], np.searchsorted(held, node[first]).tolist(), strict=True):
        members.setdefault(keys[key], []).append(place)
    return members


def _outline(scene: Scene, held: Ints) -> Outline:
    """Opens the first view, and then the groups with the most time while there is room."""
    first_view = scene.first_view(*_ROOM)
    time = scene.running_sum(whole_run_times(scene.trace))
    items: list[Item] = [scene.root]
    waiting, opened = [(False, 0, 0)], []
    while waiting and len(items) < MOST_BOXES:
        item = items[heapq.heappop(waiting)[-1]]
        opened.append(id_of(scene.trace, item))
        for child in scene.children(item):
            if child.group:
                heat = int(time[child.last] - time[child.first])
                heapq.heappush(waiting, (child.group.id not in first_view, -heat, len(items)))
            items.append(child)
    owner = np.zeros(len(scene.outline.nodes), np.intp)
    for index, item in enumerate(items):
        owner[item.first : item.last] = index
    return Outline(
        open=opened,
        first_view=sorted(first_view),
        owner=[id_of(scene.trace, items[index]) for index in owner[scene.outline.position[held]]],
        shown=scene.flow.shown[held].tolist(),
        is_whole=not waiting,
    )
