"""The merged graph while it is put together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from opclock.link.graph.names import path_of
from opclock.model.graph import CONTROL, MergedNode, Node, Tensor
from opclock.model.operators import Operator
from opclock.readers.tensorflow.names import sender_of

Source = tuple[int, int]
"""A node's index, and one of its outputs."""
UNKNOWN = -1
"""In place of a node that no graph holds. It keeps the later inputs at their positions."""
UNKNOWN_PORT = 1 << 30
_UNKNOWN_TENSOR = Tensor()


@dataclass
class Draft:
    operators: Sequence[Operator]
    nodes: list[MergedNode] = field(default_factory=list)
    inputs: list[list[Source]] = field(default_factory=list)
    """By node."""
    node_of: dict[int, int] = field(default_factory=dict)
    """By operator."""

    def add(self, node: Node, path: tuple[str, ...], call: int | None = None) -> int:
        self.nodes.append(MergedNode("", path, node, [], call=call))
        self.inputs.append([])
        return len(self.nodes) - 1

    def add_graph(self, nodes: Iterable[Node], call: int | None = None) -> dict[str, int]:
        """Add nodes and the edges between them. Of two with one name, the first is kept."""
        kept: dict[str, Node] = {}
        for node in nodes:
            kept.setdefault(node.name, node)
        by_name = dict(zip(kept, count(len(self.nodes))))
        self.nodes += [
            MergedNode("", path_of(name, node.scope), node, [], False, call)
            for name, node in kept.items()
        ]
        self.inputs += [
            [self._source(by_name, source.node, source.port) for source in node.inputs]
            for node in kept.values()
        ]
        return by_name

    def add_operator(self, op: int, scope: str | None, call: int | None = None) -> int:
        """Give an operator that no graph holds a node of its own."""
        operator = self.operators[op]
        node = Node(operator.name, operator.type, role=operator.role)
        self.node_of[op] = index = len(self.nodes)
        self.nodes.append(MergedNode("", path_of(operator.name, scope), node, [op], False, call))
        self.inputs.append([])
        return index

    def attach(self, op: int, index: int) -> None:
        merged, ran_as = self.nodes[index], self.operators[op].type
        merged.ops.append(op)
        self.node_of[op] = index
        if ran_as and ran_as != merged.node.type:
            defined = {"defined as": merged.node.type} if merged.node.type else {}
            attributes = merged.node.attributes | defined
            role = self.operators[op].role
            merged.node = replace(merged.node, type=ran_as, role=role, attributes=attributes)

    def learn_outputs(self, index: int, better: Sequence[Tensor], *, measured: bool) -> None:
        """Fill in what is unknown of a node's outputs. A measurement also replaces what is not."""
        if not better:
            return
        merged = self.nodes[index]
        outputs = list(merged.node.outputs)
        outputs += [Tensor()] * (len(better) - len(outputs))
        for port, (own, other) in enumerate(zip(outputs, better, strict=False)):
            if other.shape is None and other.bytes is None:
                continue
            if measured or (own.bytes is None and own.dtype in ("", other.dtype)):
                outputs[port] = other
            elif own.shape is None:
                outputs[port] = Tensor(own.dtype, other.shape)
        merged.node = replace(merged.node, outputs=outputs)

    def tensor(self, source: Source) -> Tensor:
        index, port = source
        outputs = self.nodes[index].node.outputs if index != UNKNOWN else ()
        return outputs[port] if 0 <= port < len(outputs) else _UNKNOWN_TENSOR

    def data_inputs(self, index: int) -> list[Source]:
        return [source for source in self.inputs[index] if source[1] != CONTROL]

    def input_tensors(self) -> list[tuple[Tensor, ...]]:
        """By node: what its data inputs carry."""
        return [
            tuple([self.tensor(source) for source in sources if source[1] != CONTROL])
            if sources
            else ()
            for sources in self.inputs
        ]

    def _source(self, by_name: Mapping[str, int], name: str, port: int) -> Source:
        if name in by_name:
            return by_name[name], port
        sender = by_name.get(sender_of(name), UNKNOWN)
        if sender == UNKNOWN or port == CONTROL:
            return sender, port
        # A receive's name does not say which of the sender's outputs it got.
        return sender, 0 if len(self.nodes[sender].node.outputs) < 2 else UNKNOWN_PORT
