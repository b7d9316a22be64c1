"""TensorFlow's graphs: GraphDef, MetaGraphDef, SavedModel, and those inside a RunMetadata."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from google.protobuf import descriptor_pb2, message_factory, text_format
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from opclock.decode import wire
from opclock.io.source import ReadOptions, Source
from opclock.model.graph import Graph, Input, Node, Stage
from opclock.model.recording import Recording
from opclock.readers.reader import Reader, Role
from opclock.readers.tensorflow.functions import Body, Expander
from opclock.readers.tensorflow.node_def import function_body, graph_body, parse_input, strings_of
from opclock.readers.tensorflow.tensors import tensor_of

__all__ = ["READERS", "graphs_of", "graphs_of_run_metadata", "parse_input", "tensor_of"]

_PARTITION_GRAPHS, _FUNCTION_GRAPHS = 3, 4
"""Fields of RunMetadata."""
_FUNCTION_STAGES = ((1, Stage.EXECUTED), (3, Stage.OPTIMIZED), (2, Stage.DEFINED))
"""Fields of RunMetadata.FunctionGraphs."""

_OP_NAME = re.compile(rb"[A-Za-z_][\w.>-]*")
_PRINTABLE = re.compile(rb"[^\x00-\x1f]*")
_FIRST_TEXT_FIELD = re.compile(r"(?:\s|#[^\n]*\n)*(\w+)\s*[:{<]")
_TEXT_OP = re.compile(r"""\bop\s*:\s*["']""")


def graphs_of(graph_def: bytes, stage: Stage, name: str = "") -> list[Graph]:
    """The main graph with its calls expanded, then each function of its library.

    Raises protobuf's DecodeError if the bytes are not a GraphDef.
    """
    return _graphs([graph_def], stage, name)


def graphs_of_run_metadata(run_metadata: wire.Buffer) -> list[Graph]:
    """A session's partitions as one graph, and each recorded function at each of its stages."""
    data = memoryview(run_metadata)
    functions = list(wire.nested(data, _FUNCTION_GRAPHS))
    # Beside functions, the outer partitions are only those of all the functions over again.
    partitions = [] if functions else list(wire.nested(data, _PARTITION_GRAPHS))
    graphs = _graphs(partitions, Stage.EXECUTED)
    for function in functions:
        for field, stage in _FUNCTION_STAGES:
            parts = list(wire.nested(function, field))
            graphs += _graphs(parts, stage, with_library=stage == Stage.EXECUTED)
    return [graph for graph in graphs if graph.nodes]


def _graphs(
    parts: Sequence[wire.Buffer], stage: Stage, name: str = "", *, with_library: bool = True
) -> list[Graph]:
    messages = [_message_type("GraphDef").FromString(bytes(part)) for part in parts]
    library = {f.signature.name: f for message in messages for f in message.library.function}

    @cache
    def body_of(function: str) -> Body | None:
        if function not in library:
            return None
        body = function_body(library[function], library)
        _open_neuron_ops(body.nodes, library[function].node_def)
        return body

    node_defs = [node_def for message in messages for node_def in message.node]
    main = graph_body(node_defs, library)
    _open_neuron_ops(main.nodes, node_defs)
    _connect_partitions(main.nodes, node_defs)
    expander = Expander(body_of)
    graphs = [Graph(expander.expand(main), stage, name)]
    for function in library if with_library else ():
        if body := body_of(function):
            graphs.append(Graph(expander.expand(body), Stage.DEFINED, function))
    return graphs


def _connect_partitions(nodes: list[Node], node_defs: Sequence[Any]) -> None:
    """Make each receive read from the send that names the same tensor."""

    def ends(*types: str) -> list[tuple[bytes, Node]]:
        pairs = zip(nodes, node_defs, strict=True)
        return [(its.attr["tensor_name"].s, node) for node, its in pairs if node.type in types]

    sends = dict(ends("_Send", "_HostSend"))
    for tensor, receive in ends("_Recv", "_HostRecv"):
        if tensor in sends:
            receive.inputs = [Input(sends[tensor].name), *receive.inputs]


def _open_neuron_ops(nodes: list[Node], node_defs: Sequence[Any]) -> None:
    for node, node_def in zip(nodes, node_defs, strict=True):
        if node.type != "NeuronOp":
            continue
        attributes = node_def.attr
        try:
            fused = _message_type("GraphDef").FromString(attributes["graph_def"].s)
        except DecodeError:
            node.attributes["graph_def"] = "unreadable"
            continue
        dtypes, shapes = attributes["input_dtypes"].list.type, attributes["input_shapes"].list.shape
        inputs = [parse_input(text) for text in strings_of(attributes, "input_names")]
        tensors = [
            tensor_of(dtypes[port] if port < len(dtypes) else 0, shape)
            for port, shape in enumerate(shapes)
        ]
        compiled = {source.node: tensor for source, tensor in zip(inputs, tensors, strict=False)}
        node.inner = Graph(
            [
                replace(inner, outputs=[compiled[inner.name]]) if inner.name in compiled else inner
                for inner in graph_body(fused.node, ()).nodes
            ],
            call=node.name,
            inputs=inputs,
            outputs=[parse_input(text) for text in strings_of(attributes, "output_names")],
            input_tensors=tensors,
            batch_axes=list(attributes["input_batch_axis"].list.i),
        )


