"""Finds the graph node that runs each compiled program, by the program's id or by name."""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints
from opclock.link.combine import Part
from opclock.model.events import Kind
from opclock.model.graph import Graph, Node
from opclock.model.trace import Trace
from opclock.readers.tensorflow.names import unwrapped


def program_id(trace: Trace, execution: int) -> str:
    """The id of the program that an execution ran, or else the execution's name."""
    name = trace.strings[trace.events.name[execution]]
    return trace.arguments_of(execution).program_id or name


def name_after_nodes(trace: Trace, devices: list[Part], graphs: list[Graph]) -> None:
    """Rename executions and their operators after their node, where only one node fits."""
    by_key: dict[str, dict[str, Node]] = defaultdict(dict)
    for node in (node for graph in graphs for node in graph.nodes if node.program or node.inner):
        # A function's node is there twice: as defined, and under the path of its call.
        name = unwrapped(node.name)
        for key in filter(None, (node.program, name)):
            by_key[key].setdefault(name, node)
    if not by_key and not any(graph.call for graph in graphs):
        return
    _lend_ports(graphs, by_key)
    events = trace.events
    events.name = np.array(events.name)
    found: dict[str, Node] = {}
    for part in devices:
        rows = part.rows.start + np.flatnonzero(events.kind[part.rows] == Kind.EXECUTION)
        names, first, index = np.unique(events.name[rows], return_index=True, return_inverse=True)
        for number, (name, row) in enumerate(zip(names, rows[first], strict=True)):
            text = trace.strings[name]
            nodes = by_key.get(text) or by_key.get(program_id(trace, row), {})
            if len(nodes) == 1:
                [(node_name, found[text])] = nodes.items()
                if node_name not in trace.strings:
                    trace.strings.append(node_name)
                events.name[rows[index == number]] = trace.strings.index(node_name)
        _describe_operators(trace, np.unique(events.op[part.rows]), found, graphs)


def _lend_ports(graphs: list[Graph], by_key: dict[str, dict[str, Node]]) -> None:
    """Give an inner graph saved on its own the inputs and outputs that only its node states."""
    for graph in graphs:
        node = by_key.get(graph.call, {}).get(graph.call)
        if node and (inner := node.inner) and not graph.inputs:
            graph.nodes, graph.inputs, graph.outputs = inner.nodes, inner.inputs, inner.outputs
            graph.input_tensors, graph.batch_axes = inner.input_tensors, inner.batch_axes


def _describe_operators(
    trace: Trace, ops: Ints, nodes: dict[str, Node], graphs: list[Graph]
) -> None:
    """Set operators' programs and types from their nodes and inner graphs.

    A profile only guesses a layer's type from its name, whereas the inner graph knows it.
    """
    inner = {graph.call: graph for graph in graphs if graph.call}
    inner |= {program: node.inner for program, node in nodes.items() if node.inner}
    types = {(name, node.name): node.type for name, graph in inner.items() for node in graph.nodes}
    for op in ops[ops != NONE]:
        operator = trace.operators[op]
        node = nodes.get(operator.program)
        trace.operators[op] = replace(
            operator,
            program=unwrapped(node.name) if node else operator.program,
            type=operator.type and types.get((operator.program, operator.name), operator.type),
        )
