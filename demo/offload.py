"""Cut offload calls out of a graph, and put a blocking host node in the place of each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from posixpath import commonpath, dirname, join
from typing import Any

import tensorflow as tf
from emulator import Program


@dataclass
class Offloaded:
    function: Any
    """A ``tf.function`` from the graph's input to its outputs."""
    programs: list[Program]


def offload(
    graph_def: Any,
    calls: Sequence[Sequence[str]],
    input_name: str,
    output_names: Sequence[str],
    execute: Callable[..., Any],
) -> Offloaded:
    """Each call is a list of node names. Its host node runs ``execute(call's name, *inputs)``."""
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(graph_def, name="")
    groups = _operations(graph, calls)
    offloaded = {op for group in groups for op in group}
    constants = (op for op in graph.get_operations() if op.type == "Const")
    offloaded |= {op for op in constants if offloaded.issuperset(op.outputs[0].consumers())}
    outer = tf.compat.v1.GraphDef(versions=graph_def.versions)
    outer.node.extend(op.node_def for op in graph.get_operations() if op not in offloaded)
    programs = []
    moved: dict[str, str] = {}
    for number, group in enumerate(groups):
        name = join(commonpath([dirname(op.name) for op in group]), f"emulated_call_{number}")
        inputs, outputs = _boundary(group, output_names)
        programs.append(_program(name, group, inputs, outputs))
        outer.node.append(_host_node(graph, name, inputs, outputs, partial(execute, name)))
        moved |= {tensor.name: f"{name}:{port}" for port, tensor in enumerate(outputs)}
    for node in outer.node:
        node.input[:] = [
            moved.get(name if ":" in name else f"{name}:0", name) for name in node.input
        ]
    results = [moved.get(name, name) for name in output_names]

    def detect(frame: Any) -> Any:
        return tf.graph_util.import_graph_def(outer, {input_name: frame}, results, name="")

    function = tf.function(detect, autograph=False)
    # The host nodes' Python functions live only as long as the graph that they were made in.
    function.source_graph = graph
    return Offloaded(function, programs)


def _operations(graph: Any, calls: Sequence[Sequence[str]]) -> list[list[Any]]:
    """Constants belong to no call: each program gets its own copy of those that it reads."""
    names = [name for call in calls for name in call]
    if len(set(names)) < len(names):
        raise ValueError("a node is listed twice in the offload calls")
    wanted = [{graph.get_operation_by_name(name) for name in call} for call in calls]
    movable = [op for op in graph.get_operations() if op.type not in ("Const", "Placeholder")]
    groups = ([op for op in movable if op in call] for call in wanted)
    return [group for group in groups if group]


def _read_by(group: list[Any]) -> Iterable[Any]:
    return dict.fromkeys(tensor.ref() for op in group for tensor in op.inputs)


def _boundary(group: list[Any], results: Sequence[str]) -> tuple[list[Any], list[Any]]:
    inside = set(group)
    read = (reference.deref() for reference in _read_by(group))
    inputs = [tensor for tensor in read if tensor.op not in inside and tensor.op.type != "Const"]
    outputs = [
        tensor
        for op in group
        for tensor in op.outputs
        if tensor.name in results or not inside.issuperset(tensor.consumers())
    ]
    return inputs, outputs


def _program(call: str, group: list[Any], inputs: list[Any], outputs: list[Any]) -> Program:
    with tf.Graph().as_default() as inner:
        fed = [
            tf.compat.v1.placeholder(tensor.dtype, tensor.shape, name=f"{call}_input_{port}")
            for port, tensor in enumerate(inputs)
        ]
        sources = (reference.deref().op for reference in _read_by(group))
        constants = [op for op in sources if op.type == "Const"]
        body = tf.compat.v1.GraphDef()
        body.node.extend(op.node_def for op in constants + group)
        input_map = {tensor.name: stand_in for tensor, stand_in in zip(inputs, fed, strict=True)}
        tf.graph_util.import_graph_def(body, input_map, name="")
    return Program(
        call,
        inner.as_graph_def(add_shapes=True).SerializeToString(),
        [tensor.name for tensor in fed],
        [tensor.name for tensor in outputs],
    )


def _host_node(
    graph: Any, name: str, inputs: list[Any], outputs: list[Any], run: Callable[..., Any]
) -> Any:
    with graph.as_default():
        results = tf.numpy_function(run, inputs, [tensor.dtype for tensor in outputs], name=name)
    node = results[0].op.node_def
    node.attr["_output_shapes"].list.shape.extend(tensor.shape.as_proto() for tensor in outputs)
    return node
