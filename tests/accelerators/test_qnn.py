import pytest

import opclock
from accelerators.looks import column, events_of, trace_of
from built import by_name, codes
from opclock.model.events import Flag, Kind

HEADER = (
    "Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier\n"
)
SET_UP = "0,FINALIZE,561285,US,BACKEND,ROOT,QNN (finalize) time\n"
CYCLES = "0,BACKEND,3000,CYCLES,BACKEND,ROOT,Accelerator (execute) time (cycles)\n"
NODES = (
    "0,NODE,2000,CYCLES,BACKEND,SUB-EVENT,/net/stem/Conv_token_1_2:OpId_24 (cycles)\n"
    "0,NODE,1000,CYCLES,BACKEND,SUB-EVENT,logits_DequantizeLinear_3:OpId_30 (cycles)\n"
)
CONV = "/net/stem/Conv_token_1_2"


def totals(device_us):
    return (
        f"0,BACKEND,{device_us},US,BACKEND,ROOT,Accelerator (execute) time\n"
        "0,UNKNOWN,UNKNOWN,OBJECT,BACKEND,ROOT,Unknown event type\n"
        "0,EXECUTE,100,US,BACKEND,ROOT,QNN (execute) time\n"
    )


def saved(folder, *lines):
    path = folder / "profile.csv"
    path.write_text("".join([HEADER, SET_UP, *lines]))
    return path


def test_each_inference_has_its_own_time_per_cycle(tmp_path):
    path = saved(tmp_path, CYCLES, NODES, totals(30), CYCLES, NODES, totals(10))
    run = opclock.load(path)
    assert [by_name(run.ops(step=it))[CONV]["device_ns"] for it in (0, 1)] == [20_000, 6667]
    assert run.summary()["kernels"]["sum_ns"] == 40_000
    assert by_name(run.ops())["QNN execute"]["host_self_ns"] == 160_000
    assert set(column(run.ops(by="type"), "name")) == {
        "Conv",
        "DequantizeLinear",
        "QnnGraph_execute",
    }
    assert codes(run.summary()) == {"durations_only": 1}
    flags = set(column(events_of(trace_of(path), Kind.KERNEL), "flags"))
    assert flags == {Flag.ESTIMATED_START | Flag.ESTIMATED_DURATION}


def test_cycles_alone_need_a_clock(tmp_path):
    path = saved(tmp_path, CYCLES, NODES)
    with pytest.raises(opclock.InputError, match="--clock-hz"):
        opclock.load(path)
    assert by_name(opclock.load(path, clock_hz=2e9).ops())[CONV]["device_ns"] == 1000


def test_node_times_in_microseconds_are_not_estimates(tmp_path):
    nodes = NODES.replace("CYCLES", "US").replace("000,", ",")
    call = "0,EXECUTE,100,US,BACKEND,ROOT,NULL\n"
    kernels = events_of(trace_of(saved(tmp_path, nodes, call, nodes, call)), Kind.KERNEL)
    assert column(kernels, "duration") == [2000, 1000, 2000, 1000]
    assert set(column(kernels, "flags")) == {Flag.ESTIMATED_START}


def test_a_basic_profile_has_its_device_time_in_the_call(tmp_path):
    [row] = opclock.load(saved(tmp_path, totals(30), totals(10))).ops()
    assert (row["calls"], row["device_ns"], row["host_self_ns"]) == (2, 40_000, 160_000)


def test_an_inference_that_is_cut_is_left_out(tmp_path):
    summary = opclock.load(saved(tmp_path, CYCLES, NODES, totals(30), CYCLES, NODES[:90])).summary()
    assert (summary["steps"], summary["kernels"]["sum_ns"]) == (1, 30_000)
    assert "cut_short" in codes(summary)
