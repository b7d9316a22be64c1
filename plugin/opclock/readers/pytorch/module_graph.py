"""The data flow that opclock records beside a PyTorch trace. It is user data: only add to node."""

import msgspec
from msgspec import Struct

from opclock.decode.json_document import json_head, load_json
from opclock.io.source import ReadOptions, Source
from opclock.model.graph import Graph, Input, Node, Stage, Tensor
from opclock.model.recording import Recording
from opclock.model.roles import NodeRole
from opclock.readers.reader import Reader, Role

FORMAT = "opclock-module-graph"
INPUT = "Placeholder"
"""The type of a tensor that comes from outside the step."""

_VERSION = 1


class FlowNode(Struct, omit_defaults=True):
    """One call of an operator by a module."""

    name: str
    """As the operator is named in the trace: ``encoder/0/aten::linear``.

    A step's later calls end in ``(call 2)`` and so on. The first call's node has the time of all.
    """
    type: str
    scope: str = ""
    module: str = ""
    """The module's class."""
    in_root: bool = False
    """The module is the whole model, whose name its modules do not repeat."""
    inputs: list[Input] = []
    outputs: list[Tensor] = []
    """Those that were read, one for each distinct shape."""


class _File(Struct):
    format: str
    version: int
    nodes: list[FlowNode] = []


def encode(nodes: list[FlowNode]) -> bytes:
    return msgspec.json.encode(_File(FORMAT, _VERSION, nodes))


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    file = load_json(source, recording.diagnostics, _File)
    if file.version > _VERSION:
        raise source.error(f"it has format version {file.version}. Upgrade opclock to read node.")
    nodes = [
        Node(
            node.name,
            node.type,
            inputs=node.inputs,
            outputs=node.outputs,
            attributes={"module": node.module} if node.module else {},
            scope="" if node.in_root else node.scope,
            role=NodeRole.INPUT if node.type == INPUT else NodeRole.COMPUTE,
        )
        for node in file.nodes
    ]
    recording.graphs += [Graph(nodes, Stage.EXECUTED, of_modules=True)] if nodes else []
    return [recording]


READERS = (
    Reader(FORMAT, lambda source: f'"{FORMAT}"' in json_head(source)[:64], _read, Role.GRAPH),
)
