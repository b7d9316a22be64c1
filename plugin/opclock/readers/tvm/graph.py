"""TVM's graph JSON: as compiled, or as the debug executor dumps it."""

import math
import re
from typing import Any

from msgspec import Struct

from opclock.decode.json_document import json_head, load_json
from opclock.io.source import ReadOptions, Source
from opclock.model.graph import Graph, Input, Node, Stage, Tensor
from opclock.model.recording import Recording
from opclock.model.roles import NodeRole
from opclock.readers.reader import Reader, Role

FORMAT = "tvm-graph"
_SIGNS = re.compile(r'"op"\s*:\s*"(?:tvm_op|param)"')
_BITS = re.compile(r"[a-z]+(\d+)")
_VARIABLES = ("null", "param")


class _Node(Struct):
    op: str = ""
    name: str = ""
    inputs: list[str | list[int]] = []
    """Names in a dump; as compiled, a node's index and its output."""
    attrs: dict[str, Any] = {}


class _Tensors(Struct):
    """One entry for each output of each node, in order."""

    shape: tuple[str, list[list[int]]] = ("", [])
    dltype: tuple[str, list[str]] = ("", [])


class _Graph(Struct):
    nodes: list[_Node] = []
    attrs: _Tensors | None = None


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    graph = load_json(source, recording.diagnostics, _Graph)
    known = graph.attrs or _Tensors()
    tensors = list(map(_tensor, known.dltype[1], known.shape[1]))
    nodes: list[Node] = []
    by_name: dict[str, Node] = {}
    first = 0
    for entry in graph.nodes:
        count = int(str(entry.attrs.get("num_outputs", 1)))
        node = Node(
            entry.name,
            "Variable" if entry.op in _VARIABLES else str(entry.attrs.get("func_name", entry.op)),
            inputs=[_input(source, nodes, by_name) for source in entry.inputs],
            outputs=tensors[first : first + count],
            attributes={key: str(value) for key, value in entry.attrs.items() if key != "T"},
            scope="",
            role=NodeRole.VARIABLE if entry.op in _VARIABLES else NodeRole.COMPUTE,
        )
        nodes.append(by_name.setdefault(entry.name, node))
        first += count
    if nodes:
        recording.graphs.append(Graph(list(by_name.values()), Stage.EXECUTED))
    return [recording]


def _input(source: str | list[int], nodes: list[Node], by_name: dict[str, Node]) -> Input:
    if isinstance(source, list):
        return Input(nodes[source[0]].name, source[1])
    # A dump does not say which output is read. Where they differ, a port past them has no size.
    outputs = by_name[source].outputs if source in by_name else []
    return Input(source, len(outputs) if len(set(outputs)) > 1 else 0)


def _tensor(dtype: str, shape: list[int]) -> Tensor:
    found = _BITS.fullmatch(dtype)
    bits = 8 if dtype in ("bool", "uint1") else int(found[1]) if found else None
    is_known = bits is not None and min(shape, default=0) >= 0
    return Tensor(dtype, tuple(shape), math.prod(shape) * (bits or 0) // 8 if is_known else None)


def _sniff(source: Source) -> bool:
    head = json_head(source)
    return head.startswith("{") and '"nodes"' in head and _SIGNS.search(head) is not None


READERS = (Reader(FORMAT, _sniff, _read, Role.GRAPH, names=("_tvmdbg_graph_dump.json",)),)
