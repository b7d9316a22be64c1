"""Real PyTorch loops on the CPU, against counts by hand."""

import json
import subprocess
import sys

import pytest

import opclock

WIDTH, HIDDEN, BLOCKS, BATCH = 128, 512, 6, 1024
WEIGHTS = 4 * BLOCKS * (2 * WIDTH * HIDDEN + HIDDEN + WIDTH)
OUTPUT = 4 * BATCH * WIDTH
WITHIN_BLOCK = 2 * 4 * BATCH * HIDDEN
"""The input and the output of the GELU."""


@pytest.fixture(scope="module")
def recorded(run_scenarios):
    return run_scenarios("torch_memory")


@pytest.fixture(scope="module")
def runs(recorded):
    return {name: opclock.load(scenario.logdir) for name, scenario in recorded.items()}


def sizes(answer):
    assert sum(row["live_bytes"] for row in answer["rows"]) == answer["live_bytes"]
    return {row["name"]: row["live_bytes"] for row in answer["rows"]}


def codes(answer):
    return [finding["code"] for finding in answer["findings"]]


@pytest.mark.parametrize("name", ["small_batch", "first_step"])
def test_the_peak_of_adamw_by_role(runs, name):
    answer = runs[name].memory("role")
    roles = sizes(answer)
    # The batch and the output, then two moments, and their denominator for all weights at once.
    expected = {"other tensors": 2 * 4 * 8 * WIDTH, "weights": WEIGHTS, "gradients": WEIGHTS}
    expected |= {"optimizer state": 2 * WEIGHTS, "temporaries": WEIGHTS}
    assert roles == pytest.approx(expected, rel=0.02)
    assert answer["peak_bytes"] == pytest.approx(sum(expected.values()), rel=0.001)
    summary = runs[name].summary()
    assert summary["peak_memory_bytes"] == {"CPU": answer["peak_bytes"]}
    assert not summary["peak_memory_notes"] and answer["peak_omits"] is None


def test_gradients_from_before_the_recording_go_when_they_are_freed(runs):
    answer = runs["large_batch"].memory("role", step=2)
    roles = sizes(answer)
    assert roles["activations"] == pytest.approx(BLOCKS * (WITHIN_BLOCK + OUTPUT), rel=0.001)
    assert roles["gradients"] == 4 * WIDTH * HIDDEN
    assert answer["peak_bytes"] == pytest.approx(runs["large_batch"].memory()["peak_bytes"], abs=64)


def test_rows_name_layers_and_the_operators_that_were_called(runs):
    run = runs["large_batch"]
    operators = sizes(run.memory())
    assert operators["blocks/0/0/aten::linear"] == 4 * BATCH * HIDDEN
    assert operators["(before the recording)"] == pytest.approx(3 * WEIGHTS + OUTPUT, rel=0.001)
    own = 4 * (WIDTH * HIDDEN + HIDDEN)
    layer = sizes(run.memory("layer"))["blocks/0/0"]
    assert layer == pytest.approx(3 * own + 4 * BATCH * HIDDEN, abs=64)


def test_checkpointing_saves_what_was_calculated_and_predicted(runs):
    memory = runs["large_batch"].compare(runs["checkpointed"], "scope", depth=2)["memory"]
    assert memory["activations"]["change_bytes"] == pytest.approx(-5 * WITHIN_BLOCK, rel=0.01)
    saved = {row["name"]: -row["change_bytes"] for row in memory["layers"]}
    blocks = [f"blocks/{index}" for index in range(5)]
    assert [saved[block] for block in blocks] == [WITHIN_BLOCK] * 5

    answer = runs["large_batch"].memory()
    plan = answer["checkpointing"]
    assert sorted(layer["name"] for layer in plan["layers"]) == blocks
    assert plan["saved_bytes"] == pytest.approx(-memory["peak"]["change_bytes"], rel=0.01)
    assert codes(answer) == ["checkpointing"]


def test_a_leak_is_named(runs):
    [leak] = [
        row for row in runs["leaking"].overview()["findings"] if row["link"]["view"] == "memory"
    ]
    assert leak["title"] == "Memory grows by 512.0 KiB a step"
    assert "aten::softmax allocates 100%" in leak["evidence"]


@pytest.mark.parametrize("name", ["small_batch", "first_step", "checkpointed", "bounded_queue"])
def test_a_healthy_run_does_not_leak(runs, name):
    assert "memory_growth" not in codes(runs[name].memory())
    assert all(row["link"]["view"] != "memory" for row in runs[name].overview()["findings"])


def test_the_gate_fails_on_a_higher_peak(recorded):
    def compare(base, new):
        paths = [str(recorded[name].logdir) for name in (base, new)]
        command = [sys.executable, "-m", "opclock", "compare", *paths, "--format", "json"]
        done = subprocess.run([*command, "--fail-above-memory", "5%"], capture_output=True)
        return done.returncode, json.loads(done.stdout)["gate"]["verdict"]

    assert compare("checkpointed", "large_batch") == (1, "fail")
    assert compare("large_batch", "bounded_queue") == (0, "pass")
