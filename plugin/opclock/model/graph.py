"""Data-flow graphs: as readers find them, and merged with what ran.

The structs that a graph has by the thousand form no cycles, so the garbage collector skips them.
"""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

import numpy as np
from msgspec import Struct, field

from opclock.columns.arrays import Ints
from opclock.columns.records import Records
from opclock.model import arguments
from opclock.model.roles import NodeRole

CONTROL = -1
"""The port of an edge that orders two nodes but carries no tensor."""


class Tensor(Struct, frozen=True, gc=False):
    dtype: str = ""
    shape: tuple[int, ...] | None = None
    """None if the rank is unknown; -1 for an unknown dimension."""
    bytes: int | None = None

    def as_argument(self) -> arguments.Tensor | None:
        """The same tensor among an event's arguments. None if its rank is unknown."""
        return None if self.shape is None else arguments.Tensor(_plain(self.dtype), self.shape)


@lru_cache(maxsize=256)
def _plain(dtype: str) -> str:
    return re.sub(r"^(float[48])[_e].*", r"\1", dtype.removeprefix("q"))


def as_outputs(tensors: Iterable[Tensor]) -> tuple[arguments.Tensor, ...]:
    """Tensors as an event's outputs. One of unknown rank keeps its place, with an unknown size."""
    return tuple(tensor.as_argument() or arguments.Tensor("", (-1,)) for tensor in tensors)


class Input(Struct, frozen=True, gc=False):
    node: str
    port: int = 0


class Node(Struct, gc=False):
    name: str
    type: str
    device: str = ""
    """As in ``Lane.device``; empty if not stated."""
    inputs: list[Input] = []
    outputs: list[Tensor] = []
    fused: list[str] = []
    """The types that were fused into it."""
    attributes: dict[str, str] = {}
    scope: str | None = None
    """Its layer, where the name does not say it."""
    program: str = ""
    """The id of the compiled program that it runs, if it has one."""
    inner: "Graph | None" = None
    """The graph that it runs on a device."""
    in_host_memory: bool = False
    """It is part of a device's program, but its tensor lies in the host's memory."""
    call_attributes: tuple[tuple[str, arguments.Value], ...] | None = None
    """Typed attributes for the arguments of its calls. None: its calls take no arguments from the
    graph, because its inputs are not those of the operator's signature."""
    role: NodeRole = NodeRole.COMPUTE


class Stage(IntEnum):
    """How close a graph is to what ran. Of two that fit equally, the later stage is used."""

    REBUILT = 0
    """Made from the timings themselves, which name each node's inputs."""
    DEFINED = 1
    OPTIMIZED = 2
    EXECUTED = 3


class Graph(Struct):
    nodes: list[Node]
    stage: Stage = Stage.DEFINED
    name: str = ""
    call: str = ""
    """For an inner graph: the name of the host node that runs it, or its operators' program."""
    inputs: list[Input] = []
    """For an inner graph: the nodes that stand for the call's inputs, in port order."""
    outputs: list[Input] = []
    """For an inner graph: the tensors that are the call's outputs, in port order."""
    input_tensors: list[Tensor] = []
    """For an inner graph: the call's inputs as compiled, so with the compiled batch size."""
    batch_axes: list[int] = []
    """For an inner graph: the axis along which each input is cut into batches, or -1."""
    of_modules: bool = False
    """It holds only the operators that modules call, and the rest belong beside those."""


class MergedNode(Struct, gc=False):
    key: str
    """Unique and stable. A timed node has its operator's key."""
    path: tuple[str, ...]
    """Where it is drawn: its enclosing scopes and calls, then its own label."""
    node: Node
    """As defined, but with the type that ran and the measured outputs. Follow edges, not inputs."""
    ops: list[int] = []
    """Its operators; none if it was never timed."""
    on_device: bool = False
    call: int | None = None
    """The node that it runs inside."""


class Edge(Struct, frozen=True, gc=False):
    source: int
    target: int
    port: int = 0
    """The source's output."""
    bytes: int | None = None
    crosses: bool = False
    """One end is on the host and the other on a device."""


class MergedGraph(Struct):
    """Host and device nodes in one graph. Every operator has a node, even if no graph held it."""

    nodes: Records[MergedNode] = field(default_factory=lambda: Records.of(MergedNode, []))
    edges: Records[Edge] = field(default_factory=lambda: Records.of(Edge, []))
    stage: Stage | None = None
    """None where there is no usable graph, and the nodes are only the operators' hierarchy."""
    matched_share: float | None = None
    """The share of graph-operator time that found its node. None if no graph was given."""
    mismatch: bool = False
    """The graph that was given is not the one that ran, and is not the one shown."""

    def inner_nodes(self) -> tuple[Ints, Ints]:
        """The nodes that run inside another, and for each that other."""
        calls = self.nodes.values("call")
        inner = [(node, call) for node, call in enumerate(calls) if call is not None]
        nodes, around = np.array(inner, np.int64).reshape(-1, 2).T
        return nodes, around
