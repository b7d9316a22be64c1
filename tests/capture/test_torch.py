import json
from collections import defaultdict
from itertools import pairwise

import pytest

import opclock

NOTHING_INSTALLED = [False] * 4


@pytest.fixture(scope="module")
def ran(run_scenarios):
    return run_scenarios("torch_loops")


def flow(logdir):
    """From module to module, with the bytes of each tensor that passes."""
    graph = opclock.load(logdir)._trace.graph
    places = ["/".join(it.path[:-1]) or it.key for it in graph.nodes]
    found = defaultdict(set)
    for edge in graph.edges:
        if edge.bytes is not None and places[edge.source] != places[edge.target]:
            found[places[edge.source], places[edge.target]].add(edge.bytes)
    return found


def scopes(logdir):
    return {row["name"]: row for row in opclock.load(logdir).ops("scope")}


def test_training_is_unchanged_and_other_steps_are_left_alone(ran):
    result = ran["training"].result
    assert [loss for loss, _ in result["seen"]] == result["expected"]
    profiled = [False, True, True, False, True, True, False]
    assert [state for _, state in result["seen"]] == [[it] * 4 for it in profiled]
    assert result["after"] == NOTHING_INSTALLED
    assert not ran["training"].warnings


def test_steps_keep_their_numbers_and_modules_their_names(ran):
    run = opclock.load(ran["training"].logdir)
    assert [step.number for step in run._trace.steps] == [101, 102, 104, 105]
    # On a busy machine, the time between two marks can be long enough to matter.
    assert {found["code"] for found in run.summary()["diagnostics"]} <= {"last_gap_estimated"}
    assert {row["name"]: row["calls"] for row in run.ops()}["stem/aten::conv2d"] == 4
    convolution = scopes(ran["training"].logdir)["encoder/layers/1/conv"]
    assert convolution["forward_ns"] > 0 and convolution["backward_ns"] > 0


@pytest.mark.parametrize("name", ["training", "inference"])
def test_the_graph_follows_tensors_through_residual_adds(ran, name):
    first, second = "encoder/layers/0", "encoder/layers/1"
    chain = ["stem", f"{first}/conv", f"{first}/act", first, f"{second}/conv", f"{second}/act"]
    chain += [second, "Net/aten::tanh", "flatten", *["drop"] * (name == "training"), "head"]
    pairs = [*pairwise(chain), ("stem", first), (first, second)]
    expected = {pair: {4 * 8 * 16 * 16 * 4} for pair in pairs} | {("input 1", "stem"): {12_288}}
    found = flow(ran[name].logdir)
    assert {pair: sizes for pair, sizes in found.items() if pair[1] in chain} == expected


def test_every_operator_is_drawn_inside_its_module(ran):
    trace = opclock.load(ran["training"].logdir)._trace
    assert trace.graph.matched_share == 1
    paths = {op: node.path for node in trace.graph.nodes for op in node.ops}
    assert sorted(paths) == list(range(len(trace.operators)))
    in_head = {
        (it.phase, paths[op][:-1]) for op, it in enumerate(trace.operators) if it.scope == "head"
    }
    assert in_head == {("forward", ("head",)), ("backward", ("head", "(backward)"))}


def test_two_models_with_the_same_names_are_kept_apart(ran):
    chain = ["0", "1", "Sequential_1/0", "Sequential_1/1", "MSELoss"]
    logdir = ran["two_models"].logdir
    assert set(scopes(logdir)) == {*chain, "(no scope)"}
    assert set(pairwise(chain)) <= set(flow(logdir))


def test_an_operator_that_a_module_calls_twice_makes_no_cycle(ran):
    first, second = (f"TransformerEncoderLayer/aten::add{it}" for it in ("", " (call 2)"))
    pairs = set(flow(ran["repeated_calls"].logdir))
    assert {pair for pair in pairs if {first, second} & set(pair)} == {
        ("input 1", first), ("dropout1", first), (first, "norm1"),
        ("norm1", second), ("dropout2", second), (second, "norm2"),
    }  # fmt: skip


def test_the_graph_leads_into_a_checkpoint(ran):
    assert flow(ran["checkpointed"].logdir)["a", "b"] == {32}


def test_a_graph_of_another_model_is_not_shown(ran):
    trace = next(ran["inference"].logdir.rglob("*.pt.trace.json"))
    other = next(ran["two_models"].logdir.rglob("*.modules.json"))
    run = opclock.load(trace, other)
    assert [it["code"] for it in run.summary()["diagnostics"]] == ["graph_mismatch"]
    assert not run._trace.graph.edges


def test_the_fast_path_of_transformers_stays_on(ran):
    assert len(set(ran["transformer"].result)) == 1
    types = {row["name"] for row in opclock.load(ran["transformer"].logdir).ops("type")}
    assert "aten::_transformer_encoder_layer_fwd" in types


def test_self_times_agree_with_key_averages(ran):
    theirs = {name: us for name, us in ran["self_times"].result.items() if name.startswith("aten")}
    ours = {row["name"]: row for row in opclock.load(ran["self_times"].logdir).ops("type")}
    assert len(theirs) > 20
    assert {name: ours[name]["host_self_ns"] / 1000 for name in theirs} == pytest.approx(
        theirs, abs=0.01
    )


def test_an_exception_passes_through_and_its_step_is_saved(ran):
    assert "shapes cannot be multiplied" in ran["raising"].result["error"]
    assert ran["raising"].result["after"] == NOTHING_INSTALLED
    summary = opclock.load(ran["raising"].logdir).summary()
    assert [it["code"] for it in summary["diagnostics"]] == ["step_failed"]


@pytest.mark.parametrize(
    ("name", "steps_it_records"),
    [("other_is_active", 5), ("other_is_warming_up", 2), ("other_starts_later", 2)],
)
def test_another_profiler_keeps_its_profile(ran, name, steps_it_records):
    assert ran[name].result == {
        "losses": ran["training"].result["expected"][:5],
        "convolutions": 3 * steps_it_records,
        "after": NOTHING_INSTALLED,
    }
    (warning,) = ran[name].warnings
    assert "another profiler is active" in warning


@pytest.mark.parametrize("profiled", ["first", "later"])
def test_a_compiled_model_is_not_compiled_again(ran, profiled):
    assert ran["compiled"].result[profiled] == ran["compiled"].result["never"]
    assert opclock.load(ran["compiled"].logdir / profiled).summary()["steps"] == 1


def test_keras_on_the_torch_backend(ran):
    fit = ran["keras_fit"]
    without, with_callback = fit.result["losses"]
    assert without == with_callback and fit.result["restored"] and not fit.warnings
    run = opclock.load(fit.logdir)
    assert run.summary()["steps"] == 2
    assert {"forward", "backward", "optimizer"} <= {row["name"] for row in run.ops("phase")}
    layers = {"first", "block", "block/inner", "skip", "last"}
    assert {pair for pair in flow(fit.logdir) if set(pair) <= layers} == {
        ("first", "block/inner"), ("first", "skip"), ("block/inner", "skip"), ("skip", "last"),
    }  # fmt: skip


def test_pytorch_is_recorded_though_tensorflow_is_imported(ran):
    (manifest,) = ran["beside_tensorflow"].logdir.rglob("manifest.json")
    assert json.loads(manifest.read_text())["framework"].startswith("torch")


def test_a_mark_covers_several_steps_and_an_unfinished_one_none(ran):
    steps = opclock.load(ran["marks"].logdir)._trace.steps
    assert [(step.number, step.count) for step in steps] == [(0, 4)]
