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
        self._variables = {id(variable.handle): variable for variable in function.variables}
        self.parts: list[Part] = []
        """The nodes that compute anything, in the order run."""
        self._graph(function.graph, [*arguments, *map(Value, function.captured_inputs)], "")

    def _graph(
        self, graph: Any, arguments: Sequence[Value | None], above: str
    ) -> list[Value | None]:
        """Runs a graph and returns its outputs. None is a value that could not be computed."""
        values = dict(zip((tensor.name for tensor in graph.inputs), arguments, strict=True))
        for node in _in_order(graph.get_operations()):
            is_fed = node.outputs and node.outputs[0].name in values
            if not is_fed and node.type not in ("NoOp", "Placeholder"):
                results = self._node(
                    node, [values.get(tensor.name) for tensor in node.inputs], above
                )
                values.update(zip((tensor.name for tensor in node.outputs), results, strict=False))
        return [values.get(tensor.name) for tensor in graph.outputs]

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
        inputs = [value for value in given if value is not None]
        if node.type == "ReadVariableOp" and inputs:
            value = tf.raw_ops.ReadVariableOp(
                resource=inputs[0].tensor, dtype=node.get_attr("dtype")
            )
            return [Value(value, bool(self._weights(inputs)))]
        if node.type in _CALLS:
            name = node.get_attr("f").name
            definition = next(
                function for function in self._library.function if function.signature.name == name
            )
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
        part.layer.shapes = shapes_of([value.tensor for value in inputs])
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
        return [Value(tensor, learned and tensor.dtype.is_floating) for tensor in results]

    def _call(self, node: Any, inputs: list[Value]) -> Call:
        """Wraps the node as a call that runs alone.

        Axes and shapes stay constants, as in the graph. Data must not, or it is folded away.
        """
        fixed = {
            index: value.tensor
            for index, value in enumerate(inputs)
            if value.tensor.dtype == tf.resource
            or (index and value.is_constant and value.tensor.dtype.is_integer)
        }
        passed = [value for index, value in enumerate(inputs) if index not in fixed]
        return Call(
            partial(_run_alone, self._alone(node), fixed),
            [value.tensor for value in passed],
            [value.needs_gradient for value in passed],
            self._weights(inputs),
        )

    def _alone(self, node: Any) -> Any:
        """Builds a graph that holds only the node, after a placeholder for each of its inputs."""
        graph = tf.compat.v1.GraphDef(versions=node.graph.graph_def_versions)
        for index, tensor in enumerate(node.inputs):
            placeholder = graph.node.add(name=f"input_{index}", op="Placeholder")
            placeholder.attr["dtype"].type = tensor.dtype.as_datatype_enum
        copy = graph.node.add(name="node", op=node.type, device=node.device)
        copy.input.extend(placeholder.name for placeholder in graph.node[:-1])
        for key, value in node.node_def.attr.items():
            if key not in ("_class", "_output_shapes"):
                copy.attr[key].CopyFrom(value)
            if value.HasField("func") or value.list.func:
                graph.library.CopyFrom(self._library)
        return graph

    def _weights(self, inputs: list[Value]) -> list[Any]:
        found = (self._variables.get(id(value.tensor)) for value in inputs if self._training)
        return [variable for variable in found if variable is not None and variable.trainable]

    def _has_side_effects(self, node: Any, inputs: list[Value]) -> bool:
        """Whether the node has side effects. Changes to variables are undone, so do not count."""
        if not node.op_def.is_stateful or node.type.startswith(_HARMLESS):
            return False
        resources = [value.tensor for value in inputs if value.tensor.dtype == tf.resource]
        only_variables = all(id(resource) in self._variables for resource in resources)
        return not only_variables or not (resources or node.type in _CONTROL_FLOW)

    def _past_control_flow(self, node: Any) -> list[Value | None]:
        """Gets the result of an outermost loop or branch by running the graph up to this node."""
        is_loop_head = any(tensor.op.type == "NextIteration" for tensor in node.inputs)
        if node.type in ("Exit", "Merge") and not is_loop_head:
            try:
                return [Value(self._fetch(node.outputs[0]))]
            except tf.errors.OpError:
                return []
        return []

    def _fetch(self, tensor: Any) -> Any:
        def up_to_there(*given: Any) -> Any:
            names = (tensor.name for tensor in self._function.inputs)
            feeds = dict(zip(names, given, strict=False))
            return tf.import_graph_def(self._definition, feeds, [tensor.name])[0]

        values = [argument.tensor for argument in self._arguments]
        specs = list(map(tf.TensorSpec.from_tensor, values))
        return tf.compat.v1.wrap_function(up_to_there, specs)(*values)


def _in_order(nodes: list[Any]) -> list[Any]:
    """Returns the nodes in an order in which they can run.

    TensorFlow lists each node after its inputs, unless an old-style loop makes a cycle.
    """
    if not any(node.type == "NextIteration" for node in nodes):
        return nodes
    before = {
        node: [tensor.op for tensor in node.inputs if tensor.op.type != "NextIteration"]
        for node in nodes
    }
    return list(TopologicalSorter(before).static_order())


def _run_alone(graph: Any, fixed: dict[int, Any], *tensors: Any) -> Any:
    rest = iter(tensors)
    inputs = {
        placeholder.name: tf.compat.v1.get_default_graph().capture(fixed[index])
        if index in fixed
        else next(rest)
        for index, placeholder in enumerate(graph.node[:-1])
    }
    (node,) = tf.import_graph_def(graph, inputs, ["node"], name="alone")
    return list(node.outputs)


def _arguments(node: Any) -> str:
    values = {key: node.get_attr(key) for key in sorted(node.node_def.attr) if key[0] != "_"}
    return describe_arguments(
        {
            key: value.decode(errors="replace") if isinstance(value, bytes) else value
            for key, value in values.items()
        }
    )
