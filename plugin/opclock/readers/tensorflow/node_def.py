"""NodeDefs and FunctionDefs, as the model's nodes."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from opclock.model.arguments import Value
from opclock.model.graph import CONTROL, Input, Node
from opclock.model.roles import NodeRole
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.tensorflow.functions import Body, Callee
from opclock.readers.tensorflow.op_types import role_of
from opclock.readers.tensorflow.tensors import outputs_of, shape_of, tensor_of

_LONGEST_ATTRIBUTE = 200
_HIDDEN_ATTRIBUTES = frozenset(
    {"config", "config_proto", "executable", "graph_def", "fused_ops", "output_shapes", "metadata"}
    | {"send_device_incarnation", "debug_name", "N", "num_args", "num_host_args"}
)
_CALL_ATTRIBUTES = (
    "adj_x", "adj_y", "data_format", "dilations", "equation", "explicit_paddings", "fused_ops",
    "is_training", "ksize", "padding", "strides", "transpose_a", "transpose_b",
)  # fmt: skip
"""The attributes that decide how much work a call does."""
_HOLDS_DATA = frozenset({"Const", "HostConst", "NeuronOp"})
"""Types whose attributes can be large, and are seldom alike."""
_NEFF_UUID = slice(204, 220)

_NAMED_OUTPUTS = {
    "Switch": "output_false output_true",
    "Merge": "output value_index",
    "TopKV2": "values indices",
    "Unique": "y idx",
    "BroadcastGradientArgs": "r0 r1",
    "SoftmaxCrossEntropyWithLogits": "loss backprop",
    "SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
    "FusedBatchNormV3": "y batch_mean batch_variance reserve_space_1 reserve_space_2 "
    "reserve_space_3",
    "FusedBatchNormGradV3": "x_backprop scale_backprop offset_backprop",
    "StatelessRandomGetKeyCounter": "key counter",
}
"""Inside a function an output goes by name, and only TensorFlow has every operator's names."""
_LIST_OUTPUTS = frozenset({"output", "outputs", "components", "output_tensors", "offset"})


def parse_input(text: str) -> Input:
    """Read ``a``, ``a:1`` or ``^a``."""
    if text[:1] == "^":
        return Input(text[1:], CONTROL)
    if ":" not in text:
        return Input(text)
    name, _, port = text.rpartition(":")
    return Input(name, int(port)) if name and port.isdecimal() else Input(text)


def graph_body(node_defs: Iterable[Any], functions: Container[str]) -> Body:
    """Convert NodeDefs. ``functions`` holds the names of those that can be called."""
    body = Body([], {})
    # Most nodes differ from an earlier one only in their name and their inputs.
    known: dict[tuple[object, ...], tuple[Node, list[Callee]]] = {}
    for node_def in node_defs:
        op, name, stated = node_def.op, node_def.name, node_def.attr
        key: tuple[object, ...] = (op, node_def.device)
        if op in _HOLDS_DATA:
            key += (len(body.nodes),)
        elif stated:
            key += (frozenset([(own, stated[own].SerializeToString()) for own in stated]),)
        if key not in known:
            # Looking up a missing key in a protobuf map would add it.
            attributes = dict(stated)
            known[key] = _node(node_def, attributes), _callees(op, attributes, functions)
        alike, callees = known[key]
        body.nodes.append(
            replace(alike, name=name, inputs=list(map(parse_input, node_def.input[:])))
        )
        if callees:
            body.callees[name] = callees
    return body


