"""Traces that PyTorch records during the test, and real ones from GPUs."""

import csv
import json

import pytest

import opclock
from built import by_name, codes
from chrome.spans import placed_rows


@pytest.fixture(scope="module")
def folder(run_program):
    return run_program("torch_training")


def test_self_times_agree_with_key_averages(folder):
    averages = json.loads((folder / "averages.txt").read_text())
    rows = by_name(opclock.load(folder / "plain.json").ops(by="type"))
    assert rows.keys() == {it for it in averages if not it.startswith(("Profiler", "Optimizer"))}
    for name, row in rows.items():
        calls, self_us = averages[name]
        assert row["host_self_ns"] == pytest.approx(self_us * 1000, abs=10), name
        # PyTorch counts an operator and its only child as one, if they have the same name.
        assert calls <= row["calls"] <= 2 * calls, name


def test_a_training_loop_has_steps_phases_shapes_and_memory(folder):
    run = opclock.load(folder / "plain.json")
    summary = run.summary()
    assert (summary["steps"], summary["kernels"]) == (2, None)
    # Whether the profiler's own time between such short steps matters depends on the machine.
    assert codes(summary).keys() <= {"last_gap_estimated"}
    assert summary["ledger"]["input_ns"] > 0
    assert summary["peak_memory_bytes"]["CPU"] >= 4 * 64 * 4
    phases = {(row["type"], row["phase"]) for row in placed_rows(folder / "plain.json")}
    assert phases >= {
        ("aten::conv2d", "forward"), ("aten::convolution_backward", "backward"),
        ("aten::add_", "optimizer"), ("aten::stack", "input"),
    }  # fmt: skip
    assert by_name(run.ops(by="type"))["aten::tanh"]["memory_bytes"] == 4 * 64 * 4
    shapes = [row["name"] for row in run.ops(by="shape") if row["type"] == "aten::conv2d"]
    assert shapes == ["aten::conv2d float[4,1,4,4]; float[2,1,3,3]; float[2]"]


@pytest.mark.parametrize(
    ("file", "conv", "tanh"),
    [
        ("frames.json", "Net_0/Conv2d_0", "Net_0/Sequential_0/Tanh_0"),
        ("marked.json", "conv", "head/1"),
    ],
)
def test_both_passes_and_recomputation_count_under_their_module(folder, file, conv, tanh):
    rows = placed_rows(folder / file)

    def places(op_type):
        return {(it["scope"], it["phase"], it["calls"]) for it in rows if it["type"] == op_type}

    assert places("aten::conv2d") == {(conv, "forward", 2)}
    assert places("aten::convolution_backward") == {(conv, "backward", 2)}
    assert places("aten::tanh") == {(tanh, "forward", 2), (tanh, "backward", 2)}
    assert places("aten::tanh_backward") == {(tanh, "backward", 2)}
    assert places("aten::square") == {("", "forward", 2)}


@pytest.mark.parametrize("name", ["bert-h100", "bert-mi300x"])
def test_device_times_agree_with_the_reference_reports(corpus, name):
    rows = opclock.load(corpus / f"kineto/{name}.json.gz").ops(by="type")
    ours = {it["name"]: (it["device_ns"] or 0) + (it["copy_ns"] or 0) for it in rows}
    with open(corpus / f"kineto/expected/{name}.ops_summary.csv", newline="") as file:
        theirs = {
            it["name"]: float(it["total_direct_kernel_time_sum"]) * 1000
            for it in csv.DictReader(file)
        }
    assert {name: time for name, time in ours.items() if time} == pytest.approx(theirs, abs=3)
