"""Graphs and profiles that TensorFlow itself wrote."""

import pytest

from graph.drafts import edges_of, node_of
from opclock.model.dependencies import DependencyKind
from opclock.model.graph import Stage
from opclock.store.loading import load_paths
from xla.spaces import arguments


@pytest.fixture(scope="module")
def recorded(run_program):
    return run_program("models")


@pytest.mark.parametrize(
    ("run", "stage", "least"),
    [
        ("partitions", Stage.EXECUTED, 1),
        ("labels", Stage.REBUILT, 1),
        ("defined", Stage.DEFINED, 0.5),
    ],
)
def test_session(recorded, run, stage, least):
    trace = load_paths([str(recorded / run)])
    assert trace.graph.stage == stage
    assert trace.graph.matched_share >= least
    assert "FusedConv2D" in node_of(trace, "conv/Relu").node.type
    assert edges_of(trace)["conv/Relu", "flat"].bytes == 4 * 256 * 256 * 8 * 4
    (tanh,) = (node for node in trace.graph.nodes if node.node.type == "Tanh" and node.ops)
    assert tanh.path == ("while", "Tanh")
    assert any(target == tanh.key for _, target in edges_of(trace))


def test_saved_model(recorded):
    (profile,) = (recorded / "profile").rglob("*.xplane.pb")
    trace = load_paths([str(profile), str(recorded / "saved" / "saved_model.pb")])
    assert trace.graph.matched_share > 0.95
    by_path = {node.path: node for node in trace.graph.nodes}
    fused, flat, tanh = by_path["conv", "Relu"], by_path["flat",], by_path["while", "Tanh"]
    assert "FusedConv2D" in fused.node.type
    assert tanh.ops
    assert edges_of(trace)[fused.key, flat.key].bytes == 4 * 256 * 256 * 8 * 4
    assert (flat.key, tanh.key) in edges_of(trace)


@pytest.mark.parametrize("run", ["partitions", "labels", "defined"])
def test_calls_have_the_tensors_that_they_read_and_made(recorded, run):
    trace = load_paths([str(recorded / run)])
    (call,) = arguments(trace, node_of(trace, "conv/Relu").node.type)
    assert [tensor.shape for tensor in call.inputs] == [(4, 256, 256, 3), (3, 3, 3, 8), (8,)]
    assert list(map(str, call.outputs)) == ["float32[4,256,256,8]"]
    # Only the graph that ran has the fused node's attributes.
    assert dict(call.attributes).get("strides") == ((1, 1, 1, 1) if run == "partitions" else None)


def test_each_call_depends_on_the_call_that_made_its_input(recorded):
    trace = load_paths([str(recorded / "partitions")])
    events, edges = trace.events, trace.dependencies
    is_data = edges.kind == DependencyKind.DATA
    source, target = edges.source[is_data], edges.target[is_data]
    assert edges.inferred[is_data].all()
    assert (events.end[source] <= events.start[target]).all()
    names = [operator.name for operator in trace.operators]
    pairs = zip(events.op[source], events.op[target], strict=True)
    assert ("conv/Relu", "flat") in {(names[maker], names[reader]) for maker, reader in pairs}
    tanh = [row for row in target if trace.operators[events.op[row]].type == "Tanh"]
    assert len(set(tanh)) == 3
