"""The graph of an ONNX model, read without its weights and without the onnx package."""

import math
import mmap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from opclock.decode import wire
from opclock.io.source import ReadOptions, Source
from opclock.model.arguments import Value
from opclock.model.graph import Graph, Input, Node, Stage, Tensor
from opclock.model.recording import Recording
from opclock.model.roles import NodeRole
from opclock.readers.onnx_runtime.roles import role_of
from opclock.readers.reader import Reader, Role
from opclock.schemas import message_class

FORMAT = "onnx"

_IR_VERSION, _GRAPH, _OPSETS = 1, 7, 8
_MODEL_FIELDS = {_IR_VERSION: wire.VARINT, 5: wire.VARINT} | dict.fromkeys(
    (2, 3, 4, 6, _GRAPH, _OPSETS, 14, 20, 25, 26), wire.BYTES
)
_NODES, _WEIGHTS, _INPUTS, _OUTPUTS, _VALUES = 1, 5, 11, 12, 13
_OP_TYPE = 4
_DIMS, _DATA_TYPE, _TENSOR_NAME = 1, 2, 8
_RUNTIME_DOMAIN = b"com.microsoft.experimental"
"""ONNX Runtime lists every domain that it knows in the models that it saves."""
_DTYPES: dict[int, tuple[str, int | None]] = dict(enumerate([
    ("", None), ("float32", 32), ("uint8", 8), ("int8", 8), ("uint16", 16), ("int16", 16),
    ("int32", 32), ("int64", 64), ("string", None), ("bool", 8), ("float16", 16), ("float64", 64),
    ("uint32", 32), ("uint64", 64), ("complex64", 64), ("complex128", 128), ("bfloat16", 16),
    ("float8e4m3fn", 8), ("float8e4m3fnuz", 8), ("float8e5m2", 8), ("float8e5m2fnuz", 8),
    ("uint4", 4), ("int4", 4), ("float4e2m1", 4),
]))  # fmt: skip
_BITS = dict(_DTYPES.values())
_LONGEST_ATTRIBUTE = 200


class Model(NamedTuple):
    graph: Graph
    unnamed: dict[str, bool]
    """The nodes named after their type and position, and whether each is in a subgraph."""


def scope_of(name: str) -> str:
    """The scope in a node's name. PyTorch's exporter names a node ``/encoder/layers.0/Gemm``."""
    return name.rpartition("/")[0].strip("/ ")


