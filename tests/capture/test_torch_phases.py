"""The scenarios are in programs/torch_phases.py."""

import json
from collections import Counter

import pytest

import opclock
from opclock.model.events import Flag, Kind

RECORDERS = pytest.mark.parametrize("recorder", ["writer", "plain.json"])
LOADER_NS = 20_000_000


@pytest.fixture(scope="module")
def ran(run_scenarios):
    scenarios = run_scenarios("torch_phases")
    assert not any(scenario.warnings for scenario in scenarios.values())
    return scenarios


def calls(path, op_type, field="phase", flag=None):
    trace = opclock.load(path)._trace
    events = trace.events
    chosen = (events.kind == Kind.OPERATOR) & (events.flagged(flag) if flag else True)
    operators = [trace.operators[op] for op in events.op[chosen]]
    return Counter(getattr(found, field) for found in operators if found.type == op_type)


@pytest.mark.parametrize(("name", "steps"), [("one", 1), ("first", 1), ("three", 3)])
def test_every_profiled_step_holds_one_wait_for_a_batch(ran, name, steps):
    run = opclock.load(ran["loader"].logdir / name)
    events = run._trace.events
    waits = events.kind == Kind.INPUT
    assert events.step[waits].tolist() == list(range(steps))
    assert events.duration[waits].min() >= LOADER_NS
    assert not run.summary()["diagnostics"]


def test_a_loop_that_ends_with_the_schedule_says_that_its_last_gap_is_estimated(ran):
    run = opclock.load(ran["loader"].logdir / "to_the_end")
    assert [step.end - step.start >= LOADER_NS for step in run._trace.steps] == [True] * 3
    assert [found["code"] for found in run.summary()["diagnostics"]] == ["last_gap_estimated"]


def test_what_follows_the_loop_is_in_no_step(ran):
    trace = opclock.load(ran["loader"].logdir / "then_more")._trace
    after = trace.events.name == trace.strings.index("aten::cumsum")
    assert trace.events.start[after].min() > trace.steps[-1].end


def test_the_scalars_take_in_the_loader(ran, step_times):
    scalars = step_times(ran["loader"].logdir / "three")["opclock/step_time_ms"]
    assert [step for step, milliseconds in scalars if milliseconds >= 20] == list(range(6))


def test_devices_in_use_are_waited_for_before_the_first_step_and_inside_the_last(ran):
    assert ran["waits"].result == [0, "wait 1", "wait 2", 1, 2, "wait 1", "wait 2", 3]
    trace = opclock.load(ran["waits"].logdir)._trace
    parents = trace.events.parent[trace.events.name == trace.strings.index("synchronize")]
    assert [trace.strings[name] for name in trace.events.name[parents]] == ["ProfilerStep#2"] * 2


@RECORDERS
@pytest.mark.parametrize(("name", "passes"), [("closure", 2), ("lbfgs", 6)])
def test_a_closure_is_not_the_optimizer(ran, recorder, name, passes):
    path = ran[name].logdir / recorder
    assert calls(path, "aten::linear") == {"forward": 6 * passes}
    assert calls(path, "aten::square") == {"forward": passes}
    assert calls(path, "aten::_foreach_norm") == {"optimizer": passes}
    assert set(calls(path, "aten::dot" if name == "lbfgs" else "aten::lerp_")) == {"optimizer"}


def test_the_graph_leads_through_a_closure(ran):
    graph = opclock.load(ran["closure"].logdir / "writer")._trace.graph
    layers = ["/".join(node.path[:-1]) for node in graph.nodes]
    assert ("stem", "blocks/0/up") in {(layers[e.source], layers[e.target]) for e in graph.edges}


@RECORDERS
@pytest.mark.parametrize(
    ("name", "op_type", "phase"),
    [
        ("clip_norm", "aten::_foreach_norm", "optimizer"),
        ("clip_norm", "aten::_foreach_mul_", "optimizer"),
        ("clip_value", "aten::_foreach_clamp_max_", "optimizer"),
        ("gradient_penalty", "aten::linalg_vector_norm", "forward"),
    ],
)
def test_clipping_belongs_to_the_optimizer(ran, recorder, name, op_type, phase):
    assert calls(ran[name].logdir / recorder, op_type) == {phase: 2}


@RECORDERS
@pytest.mark.parametrize("name", ["reentrant", "not_reentrant", "on_another_thread"])
def test_recomputation_has_a_figure_of_its_own(ran, recorder, name):
    rows = {row["name"]: row for row in opclock.load(ran[name].logdir / recorder).ops("type")}
    assert rows["aten::gelu"]["recompute_ns"] == rows["aten::gelu"]["backward_ns"] > 0
    assert rows["aten::gelu_backward"]["recompute_ns"] is rows["aten::mm"]["recompute_ns"] is None
    assert calls(ran[name].logdir / recorder, "aten::linear", flag=Flag.RECOMPUTED) == {
        "backward": 8
    }


@RECORDERS
def test_a_second_derivative_is_no_recomputation(ran, recorder):
    rows = opclock.load(ran["gradient_penalty"].logdir / recorder).ops("phase")
    assert {row["recompute_ns"] for row in rows} == {None}


@pytest.mark.parametrize("marks", ["kept", "removed"])
@pytest.mark.parametrize("name", ["reentrant", "not_reentrant", "on_another_thread"])
def test_recomputation_counts_under_its_layer(ran, tmp_path, name, marks):
    """Without the marks, it is as other recorders leave the autograd thread."""
    document = json.loads(next(ran[name].logdir.rglob("*.pt.trace.json")).read_text())
    events = document["traceEvents"]
    backward = [event for event in events if event["name"].startswith("autograd::engine")]
    repeated = [
        event
        for event in events
        if event["name"].startswith("nn.Module")
        and any(0 < event["ts"] - outer["ts"] < outer["dur"] for outer in backward)
    ]
    assert len(repeated) == 12
    if marks == "removed":
        document["traceEvents"] = [event for event in events if event not in repeated]
    path = tmp_path / "trace.json"
    path.write_text(json.dumps(document))
    layers = [f"blocks/{block}/{layer}" for block in "01" for layer in ("up", "down")]
    assert calls(path, "aten::linear", "scope", Flag.RECOMPUTED) == dict.fromkeys(layers, 2)
    assert calls(path, "aten::gelu_backward", "scope") == {"blocks/0": 2, "blocks/1": 2}
