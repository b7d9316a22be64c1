import pytest

from xla.spaces import (
    US,
    codes,
    event,
    instruction,
    jax_call,
    launch_times,
    load,
    metadata,
    module,
    operators,
    plane,
    rows,
)

MODULE = {"hlo_module": "jit_f", "program_id": 1}


def fusion(name, layer, opcode):
    body = [instruction(f"{name}_member", opcode, op_name=f"jit(f)/{layer}/op")]
    return instruction(name, "fusion", "x", body=body)


METADATA = metadata(
    {
        "jit_f(1)": module(
            instruction("x", "parameter"),
            fusion("loop_add.1", "net/first", "add"),
            fusion("loop_add.2", "net/second", "add"),
            fusion("loop_tanh.1", "net/head", "tanh"),
        )
    }
)


def launch(start, correlation, name="cuLaunchKernel"):
    return event(name, start, 1, correlation_id=correlation, device_id=47645)


def gpu(number, *kernels, **derived):
    return plane(f"/device:GPU:{number}", {"Stream #7(Compute)": kernels, **derived})


@pytest.mark.parametrize("own_line", [False, True], ids=["cuda", "rocm"])
def test_one_call_runs_on_each_of_its_devices(tmp_path, own_line):
    lines = {"python": [], "worker 0": [], "worker 1": [], "Host Threads": []}
    kernels = [[], []]
    for start in (0, 100):
        lines["python"] += jax_call("f", start, 20, _pt=5, _p=start)
        for device in (0, 1):
            number = start + device
            lines[f"worker {device}"] += [
                event("PjRtLoadedExecutable::EnqueueExecution", start + 2, 10, _ct=5, _c=start),
                event("jit_f:XLA GPU module", start + 3, 8),
            ]
            lines["Host Threads" if own_line else f"worker {device}"] += [
                launch(number + 4, number)
            ]
            # The device is so far behind that time alone would pick the wrong call.
            stats = {"correlation_id": number, "hlo_op": "loop_tanh.1", **MODULE}
            kernels[device].append(event("kernel", start + 150, 30, **stats))
    derived = {"XLA Ops": kernels[0]}
    devices = gpu(0, *kernels[0], **derived), gpu(1, *kernels[1]), plane("/device:GPU:2", {})
    run = load(tmp_path, METADATA, plane("/host:CPU", lines), *devices)
    assert launch_times(run) == [0, 0, 100, 100]
    assert {name: it["device_ns"] for name, it in rows(run, "device").items()} == {
        "CPU": None,
        "GPU:0": 60 * US,
        "GPU:1": 60 * US,
    }
    assert (rows(run)["f"]["calls"], rows(run)["loop_tanh.1"]["calls"]) == (2, 4)


@pytest.mark.parametrize("stats", [{"hlo_op": "command_buffer_3", **MODULE}, {}])
def test_kernels_of_a_cuda_graph_are_matched_by_name(tmp_path, stats):
    host = [
        *jax_call("f", 0, 20),
        event("jit_f:XLA GPU module", 2, 9),
        launch(3, 1, "cuGraphLaunch"),
    ]
    names = ("loop_add_1", "loop_add_1", "loop_tanh_1", "sm90_gemm")
    kernels = [event(it, 10 * n, 10, correlation_id=1, **stats) for n, it in enumerate(names, 1)]
    run = load(tmp_path, METADATA, plane("/host:CPU", {"python": host}), gpu(0, *kernels))
    found = operators(run)
    assert found["loop_tanh.1"].scope == "net/head"
    assert found["loop_add.1"].scope == "net", "its kernel also serves the second layer"
    assert found["sm90_gemm"].type == "(in a command buffer)"
    assert launch_times(run) == [0]
    assert "command_buffer" in codes(run)


def test_a_kernel_whose_launch_was_lost_follows_its_namesakes(tmp_path):
    kernels = [
        event("sole", 0, 5, correlation_id=1, hlo_op="loop_tanh.1", **MODULE),
        event("shared", 10, 5, correlation_id=2, hlo_op="loop_add.1", **MODULE),
        event("shared", 20, 5, correlation_id=3, hlo_op="loop_add.2", **MODULE),
        event("sole", 30, 5, correlation_id=4),
        event("shared", 40, 5, correlation_id=5),
    ]
    run = load(tmp_path, METADATA, gpu(0, *kernels))
    assert rows(run)["loop_tanh.1"]["device_ns"] == 10 * US
    assert rows(run)["shared"]["type"] == "(no operator)"
    assert codes(run)["instruction_inferred"] == 1


def test_tensorflow_launches_a_cluster_beside_plain_operators(tmp_path):
    host = [event("cluster_0/run:_XlaRun", 0, 10), launch(2, 1), launch(12, 2)]
    kernels = [
        event("fusion", 20, 5, correlation_id=1, hlo_op="loop_tanh.1", **MODULE),
        event("fusion", 30, 7, correlation_id=2, tf_op="dense/MatMul:MatMul"),
    ]
    run = load(tmp_path, METADATA, plane("/host:CPU", {"compute": host}), gpu(0, *kernels))
    assert {name: it["device_ns"] for name, it in rows(run).items()} == {
        "cluster_0/run": None,
        "loop_tanh.1": 5 * US,
        "dense/MatMul": 7 * US,
    }
    nodes = run._trace.graph.nodes
    inner = next(it for it in nodes if it.node.name == "loop_tanh.1")
    assert nodes[inner.call].node.name == "cluster_0/run"
