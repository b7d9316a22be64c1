"""The scenarios are in programs/keras_models.py."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opclock
from opclock.store.loading import load_paths


@pytest.fixture(scope="module")
def runs(run_scenarios):
    return run_scenarios("keras_models")


def own_captures(logdir):
    """Without the runs in its subfolders."""
    return load_paths([str(path) for path in logdir.glob("plugins/opclock/*")])


def marks(logdir):
    return [(step.number, step.count) for step in own_captures(logdir).steps]


def test_seeded_losses_are_identical(runs):
    assert runs["cnn"].result == runs["unprofiled"].result
    assert runs["cnn"].warnings == []


@pytest.mark.parametrize("name", ["cnn", "four_per_execution", "keras_2"])
def test_operator_time_finds_its_node_and_its_shape(runs, name):
    graph = own_captures(runs[name].logdir).graph
    assert graph.matched_share >= 0.95
    (relu,) = (it.node for it in graph.nodes if it.ops and it.node.name.endswith("cnn/conv1/Relu"))
    assert relu.outputs[0].shape == (16, 22, 22, 16)


def test_self_times_agree_with_xprof(runs, tmp_path):
    (xplane,) = runs["cnn"].logdir.rglob("*.xplane.pb")
    # xprof writes caches beside its input.
    copy = shutil.copy(xplane, tmp_path / "host.xplane.pb")
    script = Path(__file__).with_name("programs") / "xprof_op_stats.py"
    done = subprocess.run([sys.executable, script, copy], capture_output=True, check=True)
    theirs = json.loads(done.stdout)
    rows = opclock.load(runs["cnn"].logdir).ops(by="type")
    ours = {row["name"]: row["host_self_ns"] for row in rows}
    # xprof also has rows for idle time and for the input pipeline's iterators.
    for name in ("IDLE", "Dataset"):
        theirs.pop(name, None)
    assert len(theirs) > 20
    assert {name: ours.get(name) for name in theirs} == pytest.approx(theirs, rel=1e-3, abs=2)


def test_marks_say_how_many_batches_they_cover(runs):
    logdir = runs["four_per_execution"].logdir
    assert marks(logdir) == [(10, 4), (14, 4)]
    assert marks(logdir / "last") == [(14, 4), (18, 2)]
    assert marks(runs["keras_2"].logdir) == [(10, 2), (12, 2), (14, 2)]


def test_validation_stays_out_of_a_profile_across_epochs(runs):
    logdir = runs["across_epochs"].logdir
    assert marks(logdir) == [(8, 1), (9, 1), (10, 1), (11, 1)]
    captures = list(logdir.glob("plugins/opclock/*"))
    assert len(captures) == 2
    for capture in captures:
        rows = opclock.load(capture).ops(by="node")
        assert [row["calls"] for row in rows if row["name"] == "cnn/conv1/Relu"] == [2]


@pytest.mark.parametrize("method", ["evaluate", "predict"])
def test_later_methods_get_runs_of_their_own(runs, method):
    logdir = runs["across_epochs"].logdir / method
    assert marks(logdir) == [(8, 1), (9, 1)]
    assert own_captures(logdir).graph.stage.name == "EXECUTED"


def test_finding_the_data_exhausted_is_not_a_step(runs):
    assert marks(runs["unknown_length"].logdir) == [(8, 1), (9, 1)]


def test_a_model_that_was_recorded_before_keeps_its_graph(runs):
    assert own_captures(runs["unknown_length"].logdir).graph.stage.name == "EXECUTED"


def test_tensorboards_callback_keeps_its_profile(runs):
    run = runs["beside_tensorboard"]
    (warning,) = run.warnings
    assert "another profiler" in warning
    assert opclock.load(run.logdir / "theirs").summary()["steps"] == 4
    assert marks(run.logdir) == [(11, 1), (12, 1), (13, 1)]


def test_a_callback_works_again_after_an_interrupted_fit(runs):
    run = runs["interrupted"]
    assert (run.result, run.warnings) == ("passed through", [])
    assert marks(run.logdir) == [(2, 1)]
    assert len(marks(run.logdir / "evaluate")) == 4


def test_keras_2_waits_for_results_no_more_often(runs):
    without, recorded = runs["keras_2_waits"].result
    assert recorded == without < 20


@pytest.fixture(scope="module", params=["jax", "torch"])
def dispatched(request, run_scenarios):
    return run_scenarios("keras_dispatch", KERAS_BACKEND=request.param)


def test_keras_3_goes_on_dispatching_batches_asynchronously(dispatched):
    assert dispatched["known_length"].result == {"ends": 20, "on_the_loops_thread": 0}
    assert dispatched["known_length"].warnings == []


@pytest.mark.parametrize("name", ["known_length", "unknown_length"])
def test_batches_are_counted_though_their_ends_are_reported_late(dispatched, name):
    assert marks(dispatched[name].logdir) == [(8, 1), (9, 1), (10, 1), (11, 1)]


def test_work_between_epochs_is_no_part_of_the_last_batch(dispatched):
    steps = own_captures(dispatched["slow_epoch_end"].logdir).steps
    assert steps[-1].time_ns < 1e9  # The pause at the end of the epoch lasts a second.
