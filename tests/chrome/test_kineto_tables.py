"""What a Kineto trace says beyond its times, and files that hold several processes."""

import pytest

import opclock
from built import by_name, codes
from chrome.spans import process, span
from opclock.model.arguments import Tensor
from opclock.model.counters import BEFORE, NEVER
from opclock.model.dependencies import DependencyKind
from opclock.store.loading import load_paths


def named(trace, rows):
    return [trace.strings[name] for name in trace.events.name[rows]]


def arguments_by_name(trace):
    names = named(trace, slice(None))
    return {name: trace.arguments_of(row) for row, name in enumerate(names)}


def launched(name, start, correlation, host=100, device=0, stream=7, duration=10, **args):
    """An operator with its launch and its kernel."""
    where = {"device": 0, "stream": stream, "correlation": correlation}
    return [
        span("cpu_op", name, start, 5, host, 1),
        span("cuda_runtime", "cudaLaunchKernel", start + 1, 2, host, 1, correlation=correlation),
        span("kernel", f"{name} kernel", start + 20, duration, device, stream, **where | args),
    ]


def memory(time, change, address, in_use):
    numbers = {"Bytes": change, "Addr": address, "Total Allocated": in_use, "Total Reserved": 512}
    event = span("cpu_instant_event", "[memory]", time, 0, Device_Type=1, Device_Id=0, **numbers)
    return event | {"ph": "i"}


def test_inputs_keep_their_places_types_and_values(save):
    inputs = {
        "Input Dims": [[8, 3], [[2], [4]], [], [], [], [], []],
        "Input type": ["c10::Half", "TensorList", "Scalar", "Scalar", "ScalarList", "", "float"],
        "Concrete Inputs": ["", "", "0.5", "True", "[1, -1]", "", ""],
    }
    # Triton's operators name a stream, as device work does.
    trace = load_paths([str(save([span("cpu_op", "triton_add", 0, 5, stream=0, **inputs)]))])
    assert trace.arguments_of(0).inputs == (
        Tensor("float16", (8, 3)),
        (Tensor("", (2,)), Tensor("", (4,))),
        0.5,
        True,
        (1, -1),
        None,
        Tensor("float32", ()),
    )


def test_equal_arguments_are_stored_once(save):
    geometry = {"grid": [4, 1, 1], "registers per thread": 32, "est. achieved occupancy %": 50}
    events = [*launched("a", 0, 1, **geometry), *launched("b", 40, 2, **geometry)]
    trace = load_paths([str(save(events))])
    found = arguments_by_name(trace)["b kernel"]
    assert (found.grid, found.registers, found.occupancy) == ((4, 1, 1), 32, 0.5)
    assert len(trace.arguments) == 2


def test_allocations_are_paired_with_their_frees(save):
    events = [
        span("cpu_op", "aten::mul", 30, 10),
        span("cpu_op", "aten::add", 10, 10),
        memory(12, 64, 1, 164),
        memory(22, -100, 2, 64),
        memory(24, -64, 1, 0),
        memory(32, 16, 1, 16),
    ]
    trace = load_paths([str(save(events, baseTimeNanoseconds=10**18))])
    (blocks,) = trace.allocations
    assert blocks.allocated_at.tolist() == [2000, BEFORE, 22_000]
    assert blocks.freed_at.tolist() == [14_000, 12_000, NEVER]
    assert blocks.size.tolist() == [64, 100, 16]
    assert named(trace, blocks.event[[0, 2]]) == ["aten::add", "aten::mul"]
    allocated, reserved = trace.counters
    assert allocated.time.tolist() == [2000, 12_000, 14_000, 22_000]
    assert (allocated.value.tolist(), reserved.value[0]) == ([164, 64, 0, 16], 512)


def test_a_stream_waits_for_what_came_before_the_event_record(save):
    wait = {"stream": 9, "wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2}
    events = [
        *launched("earlier", 0, 1),
        *launched("later", 10, 3),
        span("cuda_sync", "Stream Wait Event", 16, 1, 0, 9, device=0, correlation=4, **wait),
        *launched("waiting", 20, 5, stream=9),
        *launched("next", 30, 6, stream=9),
    ]
    trace = load_paths([str(save(events))])
    edges = trace.dependencies
    assert (named(trace, edges.source), named(trace, edges.target)) == (
        ["earlier kernel"],
        ["waiting kernel"],
    )
    assert (edges.kind[0], edges.inferred[0]) == (DependencyKind.STREAM_WAIT, False)


def test_every_recorded_wait_of_a_real_trace_ends_after_its_source(corpus):
    trace = load_paths([str(corpus / "kineto/alexnet-a100-sync.json.gz")])
    edges, events = trace.dependencies, trace.events
    between_streams = (edges.kind == DependencyKind.STREAM_WAIT) & ~edges.inferred
    assert between_streams.any()
    source, target = edges.source[between_streams], edges.target[between_streams]
    assert (events.end[source] <= events.start[target]).all()
    assert (events.end[edges.source] <= events.end[edges.target]).all()


def test_only_devices_that_ran_are_described(corpus):
    (device,) = load_paths([str(corpus / "kineto/bert-mi300x.json.gz")]).devices
    assert (device.name, device.model, device.cores) == ("GPU:2", "AMD Instinct MI300X VF", 304)


@pytest.mark.parametrize(
    "pids", [("[TP00] 100", "[TP00] 0", "[TP01] 101", "[TP01] 0"), (100, 1, 101, 0)]
)
def test_the_processes_of_a_merged_file_keep_their_own_ids(save, pids):
    events = [
        *launched("aten::mm", 0, 1, *pids[:2], duration=10),
        *launched("aten::add", 100, 1, *pids[2:], duration=3),
    ]
    run = opclock.load(save(events))
    rows = by_name(run.ops())
    assert (rows["aten::mm"]["device_ns"], rows["aten::add"]["device_ns"]) == (10_000, 3000)
    assert run.summary(rank=1)["kernels"]["sum_ns"] == 3000
    assert "merged_processes" in codes(run.summary())


def test_work_that_either_process_may_have_launched_is_given_to_neither(save):
    events = [*launched("aten::mm", 0, 1, host=100), *launched("aten::add", 2, 1, host=101)]
    run = opclock.load(save(events))
    assert by_name(run.ops())["aten::mm"]["device_ns"] is None
    assert run.summary()["kernels"]["count"] == 2
    assert "launches_ambiguous" in codes(run.summary())


def test_an_id_written_as_a_float_names_the_same_device(save):
    events = launched("aten::mm", 0, 1.0, stream=7.0)
    events[-1]["args"]["device"] = 0.0
    run = opclock.load(save(events, "floats.json"))
    row = by_name(run.ops())["aten::mm"]
    assert (row["device"], row["device_ns"]) == ("GPU:0", 10_000)


def test_ascend_tasks_are_device_work(save):
    events = [
        span("cpu_op", "aten::linear", 0, 50),
        process(800, "Ascend Hardware"),
        span(None, "aclnnMatmul", 100, 28, 800, 2, Task_Type="AI_CORE"),
        span(None, "MEMCPY_ASYNC", 130, 5, 800, 2, Task_Type="SDMA_SQE"),
        span(None, "EVENT_WAIT", 0, 90, 800, 2, Task_Type="EVENT_WAIT"),
    ]
    run = opclock.load(save(events))
    summary = run.summary()
    assert (summary["kernels"]["sum_ns"], summary["copies"]["other"]["count"]) == (28_000, 1)
    assert by_name(run.ops())["aclnnMatmul"]["device"] == "NPU:0"
    assert "ascend_unlinked" in codes(summary)
