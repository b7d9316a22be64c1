"""Gives a fused TensorFlow node the layer of its matmul or convolution.

TensorFlow names a fused node after its last member. By name alone, a convolution's whole time
would count under the activation or the addition that follows it.
"""

import re
from collections.abc import Container, Mapping

from msgspec.structs import replace

from opclock.model.graph import CONTROL, Graph, Node, Stage
from opclock.model.operators import Operator
from opclock.model.trace import Trace
from opclock.readers.tensorflow.layers import placed_by_name
from opclock.readers.tensorflow.names import unwrapped

_FUSED = re.compile(r"_\w*Fused\w*(?:MatMul|Conv)")
_HEAVY = re.compile(r"(?:Batch)?MatMul(?:V\d)?$|Conv[23]D$|DepthwiseConv2dNative$")
_LONGEST_CHAIN = 12
"""Nodes from the last member back to the first. GELU after a bias makes the longest."""


def scope_fused_nodes(trace: Trace, graphs: list[Graph]) -> None:
    """That takes the graph as it was defined, since the executed one lacks the members."""
    fused = [
        op
        for op, operator in enumerate(trace.operators)
        if operator.scope is None and _FUSED.match(operator.type)
    ]
    if not fused:
        return
    ran = {unwrapped(operator.name) for operator in trace.operators}
    defined = {
        unwrapped(node.name): node
        for graph in graphs
        if graph.stage == Stage.DEFINED
        for node in graph.nodes
        if not node.fused
    }
    layers = {}
    for op in fused:
        operator = trace.operators[op]
        name = unwrapped(operator.name)
        if heavy := _heavy_member(name, defined, ran):
            layer = _layer(operator.name.removesuffix(name) + heavy)
            if layer != _layer(operator.name):
                trace.operators[op] = replace(operator, scope=layer)
                layers[name] = layer
    for graph in graphs if layers else ():
        for node in graph.nodes:
            node.scope = layers.get(unwrapped(node.name), node.scope)


def _heavy_member(last: str, defined: Mapping[str, Node], ran: Container[str]) -> str | None:
    """The one matmul or convolution that leads to this node only through nodes that never ran."""
    members, heavy = {last} & defined.keys(), set[str]()
    for _ in range(_LONGEST_CHAIN):
        heavy |= {name for name in members if _HEAVY.match(defined[name].type)}
        inputs = (source for name in members - heavy for source in defined[name].inputs)
        names = {unwrapped(source.node) for source in inputs if source.port != CONTROL}
        members = {name for name in names if name in defined and name not in ran}
    return heavy.pop() if len(heavy) == 1 else None


def _layer(name: str) -> str | None:
    return placed_by_name([Operator(name, "")])[0].scope
