"""Finds the model that a profile was recorded from, among the files beside it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from opclock.io.source import Source
from opclock.model.errors import InputError
from opclock.model.graph import Graph, Input, Stage, Tensor
from opclock.model.recording import Recording
from opclock.readers.chrome.table import EventTable
from opclock.readers.onnx_runtime import graph as onnx_graph
from opclock.readers.onnx_runtime.events import attributes_of, is_node, node_name, tensors

_CONTROL_FLOW = ("If", "Loop", "Scan", "BeamSearch", "GreedySearch", "Sampling")


class _Ran(NamedTuple):
    type: str
    outputs: list[Tensor]
    in_subgraph: bool


def model_beside(source: Source, table: EventTable) -> list[Recording]:
    """The model that holds most of the nodes that ran, if it holds half. A list of one or none."""
    paths = [file for file in source.siblings() if ".onnx" in file.name.lower()]
    ran = _nodes_that_ran(table) if paths else {}
    best: list[Recording] = []
    most = (len(ran) - 1) // 2, max(Stage)
    for sibling in paths:
        try:
            model = onnx_graph.read_model(sibling) if onnx_graph.is_model(sibling) else None
        except (InputError, ValueError):
            continue
        if model is None:
            continue
        graph = _as_it_ran(model, ran)
        held = sum(node.name in ran and ran[node.name].type == node.type for node in graph.nodes)
        if (held, graph.stage) > most:
            most = held, graph.stage
            best = [Recording(sibling.path, onnx_graph.FORMAT, graphs=[graph])]
            if graph.stage == Stage.OPTIMIZED and held == len(ran):
                graph.stage = Stage.EXECUTED
    return best


def _nodes_that_ran(table: EventTable) -> dict[str, _Ran]:
    """The nodes that ran, by name, in the order in which they first ran."""
    rows = np.flatnonzero(table.where(is_node))
    rows = rows[np.argsort(table.start[rows], kind="stable")]
    rows = rows[np.sort(np.unique(table.type_index[rows], return_index=True)[1])]
    owners = table.where(
        lambda event_type: is_node(event_type) and attributes_of(event_type).type in _CONTROL_FLOW
    )
    start, end = table.start[owners], table.start[owners] + table.duration[owners]
    opened = np.searchsorted(np.sort(start), table.start[rows])
    inside = opened > np.searchsorted(np.sort(end), table.start[rows], "right")
    ran: dict[str, _Ran] = {}
    for index, in_subgraph in zip(table.type_index[rows].tolist(), inside.tolist(), strict=True):
        event_type = table.types[index]
        if node_name(event_type) not in ran:
            attributes = attributes_of(event_type)
            ran[node_name(event_type)] = _Ran(
                attributes.type, tensors(attributes.outputs), in_subgraph
            )
    return ran


def _as_it_ran(model: onnx_graph.Model, ran: dict[str, _Ran]) -> Graph:
    """The graph with the profile's names for unnamed nodes, and with the measured shapes."""
    names = _made_up_names(model, ran) if model.graph.stage == Stage.OPTIMIZED else {}
    nodes = []
    for node in model.graph.nodes:
        name = names.get(node.name, node.name)
        inputs = [Input(names.get(edge.node, edge.node), edge.port) for edge in node.inputs]
        measured = ran[name].outputs if name in ran else []
        outputs = measured if len(measured) == len(node.outputs) else node.outputs
        nodes.append(replace(node, name=name, inputs=inputs, outputs=outputs))
    return Graph(nodes, model.graph.stage)


def _made_up_names(model: onnx_graph.Model, ran: dict[str, _Ran]) -> dict[str, str]:
    """Map the model's unnamed nodes to the names that the profile made up for them.

    The profile numbers an unnamed node by its place before optimising, which no file keeps. But an
    optimised model is saved in the order in which it runs, so they pair up by type.
    """
    saved: dict[tuple[str, bool], list[str]] = defaultdict(list)
    named = {node.name for node in model.graph.nodes} - model.unnamed.keys()
    for node in model.graph.nodes:
        if node.name in model.unnamed:
            saved[node.type, model.unnamed[node.name]].append(node.name)
    timed: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for name, timed_node in ran.items():
        if name not in named and name.startswith(f"{timed_node.type}_"):
            timed[timed_node.type, timed_node.in_subgraph].append(name)
    names: dict[str, str] = {}
    for key, members in saved.items():
        if len(members) == len(timed[key]):
            names |= zip(members, timed[key], strict=True)
    # A node that keeps its own made-up name must not collide with one that was given it.
    taken = set(names.values())
    return names | {
        name: f"{name} [untimed]" for name in model.unnamed.keys() & taken - names.keys()
    }