def function_body(function: Any, functions: Container[str]) -> Body:
    body = graph_body(function.node_def, functions)
    by_name = {node.name: node for node in body.nodes}

    def numbered(source: Input) -> Input:
        name, _, output = source.node.partition(":")
        producer = by_name.get(name)
        if not output or producer is None:
            return source
        names = _NAMED_OUTPUTS.get(producer.type, "").split()
        if output in names:
            return Input(name, names.index(output))
        if len(producer.outputs) > 1 and output not in _LIST_OUTPUTS:
            producer.outputs = []  # No size is better than another output's size.
        return Input(name, source.port)

    for node in body.nodes:
        node.inputs = [numbered(source) for source in node.inputs]
    arguments = []
    for index, argument in enumerate(function.signature.input_arg):
        stated = dict(function.arg_attr[index].attr) if index in function.arg_attr else {}
        shapes = stated["_output_shapes"].list.shape if "_output_shapes" in stated else ()
        tensor = tensor_of(argument.type, shapes[0] if shapes else None)
        arguments.append(Node(argument.name, "_Arg", outputs=[tensor], role=NodeRole.INPUT))
    returned = dict(function.ret)
    results = (returned.get(result.name, result.name) for result in function.signature.output_arg)
    return body._replace(
        arguments=tuple(arguments), results=tuple(numbered(parse_input(text)) for text in results)
    )


def strings_of(attributes: Mapping[str, Any], name: str) -> list[str]:
    values = attributes[name].list.s if name in attributes else ()
    return [value.decode(errors="replace") for value in values]


def _node(node_def: Any, attributes: Mapping[str, Any]) -> Node:
    """Without its inputs."""
    shown = {
        name: text
        for name, value in sorted(attributes.items())
        if not name.startswith("_") and name not in _HIDDEN_ATTRIBUTES
        if 0 < len(text := _attribute_text(value)) <= _LONGEST_ATTRIBUTE
    }
    executable = attributes["executable"].s if "executable" in attributes else b""
    is_compiled = node_def.op == "NeuronOp" and len(executable) >= _NEFF_UUID.stop
    return Node(
        node_def.name,
        node_def.op,
        device_name(node_def.device),
        [],
        outputs_of(node_def.op, attributes),
        strings_of(attributes, "fused_ops"),
        shown,
        program=executable[_NEFF_UUID].hex() if is_compiled else "",
        role=role_of(node_def.op),
        call_attributes=tuple(
            (name, _attribute_value(attributes[name]))
            for name in _CALL_ATTRIBUTES
            if name in attributes
        ),
    )


def _attribute_value(value: Any) -> Value:
    kind = value.WhichOneof("value")
    if kind == "s":
        return str(value.s.decode(errors="replace"))
    if kind == "list":
        return (*value.list.i, *(text.decode(errors="replace") for text in value.list.s))
    return bool(value.b) if kind == "b" else None


def _attribute_text(value: Any) -> str:
    """Empty for what says little: types, tensors, and switches that are off."""
    kind = value.WhichOneof("value")
    if kind == "s":
        text = str(value.s[: _LONGEST_ATTRIBUTE + 1].decode(errors="replace"))
        return text if text.isprintable() else ""
    if kind == "i":
        return str(value.i)
    if kind == "f":
        return f"{value.f:.6g}"
    if kind == "b":
        return "true" if value.b else ""
    if kind == "func":
        return str(value.func.name)
    if kind == "list":
        shapes = (shape_of(shape) for shape in value.list.shape)
        items = [*value.list.i, *("?" if shape is None else list(shape) for shape in shapes)]
        return ", ".join(map(str, items))
    return ""


def _callees(op: str, attributes: Mapping[str, Any], functions: Container[str]) -> list[Callee]:
    if "_XlaMustCompile" in attributes and attributes["_XlaMustCompile"].b:
        return []  # It runs as one compiled program, so the function's own nodes never run.
    if op in functions:
        return [Callee(op)]
    if op in ("Case", "StatelessCase") and "branches" in attributes:
        branches = attributes["branches"].list.func
        return [Callee(branch.name, f"branch{n}", 1) for n, branch in enumerate(branches)]
    roles: dict[str, tuple[str, int]] = {}
    if op in ("PartitionedCall", "StatefulPartitionedCall", "TPUPartitionedCall"):
        roles = {"f": ("", 0)}
    elif op in ("While", "StatelessWhile"):
        roles = {"cond": ("cond", 0), "body": ("body", 0)}
    elif op in ("If", "StatelessIf"):
        roles = {"then_branch": ("then", 1), "else_branch": ("else", 1)}
    return [
        Callee(attributes[name].func.name, *role)
        for name, role in roles.items()
        if name in attributes
    ]
