"""The rules for Kineto's events, on traces built by hand."""

import gzip

import pytest

import opclock
from built import by_name, codes
from chrome.spans import placed_rows, process, span
from opclock.model.events import Flag, Kind
from opclock.readers.pytorch import numbered
from opclock.store.loading import load_paths


def launch(start, correlation, name="cudaLaunchKernel", tid=100):
    return span("cuda_runtime", name, start, 2, 100, tid, correlation=correlation)


def work(start, duration, correlation, name="gemm", category="kernel", **args):
    return span(category, name, start, duration, 1, 7, device=1, correlation=correlation, **args)


def test_work_counts_under_the_innermost_operator_around_its_launch(save):
    events = [
        span("cpu_op", "aten::linear", 0, 30, External_id=1),
        span("cpu_op", "aten::addmm", 5, 20, External_id=2),
        launch(10, 1, "someNewBackendCall"),
        launch(15, 2, "cudaGraphLaunch"),
        work(40, 7, 1, External_id=1),
        work(50, 2, 2),
        work(60, 3, 2),
        work(70, 5, 0, "stray"),
        span("cuda_runtime", "cudaGetDevice", 20, 1, correlation=0),
        span("gpu_user_annotation", "ProfilerStep#3", 40, 40, 1, 7),
        span("cuda_sync", "Stream Sync", 40, 40, 1, -1, device=1),
        span("Trace", "PyTorch Profiler (0)", 0, 9000, "Spans", "PyTorch Profiler"),
    ]
    run = opclock.load(save(events))
    rows = by_name(run.ops())
    assert (rows["aten::addmm"]["device_ns"], rows["aten::addmm"]["device"]) == (12_000, "GPU:1")
    assert rows["aten::linear"]["device_ns"] is None
    assert rows["stray"]["type"] == "(no operator)"
    summary = run.summary()
    assert (summary["kernels"]["sum_ns"], summary["wall_ns"]) == (17_000, 75_000)
    assert summary["ledger"]["launch_ns"] == 4000