def tensor_of(dtype: str, shape: tuple[int, ...] | None) -> Tensor:
    bits = _BITS.get(dtype)
    if bits is None or shape is None or min(shape, default=0) < 0:
        return Tensor(dtype, shape)
    size = -(-math.prod(shape) * bits // 8)
    return Tensor(dtype, shape, size if size < 2**62 else None)


def read_model(source: Source) -> Model:
    data = _content(source)
    source.cut_short |= not wire.is_whole(data)
    builder = _Builder()
    try:
        builder.add_graph(next(wire.nested(data, _GRAPH), b""), {}, None)
    except (DecodeError, RecursionError) as error:
        raise source.error(f"this ONNX model is damaged ({error})") from error
    if not builder.nodes:
        raise source.error("this ONNX model holds no nodes")
    is_optimized = any(domain == _RUNTIME_DOMAIN for domain in wire.nested(data, _OPSETS, 1))
    stage = Stage.OPTIMIZED if is_optimized else Stage.DEFINED
    return Model(Graph(list(builder.nodes.values()), stage), builder.unnamed)


def _content(source: Source) -> memoryview:
    """The file's bytes, memory-mapped where possible so that the weights stay on disk."""
    with source.open() as file:
        try:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except (OSError, ValueError):
            return memoryview(file.read())


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.unnamed: dict[str, bool] = {}

    def add_graph(
        self, data: wire.Buffer, outer: dict[bytes, Input], owner: Node | None
    ) -> list[Input]:
        """Add a graph's nodes, and return its outputs. A subgraph sees the tensors around it."""
        parts: dict[int, list[wire.Buffer]] = defaultdict(list)
        for number, wire_type, value in wire.fields(data):
            if wire_type == wire.BYTES:
                parts[number].append(value)
        inputs, outputs, values = (
            dict(map(_value, parts[field])) for field in (_INPUTS, _OUTPUTS, _VALUES)
        )
        tensors = values | outputs
        makers = dict(outer)
        made = [
            (message, self._add_node(message, index, tensors, owner))
            for index, message in _nodes(parts)
        ]
        for message, node in made:
            makers |= {name: Input(node.name, port) for port, name in enumerate(message.output)}
        weights = dict(map(_weight, parts[_WEIGHTS]))
        for name, tensor in (inputs | weights).items():
            # A subgraph's input stands for a tensor of the node that owns it.
            kind, role = "Input", NodeRole.IDENTITY if owner else NodeRole.INPUT
            if name in weights:
                kind, role = "Initializer", NodeRole.CONSTANT
            given = Node(_text(name), kind, outputs=[tensor], role=role)
            makers[name] = Input(self._add(given).name)
        for message, node in made:
            node.inputs = [makers[name] for name in message.input if name and name in makers]
            for attribute in message.attribute:
                if attribute.g:
                    node.inputs += self.add_graph(memoryview(attribute.g), makers, node)
                    node.call_attributes = None
            for name, source in zip(message.input, node.inputs, strict=False):
                if name in weights and (weight := self.nodes[source.node]).scope is None:
                    weight.scope = node.scope
        return [makers[name] for name in outputs if name in makers]

    def _add_node(
        self, message: Any, index: int, tensors: dict[bytes, Tensor], owner: Node | None
    ) -> Node:
        op_type = _text(message.op_type)
        # This is the name that ONNX Runtime's profiler gives to a node without one.
        name = _text(message.name) or f"{op_type}_{index}"
        node = Node(
            name,
            op_type,
            outputs=[tensors.get(output, Tensor()) for output in message.output],
            attributes={
                _text(attribute.name): text
                for attribute in message.attribute
                if (text := _shown(attribute))
            },
            scope=scope_of(name),
            role=role_of(op_type),
            call_attributes=tuple(
                (_text(attribute.name), value)
                for attribute in message.attribute
                if (value := _attribute_value(attribute)) is not None
            ),
        )
        self._add(node)
        if not message.name:
            self.unnamed[node.name] = owner is not None
        return node

    def _add(self, node: Node) -> Node:
        """Add a node, renaming it if its name is taken.

        Names can clash: nodes and tensors have separate names in ONNX, and each subgraph has its
        own.
        """
        if node.name in self.nodes:
            node.name = f"{node.name} [{len(self.nodes)}]"
        self.nodes[node.name] = node
        return node


def _nodes(parts: dict[int, list[wire.Buffer]]) -> Iterator[tuple[int, Any]]:
    """Yield each node with the index that ONNX Runtime gives it.

    Constants are not counted, because the runtime turns them into weights.
    """
    index = 0
    for data in parts[_NODES]:
        message = message_class("OnnxNode").FromString(bytes(data))
        yield index, message
        index += message.op_type != b"Constant"


def _value(data: wire.Buffer) -> tuple[bytes, Tensor]:
    message = message_class("OnnxValue").FromString(bytes(data))
    tensor = message.type.tensor_type
    dims = tuple(dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim)
    dtype = _DTYPES.get(tensor.elem_type, _DTYPES[0])[0]
    return message.name, tensor_of(dtype, dims if tensor.HasField("shape") else None)


def _weight(data: wire.Buffer) -> tuple[bytes, Tensor]:
    dims: list[int] = []
    name, dtype = b"", ""
    for number, wire_type, value in wire.fields(data):
        if number == _DIMS:
            dims += _packed(value) if wire_type == wire.BYTES else [value]
        elif number == _DATA_TYPE and wire_type == wire.VARINT:
            dtype = _DTYPES.get(value, _DTYPES[0])[0]
        elif number == _TENSOR_NAME and wire_type == wire.BYTES:
            name = bytes(value)
    return name, tensor_of(dtype, tuple(map(wire.signed, dims)))


def _packed(data: wire.Buffer) -> Iterator[int]:
    position = 0
    while position < len(data) and data[-1] < 0x80:
        value, position = wire.read_varint(data, position)
        yield value


def _attribute_value(attribute: Any) -> Value:
    """An attribute's value.

    None for a tensor, a subgraph, or anything long, such as a compiled program.
    """
    if attribute.HasField("f"):
        return float(f"{attribute.f:g}")
    if attribute.HasField("i"):
        return int(attribute.i)
    if max(len(attribute.ints), len(attribute.s)) > _LONGEST_ATTRIBUTE:
        return None
    return tuple(attribute.ints) or _text(attribute.s) or None


def _shown(attribute: Any) -> str:
    if attribute.HasField("f"):
        return f"{attribute.f:g}"
    if attribute.HasField("i"):
        return str(attribute.i)
    text = str(attribute.ints[:_LONGEST_ATTRIBUTE]) if attribute.ints else ""
    return (text or _text(attribute.s[:_LONGEST_ATTRIBUTE]))[:_LONGEST_ATTRIBUTE]


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def is_model(source: Source) -> bool:
    head = source.head
    if head[:1] != bytes([_IR_VERSION << 3]):
        return False
    found = [(number, wire_type) for number, wire_type, _ in wire.fields(head)]
    op_type = wire.first(head, _GRAPH, _NODES, _OP_TYPE)
    is_known = all(_MODEL_FIELDS.get(number) == wire_type for number, wire_type in found)
    return is_known and op_type.isascii() and op_type[:1].isalpha()


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    return [Recording(source.path, FORMAT, graphs=[read_model(source).graph])]


READER = Reader(FORMAT, is_model, _read, Role.GRAPH)
