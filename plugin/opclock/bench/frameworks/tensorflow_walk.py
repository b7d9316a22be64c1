"""Runs a graph one node at a time, which gives every node its real inputs."""

from collections.abc import Sequence
from functools import partial
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph

from opclock.bench.frameworks import tensorflow_engine as engine
from opclock.bench.subject import Call, Part, describe_arguments, reason_of
from opclock.bench.values import shapes_of
from opclock.model.benchmark import Layer

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_FORWARDING = ("Identity", "IdentityN", "PlaceholderWithDefault")
_OLD_CONTROL_FLOW = ("Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond")
_HARMLESS = ("Random", "Stateless", "Truncated", "Multinomial", "Assert", "LookupTableFind")
_CONTROL_FLOW = ("While", "If", "Case")


class Value(NamedTuple):
    tensor: Any
    needs_gradient: bool = False
    is_constant: bool = False


class Walk:
    def __init__(self, function: Any, arguments: list[Value], training: bool) -> None:
        """Runs a concrete function once."""
        self._function, self._arguments, self._training = function, arguments, training
        self._definition = function.graph.as_graph_def()
        self._library = self._definition.library
        self._variables = {id(it.handle): it for it in function.variables}
        self.parts: list[Part] = []
        """The nodes that compute anything, in the order run."""
        self._graph(function.graph, [*arguments, *map(Value, function.captured_inputs)], "")

    def _graph(
        self, graph: Any, arguments: Sequence[Value | None], above: str
    ) -> list[Value | None]:
        """None stands for a value that could not be computed."""
        values = dict(zip((it.name for it in graph.inputs), arguments, strict=True))
        for node in _in_order(graph.get_operations()):
            is_fed = node.outputs and node.outputs[0].name in values
            if not is_fed and node.type not in ("NoOp", "Placeholder"):
                results = self._node(node, [values.get(it.name) for it in node.inputs], above)
                values.update(zip((it.name for it in node.outputs), results, strict=False))
        return [values.get(it.name) for it in graph.outputs]

    def _node(self, node: Any, given: list[Value | None], above: str) -> Sequence[Value | None]:
        if node.type in _FORWARDING:
            return given
        if node.type == "Const":
            return [
                Value(
                    tf.constant(tf.make_ndarray(node.get_attr("value")), node.outputs[0].dtype),
                    is_constant=True,
                )
            ]
        inputs = [it for it in given if it is not None]
        if node.type == "ReadVariableOp" and inputs:
            value = tf.raw_ops.ReadVariableOp(
                resource=inputs[0].tensor, dtype=node.get_attr("dtype")
            )
            return [Value(value, bool(self._weights(inputs)))]
        if node.type in _CALLS:
            name = node.get_attr("f").name
            definition = next(it for it in self._library.function if it.signature.name == name)
            return self._graph(function_def_to_graph(definition), given, f"{above}{node.name}/")
        name = above + node.name
        layer = Layer(name=name, scope=name.rpartition("/")[0], type=node.type)
        layer.arguments = _arguments(node)
        self.parts.append(Part(layer))
        if node.type in _OLD_CONTROL_FLOW:
            layer.reason = "It steers a loop or branch, and cannot run without the rest of it."
            return self._past_control_flow(node)
        if len(inputs) < len(given):
            layer.reason = "It is inside a loop or branch, or follows a node that could not run."
            return []
        return self._run(node, inputs, self.parts[-1])

    def _run(self, node: Any, inputs: list[Value], part: Part) -> list[Value]:
        call = self._call(node, inputs)
        part.layer.shapes = shapes_of([it.tensor for it in inputs])
        try:
            results = engine.concrete(call)(*call.tensors)
        except Exception as error:
            part.layer.reason = f"It failed with {reason_of(error)}"
            return []
        part.layer.device = engine.device_of([*results, *call.tensors])
        learned = bool(call.weights) or any(call.needs_gradient)
        if self._has_side_effects(node, inputs):
            part.layer.reason = "It has side effects that could not be undone."
        else:
            part.forward = engine.forward(call)
            part.backward = engine.backward(call) if learned else None
        return [Value(it, learned and it.dtype.is_floating) for it in results]

    def _call(self, node: Any, inputs: list[Value]) -> Call:
        """Axes and shapes stay constants, as in the graph. Data must not, or it is folded away."""
        fixed = {
            index: it.tensor
            for index, it in enumerate(inputs)
            if it.tensor.dtype == tf.resource
            or (index and it.is_constant and it.tensor.dtype.is_integer)
        }
        passed = [it for index, it in enumerate(inputs) if index not in fixed]
        return Call(
            partial(_run_alone, self._alone(node), fixed),
            [it.tensor for it in passed],
            [it.needs_gradient for it in passed],
            self._weights(inputs),
        )

    def _alone(self, node: Any) -> Any:
        """A graph of placeholders, and then the node."""
        graph = tf.compat.v1.GraphDef(versions=node.graph.graph_def_versions)
        for index, tensor in enumerate(node.inputs):
            placeholder = graph.node.add(name=f"input_{index}", op="Placeholder")
            placeholder.attr["dtype"].type = tensor.dtype.as_datatype_enum
        copy = graph.node.add(name="node", op=node.type, device=node.device)
        copy.input.extend(it.name for it in graph.node[:-1])
        for key, value in node.node_def.attr.items():
            if key not in ("_class", "_output_shapes"):
                copy.attr[key].CopyFrom(value)
            if value.HasField("func") or value.list.func:
                graph.library.CopyFrom(self._library)
        return graph

    def _weights(self, inputs: list[Value]) -> list[Any]:
        found = (self._variables.get(id(it.tensor)) for it in inputs if self._training)
        return [it for it in found if it is not None and it.trainable]

    def _has_side_effects(self, node: Any, inputs: list[Value]) -> bool:
        """Changes to variables do not count, since they are put back."""
        if not node.op_def.is_stateful or node.type.startswith(_HARMLESS):
            return False
        resources = [it.tensor for it in inputs if it.tensor.dtype == tf.resource]
        only_variables = all(id(it) in self._variables for it in resources)
        return not only_variables or not (resources or node.type in _CONTROL_FLOW)

    def _past_control_flow(self, node: Any) -> list[Value | None]:
        """What leaves an outermost loop or branch is had by running the graph up to there."""
        is_loop_head = any(it.op.type == "NextIteration" for it in node.inputs)
        if node.type in ("Exit", "Merge") and not is_loop_head:
            try:
                return [Value(self._fetch(node.outputs[0]))]
            except tf.errors.OpError:
                return []
        return []

    def _fetch(self, tensor: Any) -> Any:
        def up_to_there(*given: Any) -> Any:
            names = (it.name for it in self._function.inputs)
            feeds = dict(zip(names, given, strict=False))
            return tf.import_graph_def(self._definition, feeds, [tensor.name])[0]

        values = [it.tensor for it in self._arguments]
        specs = list(map(tf.TensorSpec.from_tensor, values))
        return tf.compat.v1.wrap_function(up_to_there, specs)(*values)


def _in_order(nodes: list[Any]) -> list[Any]:
    """TensorFlow lists each node after its inputs, unless an old-style loop makes a cycle."""
    if not any(it.type == "NextIteration" for it in nodes):
        return nodes
    before = {
        node: [it.op for it in node.inputs if it.op.type != "NextIteration"] for node in nodes
    }
    return list(TopologicalSorter(before).static_order())


def _run_alone(graph: Any, fixed: dict[int, Any], *tensors: Any) -> Any:
    rest = iter(tensors)
    inputs = {
        it.name: tf.compat.v1.get_default_graph().capture(fixed[index])
        if index in fixed
        else next(rest)
        for index, it in enumerate(graph.node[:-1])
    }
    (node,) = tf.import_graph_def(graph, inputs, ["node"], name="alone")
    return list(node.outputs)


def _arguments(node: Any) -> str:
    values = {key: node.get_attr(key) for key in sorted(node.node_def.attr) if key[0] != "_"}
    return describe_arguments(
        {
            key: it.decode(errors="replace") if isinstance(it, bytes) else it
            for key, it in values.items()
        }
    )
