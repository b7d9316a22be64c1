import json
import shutil

import pytest

import opclock
from built import by_name, codes
from chrome.spans import placed_rows, span
from opclock.io.source import Source
from opclock.model.graph import Input, Tensor
from opclock.readers.onnx_runtime.graph import read_model
from opclock.store.loading import load_paths


@pytest.fixture(scope="module")
def folder(run_program):
    return run_program("onnx_sessions")


@pytest.mark.parametrize(
    "given", ["named", "unnamed", "named/profile.json", "unnamed/profile.json"]
)
def test_every_timed_node_finds_its_graph_node(folder, given):
    graph = load_paths([str(folder / given)]).graph
    assert graph.matched_share == 1
    timed = {index: it.node for index, it in enumerate(graph.nodes) if it.ops}
    assert sorted(it.type for it in timed.values()) == [
        "Abs", "Concat", "FusedGemm", "If", "Sin", "Sin",
    ]  # fmt: skip
    # The two Sin nodes differ only in their shapes, which shows that they were not swapped.
    flows = {
        (graph.nodes[it.source].node.type, timed[it.target].outputs[0].shape)
        for it in graph.edges
        if it.target in timed and timed[it.target].type == "Sin"
    }
    assert flows == {("Input", (2, 4)), ("FusedGemm", (2, 3))}


def test_times_are_those_in_the_file(folder):
    events = json.loads((folder / "named/profile.json").read_text())
    run = opclock.load(folder / "named")
    rows = by_name(placed_rows(folder / "named"))
    for name, row in rows.items():
        durations = [it["dur"] for it in events if it["name"] == f"{name}_kernel_time"]
        assert (row["calls"], row["host_ns"]) == (3, sum(durations) * 1000)
    branching, branch = rows["/net/y/If"], rows["/net/Abs/Abs"]
    assert branching["host_self_ns"] == branching["host_ns"] - branch["host_ns"]
    assert (branch["scope"], run.summary()["steps"]) == ("net/Abs", 3)


def test_the_model_is_read_without_its_weights(folder):
    nodes = {
        it.name: it for it in read_model(Source(str(folder / "named/original.onnx"))).graph.nodes
    }
    assert nodes["/net/product/MatMul"].inputs == [Input("x"), Input("weight")]
    assert nodes["weight"].outputs == [Tensor("float32", (4, 3), 48)]
    assert nodes["x"].outputs == [Tensor("float32", (-1, 4))]
    assert nodes["/net/joined/Concat"].attributes == {"axis": "1"}
    assert nodes["/net/Neg/Neg"].inputs == [Input("/net/joined/Concat")]


def test_another_model_beside_the_profile_is_not_taken_for_its_own(folder, tmp_path):
    shutil.copy(folder / "named/profile.json", tmp_path)
    shutil.copy(folder / "unnamed/original.onnx", tmp_path)
    (tmp_path / "broken.onnx").write_bytes(b"\x08\x09\x3a\xff")
    assert opclock.load(tmp_path / "profile.json").summary()["graph"] is None
    assert "graph_mismatch" in codes(opclock.load(tmp_path).summary())


def node(name, op_type, start, duration, provider="CUDA", **args):
    args |= {"op_name": op_type, "provider": f"{provider}ExecutionProvider"}
    return span("Node", f"{name}_kernel_time", start, duration, **args)


def kernel(name, start, duration, **args):
    return span("Kernel", name, start, duration, -1, -1, stream="13", **args)


def test_providers_place_nodes_and_memcpy_nodes_are_copies(save):
    events = [
        node("shape", "Shape", 0, 3, "CPU"),
        node("Memcpy", "MemcpyFromHost", 5, 4, output_size="256"),
        span("Node", "conv_fence_before", 10, 0, op_name="Conv"),
        node("conv", "Conv", 10, 6),
        node("TRTKernel_0", "TRTKernel_graph_0", 20, 30, "Tensorrt"),
    ]
    run = opclock.load(save(events))
    summary = run.summary()
    devices = {it["name"]: it["device"] for it in run.ops()}
    assert devices == {"shape": "CPU", "Memcpy": "GPU:0", "conv": "GPU:0", "TRTKernel_0": "GPU:0"}
    assert summary["copies"]["h2d"] == {"count": 1, "sum_ns": 4000, "bytes": 256}
    assert (summary["kernels"], summary["ledger"]["launch_ns"]) == (None, 6000)
    assert "device_time_missing" in codes(summary)
    assert [(it["name"], it["host_ns"]) for it in run.calls()] == [("TRTKernel_0", 30_000)]


def test_the_cuda_plugin_launches_kernels_as_the_built_in_provider_does(save):
    run = opclock.load(save([node("conv", "Conv", 0, 5, "CudaPlugin"), kernel("sgemm", 20, 7)]))
    assert [(row["device"], row["device_ns"]) for row in run.ops()] == [("GPU:0", 7000)]
    assert run.calls() == []


@pytest.mark.parametrize("is_sorted", [False, True])
def test_kernels_count_under_their_node(save, is_sorted):
    def parent(name):
        return {"parent_name": f"{name}_kernel_time"} if is_sorted else {}

    events = [
        node("conv", "Conv", 0, 5),
        kernel("sgemm", 20, 7, **parent("conv")),
        kernel("bias", 27, 2, **parent("conv")),
        node("Memcpy", "MemcpyToHost", 10, 30, output_size="64"),
        kernel("MemcpyDeviceToHost", 30, 3, **parent("Memcpy")),
    ]
    run = opclock.load(save(sorted(events, key=lambda it: it["ts"]) if is_sorted else events))
    rows = by_name(run.ops())
    assert (rows["conv"]["device_ns"], rows["Memcpy"]["copy_ns"]) == (9000, 3000)
    assert run.summary()["copies"]["d2h"] == {"count": 1, "sum_ns": 3000, "bytes": 64}
