"""A fused node has the name of its last member, and counts under the layer of its heaviest."""

import pytest

from graph.drafts import graph, node_of, ran, trace_of

RESIDUAL = (
    "x = Placeholder()",
    "left/MatMul = MatMul(x)",
    "left/BiasAdd = BiasAdd(left/MatMul)",
    "right/MatMul = MatMul(x)",
    "right/BiasAdd = BiasAdd(right/MatMul)",
    "add/Add = AddV2(right/BiasAdd, left/BiasAdd)",
)


def layers(trace):
    return {operator.name: operator.scope for operator in trace.operators}


@pytest.mark.parametrize("prefix", ["", "StatefulPartitionedCall/"])
def test_a_matmul_fused_with_the_next_layer_stays_in_its_own(prefix):
    names = f"{prefix}right/BiasAdd", f"{prefix}add/Add"
    # A graph that is saved alone does not say that it was optimised.
    optimised = graph("x = Placeholder()", "add/Add = _FusedMatMul(x)")
    optimised.nodes[1].fused = ["BiasAdd", "Add"]
    calls = [ran(name, "_MklNativeFusedMatMul", 100) for name in names]
    trace = trace_of(calls, graph(*RESIDUAL), optimised)
    assert layers(trace) == dict(zip(names, ("right", "left"), strict=True))
    assert node_of(trace, names[1]).path == ("left", "Add")


def test_the_name_decides_where_the_graph_does_not():
    fused = [ran("add/Add", "_FusedMatMul", 100)]
    assert layers(trace_of(fused)) == {"add/Add": "add"}
    assert layers(trace_of(fused, graph(*RESIDUAL))) == {"add/Add": "add"}