@cache
def _message_type(name: str) -> Any:
    from tensorboard.compat.proto import graph_pb2, meta_graph_pb2

    if name != "SavedModel":
        return graph_pb2.GraphDef if name == "GraphDef" else meta_graph_pb2.MetaGraphDef
    # TensorBoard lacks this one message, which only wraps the others.
    meta_graph = meta_graph_pb2.MetaGraphDef.DESCRIPTOR
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(
        name="opclock/saved_model.proto", package="opclock.tf", dependency=[meta_graph.file.name]
    )
    file.message_type.add(name=name).field.add(
        name="meta_graphs",
        number=2,
        label=field.LABEL_REPEATED,
        type=field.TYPE_MESSAGE,
        type_name=f".{meta_graph.full_name}",
    )
    added = meta_graph.file.pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name[name])


def _is_node(data: wire.Buffer) -> bool:
    found = [(number, value) for number, _, value in wire.fields(data)]
    return (
        all(number <= 7 and not isinstance(value, int) for number, value in found)
        and all(_PRINTABLE.fullmatch(value) for number, value in found if number <= 4)
        and bool(wire.first(data, 1) and _OP_NAME.fullmatch(wire.first(data, 2)))
    )


def _is_graph(data: wire.Buffer) -> bool:
    known = {(3, wire.VARINT), *((number, wire.BYTES) for number in (1, 2, 4, 5))}
    return _holds_only(data, known) and _is_node(wire.first(data, 1) or wire.first(data, 2, 1, 3))


def _holds_only(data: wire.Buffer, known: set[tuple[int, int]]) -> bool:
    return all((number, wire_type) in known for number, wire_type, _ in wire.fields(data))


def _is_meta_graph(data: wire.Buffer) -> bool:
    if any(wire_type != wire.BYTES for _, wire_type, _ in wire.fields(data)):
        return False
    if graph := wire.first(data, 2):
        return _is_graph(graph)
    # The definitions of its operators come first, and can fill all that is looked at.
    definitions = list(wire.nested(data, 1, 2, 1))
    return (
        not wire.is_whole(data)
        and len(definitions) > 1
        and all(_OP_NAME.fullmatch(wire.first(op, 1)) for op in definitions[:-1])
    )


def _is_saved_model(data: wire.Buffer) -> bool:
    known = {(1, wire.VARINT), (2, wire.BYTES)}
    return _holds_only(data, known) and _is_meta_graph(wire.first(data, 2))


def _reader(
    format: str,
    message: str,
    is_binary: Callable[[wire.Buffer], bool],
    text_fields: tuple[str, ...],
    path_to_graph: tuple[int, ...],
) -> Reader:
    def is_text(source: Source) -> bool:
        first = _FIRST_TEXT_FIELD.match(source.head_text)
        if not first or first[1] not in text_fields:
            return False
        return bool(path_to_graph or _TEXT_OP.search(source.head_text))

    def read(source: Source, options: ReadOptions) -> list[Recording]:
        try:
            if is_text(source):
                parse = partial(text_format.Parse, allow_unknown_field=True)
                data = parse(source.read_text(), _message_type(message)()).SerializeToString()
            else:
                data = source.read_bytes()
            if source.cut_short or not wire.is_whole(data):
                raise DecodeError("it ends in the middle")
            parts = wire.nested(memoryview(data), *path_to_graph) if path_to_graph else [data]
            graphs = [graph for part in parts for graph in _graphs([part], Stage.DEFINED)]
        except (DecodeError, text_format.ParseError, RecursionError) as error:
            cause = f"this {message} is damaged or cut short ({str(error)[:200]}). Save it again."
            raise source.error(cause) from error
        return [Recording(source.path, format, graphs=graphs)]

    return Reader(
        format, lambda source: is_binary(source.head) or is_text(source), read, Role.GRAPH
    )


READERS = (
    _reader("tf-graphdef", "GraphDef", _is_graph, ("node", "library", "versions"), ()),
    _reader("tf-metagraph", "MetaGraphDef", _is_meta_graph, ("meta_info_def", "graph_def"), (2,)),
    _reader(
        "tf-savedmodel",
        "SavedModel",
        _is_saved_model,
        ("saved_model_schema_version", "meta_graphs"),
        (2, 2),
    ),
)
