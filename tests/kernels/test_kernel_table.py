import csv

import pytest

import opclock
from built import Built, by_name
from built import opclock as command
from opclock.model.arguments import Arguments
from opclock.model.events import Kind
from opclock.query.filters import Filter
from opclock.query.registry import views


def launch(built, at, name, start, end, **arguments):
    built.event("launch", at, at + 10, Kind.LAUNCH, correlation=at)
    known = Arguments(**arguments)
    built.event(name, start, end, Kind.KERNEL, "stream", "GPU:0", correlation=at, arguments=known)


def test_a_row_has_its_times_operators_delay_and_longest_configuration():
    built = Built()
    built.op("a/MatMul", 0, 100)
    launch(built, 10, "sgemm", 30, 130, grid=(1, 1, 1), registers=8, occupancy=0.1)
    built.op("b/MatMul", 200, 300)
    launch(built, 210, "sgemm", 250, 550, grid=(4, 2, 1), registers=16, occupancy=0.5)
    [row] = built.run().kernels()
    expected = {
        "calls": 2, "device_ns": 400, "min_ns": 100, "p50_ns": 200, "max_ns": 300, "kind": "matmul",
        "launch_delay_ns": 20, "grid": "4×2×1", "block": None, "registers": 16, "occupancy": 0.4,
        "configurations": 2, "matrix_units": False, "operator_types": "MatMul",
        "operators": [{"key": "b/MatMul", "type": "MatMul", "device_ns": 300},
                      {"key": "a/MatMul", "type": "MatMul", "device_ns": 100}],
    }  # fmt: skip
    assert {field: row[field] for field in expected} == expected


def test_one_operator_around_a_whole_graph_does_not_hide_its_kinds():
    built = Built()
    built.op("Replay", 0, 100)
    launch(built, 10, "sgemm", 100, 1000)
    launch(built, 30, "attn_fwd", 1000, 1100)
    run = built.run()
    kinds = run.kernels("kind")
    assert {row["name"]: row["device_ns"] for row in kinds} == {"matmul": 900, "attention": 100}
    assert [row["name"] for row in run.ops("kind")] == ["other"]
    assert "kernels of several kinds" in repr(kinds)


def test_a_run_without_kernels_says_so_and_has_no_view():
    built = Built()
    built.op("MatMul", 0, 100)
    run = built.run()
    assert run.kernels() == []
    assert "No kernel was recorded" in repr(run.kernels("kind"))
    assert "kernels" not in views(run._trace, Filter()).names


@pytest.mark.parametrize("name", ["vllm-b200", "vllm-graph-replay", "qwen-mi300x"])
def test_kinds_of_real_runs_agree_with_the_operators_and_leave_little_over(corpus, name):
    run = opclock.load(corpus / f"kineto/{name}.json.gz")
    kinds = {row["name"]: row["device_ns"] for row in run.kernels("kind")}
    assert kinds == {row["name"]: row["device_ns"] for row in run.ops("kind") if row["device_ns"]}
    whole = run.summary()["kernels"]["sum_ns"]
    assert sum(kinds.values()) == sum(row["device_ns"] for row in run.kernels()) == whole
    assert kinds.get("other", 0) < 0.15 * whole
    if name == "qwen-mi300x":
        # All of its Cijk kernels, with the 74 that were launched before the recording began.
        assert kinds["matmul"] == 16_887_733


def test_the_command_searches_and_keeps_whole_names_in_csv(corpus):
    path = corpus / "kineto/bert-h100.json.gz"
    done = command("kernels", path, "--search", "wmma addmm", "--format", "csv")
    [(name, row)] = by_name(csv.DictReader(done.stdout.splitlines())).items()
    assert name.startswith("void cutlass::Kernel2<cutlass_80_wmma")
    assert (row["calls"], row["device_ns"], row["matrix_units"]) == ("17", "98718", "True")


def test_operators_are_found_by_their_kernels(corpus):
    run = opclock.load(corpus / "kineto/bert-h100.json.gz")
    assert [row["name"] for row in run.ops("type", search="GEMM")] == ["aten::addmm"]
    assert run.ops("type", search="gemm layer_norm") == []


def test_kernels_are_compared_by_their_whole_names():
    def run(*kernels):
        built = Built()
        built.op("MatMul", 0, 100)
        for index, (name, time) in enumerate(kernels, 1):
            launch(built, 20 * index, name, 1000 * index, 1000 * index + time)
        return built.run()

    base = run(("void f<float>()", 300), ("g", 50), ("g", 50))
    rows = base.compare(run(("void f<half>()", 200), ("g", 70)), by="kernel")["rows"]
    assert [(row["short_name"], row["status"], row["change_ns"]) for row in rows] == [
        ("f [float]", "removed", -300),
        ("f [half]", "added", 200),
        ("g", "kept", -30),
    ]