def test_numbered_names_read_the_same_by_families(save, monkeypatch):
    events = []
    for number in range(8, 12):
        start, name = 100 * number, f"triton_red_fused_sum_{number}"
        events += [
            span("cpu_op", f"ProfilerStep#{number}", start, 90),
            span("cpu_op", f"nn.Module: block{number}", start + 1, 80),
            span("cpu_op", name, start + 5, 20, Input_Dims=[[2, number // 2]]),
            span("cpu_op", f"AddBackward{number}", start + 30, number),
            launch(start + 10, number),
            work(start + 40, number, number, name),
        ]

    def answers():
        run = opclock.load(save(events))
        return run.ops(), run.ops(by="shape"), run.ops(by="phase"), run.kernels(), run.summary()

    plain = answers()
    assert len(plain[0]) == 8
    monkeypatch.setattr(numbered, "MANY_TYPES", 0)
    assert answers() == plain


def test_the_2021_schema(save):
    events = [
        span("Operator", "ProfilerStep#5", 0, 100, 9, "9", External_id=1),
        span("Operator", "enumerate(DataLoader)#_SingleProcessDataLoaderIter", 0, 20, 9, "9"),
        span("Operator", "aten::stack", 5, 10, 9, "9"),
        span("Operator", "AddmmBackward", 30, 20, 9, "9"),
        span("Operator", "aten::mm", 32, 10, 9, "9", Input_dims=[[2, 3], []], Input_type=[]),
        span("Runtime", "cudaLaunchKernel", 35, 2, 9, 9, correlation=4),
        span("Kernel", "gemm", 60, 5, 0, "stream 7", correlation=4),
    ]
    run = opclock.load(path := save(events))
    row = by_name(placed_rows(path))["aten::mm"]
    assert (row["device_ns"], row["phase"], row["device"]) == (5000, "backward", "GPU:0")
    assert "aten::mm [2,3]" in [it["name"] for it in run.ops(by="shape")]
    assert run.summary(step=5)["ledger"]["input_ns"] == 20_000


def test_copies_collectives_and_waits(save):
    events = [
        span("cpu_op", "aten::copy_", 0, 50),
        launch(1, 1, "cudaMemcpyAsync"),
        span("cuda_runtime", "cudaStreamSynchronize", 10, 30),
        work(10, 8, 1, "Memcpy HtoD (Pageable -> Device)", "gpu_memcpy", bytes=64),
        work(20, 1, 1, "Memcpy D2M", "gpu_memcpy"),
        work(22, 1, 1, "Memset (Device)", "gpu_memset", bytes=4),
        span("user_annotation", "nccl:all_reduce", 60, 10),
        launch(62, 2),
        work(70, 9, 2, "ncclDevKernel_AllReduce"),
    ]
    run = opclock.load(save(events))
    summary, rows = run.summary(), by_name(run.ops())
    copies = {name: (it["count"], it["bytes"]) for name, it in summary["copies"].items()}
    assert (copies["h2d"], copies["d2h"], copies["other"]) == ((1, 64), (1, None), (1, 4))
    assert (summary["ledger"]["communication_ns"], summary["ledger"]["waiting_ns"]) == (
        9000,
        20_000,
    )
    assert (rows["aten::copy_"]["host_self_ns"], rows["aten::copy_"]["copy_ns"]) == (20_000, 10_000)
    assert rows["nccl:all_reduce"]["device_ns"] == 9000


def test_mtia(save):
    def on_device(name, start, **args):
        return span("mtia_ccp_events", name, start, 10, 17, 3, stream=101, **args)

    events = [
        process(17, "MTIA 17"),
        span("cpu_op", "aten::add", 0, 9),
        span("mtia_runtime", "runFunction", 1, 2, correlation=5, device=17),
        on_device("add", 10, correlation=5),
        on_device("event_wait", 20),
        on_device("dma_request", 30, direction="DEVICE_TO_HOST", size=1024),
    ]
    run = opclock.load(save(events))
    assert by_name(run.ops())["aten::add"]["device"] == "MTIA:17"
    assert run.summary()["kernels"]["sum_ns"] == 10_000
    assert run.summary()["copies"]["d2h"] == {"count": 1, "sum_ns": 10_000, "bytes": 1024}


def test_launches_without_kernels_leave_device_time_unknown(save):
    summary = opclock.load(save([span("cpu_op", "aten::mm", 0, 9), launch(1, 1)])).summary()
    assert summary["kernels"] is None
    assert "device_time_missing" in codes(summary)


def test_backward_finds_its_forward_on_the_right_thread(save):
    def forward(module, start, tid, number):
        return [
            span("user_annotation", f"nn.Module: {module}", start, 8, 100, tid),
            span("cpu_op", "aten::mul", start + 1, 5, 100, tid, Sequence_number=number),
        ]

    def backward(start, number):
        return span("cpu_op", "Grad", start, 5, 100, 3, Sequence_number=number, Fwd_thread_id=1)

    events = [
        *forward("layers.0", 0, 1, 0),
        *forward("momentum", 10, 1, 1),
        *forward("augment", 20, 2, 0),
        backward(30, 1),
        backward(40, 0),
    ]
    assert {(it["scope"], it["phase"]) for it in placed_rows(save(events))} == {
        ("layers/0", "forward"), ("layers/0", "backward"), ("momentum", "forward"),
        ("momentum", "backward"), ("augment", "forward"),
    }  # fmt: skip


def test_modules_nested_without_end_count_under_the_deepest_that_is_kept(save):
    events = []
    for depth in range(300):
        start, duration = 10 * depth, 20 * (300 - depth)
        events.append(span("python_function", f"nn.Module: M_{depth}", start, duration, 100, 1))
        events.append(span("cpu_op", "aten::mul", start + 1, 5, 100, 1))
    run = opclock.load(save(events))
    calls = {row["name"].count("/") + 1: row["calls"] for row in run.ops("scope")}
    assert calls == dict.fromkeys(range(1, 64), 1) | {64: 237}
    assert "modules_too_deep" in {found["code"] for found in run.summary()["diagnostics"]}


def test_one_mark_may_cover_several_steps(save):
    events = [span("user_annotation", "ProfilerStep#8+4", 0, 50), span("cpu_op", "aten::mm", 1, 9)]
    assert [(it.number, it.count) for it in load_paths([str(save(events))]).steps] == [(8, 4)]


def test_a_neuron_call_is_an_offload(save):
    events = load_paths([str(save([span("cpu_op", "neuron::forward_v2", 0, 9)]))]).events
    assert (events.kind[0], events.flags[0]) == (Kind.WAIT, Flag.OFFLOAD)


@pytest.mark.parametrize(
    ("base", "first", "second", "origin"),
    [
        ("", "1712345678901234.567", "1712345678901235.568", 1712345678901234567),
        ("", '"1712345678901234.567"', "1.712345678901235568e15", 1712345678901234567),
        ('"baseTimeNanoseconds": 1700000000000000001,', "7.001", "8.002", 1700000000000007002),
    ],
)
def test_nanoseconds_are_exact(tmp_path, base, first, second, origin):
    event = '{{"ph": "X", "cat": "cpu_op", "name": "op", "ts": {}, "dur": 0.003}}'.format
    (tmp_path / "t.json").write_text(f'{{{base} "traceEvents": [{event(first)}, {event(second)}]}}')
    trace = load_paths([str(tmp_path / "t.json")])
    assert (trace.origin_ns, trace.events.start.tolist()) == (origin, [0, 1001])
    assert trace.events.duration.tolist() == [3, 3]


def test_memory_goes_to_the_innermost_operator(save):
    def memory(time, size, total):
        args = {"Bytes": size, "Total Allocated": total, "Device Type": 1, "Device Id": 2}
        return {"ph": "i", "name": "[memory]", "pid": 100, "tid": 100, "ts": time, "args": args}

    events = [span("cpu_op", "outer", 0, 30), span("cpu_op", "inner", 5, 10)]
    events += [memory(7, 100, 600), memory(20, 50, 650), memory(25, -100, 550), memory(40, 9, 559)]
    run = opclock.load(save(events))
    assert {it["name"]: it["memory_bytes"] for it in run.ops()} == {"inner": 100, "outer": 50}
    assert run.summary()["peak_memory_bytes"] == {"GPU:2": 650}


def test_ranks_come_from_the_file_or_else_from_its_name(save):
    def ranks(*paths):
        return load_paths([str(it) for it in paths]).ranks

    first, second = ([span("cpu_op", "aten::mm", 0, duration)] for duration in (8, 9))
    assert ranks(
        save(first, "a.json", distributedInfo={"rank": 3}),
        save(second, "b.json", distributedInfo={"rank": 5}),
    ) == [3, 5]
    worker = save(first, "worker0.1623.pt.trace.json")
    assert ranks(worker, save(second, "worker1.1624.pt.trace.json")) == [0, 1]
    assert ranks(worker, save(second, "worker0.1700.pt.trace.json")) == [0]


def test_a_trace_and_its_gzipped_copy_count_once(save, tmp_path):
    path = save([span("cpu_op", "aten::mm", 0, 9)])
    (tmp_path / "trace.json.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert opclock.load(tmp_path).ops()[0]["calls"] == 1


def test_the_legacy_profilers_gpu_spans_are_no_host_time(save):
    events = [
        span("", "conv2d", 0, 50, "CPU functions", 1),
        span("", "cudnn_convolution", 10, 30, "CPU functions", 1),
        span("", "conv2d", 5, 400, "CUDA functions", 0),
    ]
    run = opclock.load(save(events))
    row = by_name(run.ops())["conv2d"]
    assert (row["calls"], row["host_self_ns"], row["device_ns"]) == (1, 20_000, None)
    assert codes(run.summary()) == {"device_time_missing": 1}


def test_a_large_job_is_recognised_with_its_keys_sorted(save):
    job = {"pg_config": [{"ranks": list(range(20_000))}], "rank": 7}
    path = save([span("cpu_op", "aten::mm", 0, 9)], distributedInfo=job, schemaVersion=1)
    assert load_paths([str(path)]).ranks == [7]
