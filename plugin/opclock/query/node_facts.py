"""What the graph says about one node."""

from msgspec import Struct

from opclock.memo import memoized
from opclock.model.graph import Edge, Stage, Tensor
from opclock.model.trace import Trace

_MOST_EDGES = 50


class Neighbor(Struct):
    key: str
    type: str
    tensor: Tensor | None
    control: bool
    bytes: int | None
    crossing: str | None
    """``h2d`` or ``d2h``, if the edge crosses between host and device."""


class NodeFacts(Struct):
    type: str
    device: str
    fused: list[str]
    attributes: dict[str, str]
    tensors: list[Tensor]
    """What it produces."""
    inside: str | None
    """The key of the call that it runs inside."""
    inputs: list[Neighbor]
    input_count: int
    consumers: list[Neighbor]
    consumer_count: int
    edges_rebuilt: bool


@memoized
def _node_indexes(trace: Trace) -> dict[str, int]:
    """By a node's own key, and by the keys of its operators."""
    nodes = list(enumerate(trace.graph.nodes))
    of_operators = {trace.operator_keys[op]: index for index, node in nodes for op in node.ops}
    return of_operators | {node.key: index for index, node in nodes}


def node_facts(trace: Trace, key: str) -> NodeFacts | None:
    index = _node_indexes(trace).get(key)
    if index is None:
        return None
    graph = trace.graph
    merged = graph.nodes[index]

    def neighbor(edge: Edge, other: int) -> Neighbor:
        source = graph.nodes[edge.source]
        tensors = source.node.outputs
        return Neighbor(
            key=graph.nodes[other].key,
            type=graph.nodes[other].node.type,
            tensor=tensors[edge.port] if 0 <= edge.port < len(tensors) else None,
            control=edge.port < 0,
            bytes=edge.bytes,
            crossing=("d2h" if source.on_device else "h2d") if edge.crosses else None,
        )

    inputs = [edge for edge in graph.edges if edge.target == index]
    consumers = [edge for edge in graph.edges if edge.source == index]
    consumers.sort(key=lambda edge: not edge.crosses)
    return NodeFacts(
        type=merged.node.type,
        device=merged.node.device,
        fused=merged.node.fused,
        attributes=merged.node.attributes,
        tensors=merged.node.outputs,
        inside=None if merged.call is None else graph.nodes[merged.call].key,
        inputs=[neighbor(edge, edge.source) for edge in inputs[:_MOST_EDGES]],
        input_count=len(inputs),
        consumers=[neighbor(edge, edge.target) for edge in consumers[:_MOST_EDGES]],
        consumer_count=len(consumers),
        edges_rebuilt=graph.stage == Stage.REBUILT,
    )
