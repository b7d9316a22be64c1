"""System traces, and the device profiles that join them."""

import json
import re

import pytest

import opclock
from accelerators import neuron_files as files
from accelerators.looks import column, events_of, trace_of
from accelerators.neuron_files import DEVICE_NS, LENGTH, MODEL, one_call
from built import by_name, codes
from opclock.model.events import Flag, Kind
from opclock.run import Run

NEFF = {f"neff_{MODEL}.neff": files.neff()}
LATER = 100_000


def write_parquet(folder, spans):
    arrow = pytest.importorskip("pyarrow")
    rows = [
        {"name": name, "start_ts": files.HOST_NS + start, "duration_ns": duration}
        | {"trace_event_source": "neuron_hw" if name.startswith("nc_") else "neuron_rt"}
        | {"thread_id": thread, "nc_idx": 0, "pcore_idx": attributes.get("device_core_idx")}
        | {"extra_attributes_json": json.dumps(attributes)}
        for name, start, duration, thread, attributes in spans
    ]
    path = folder / "SystemProfileEvents.parquet"
    pytest.importorskip("pyarrow.parquet").write_table(arrow.Table.from_pylist(rows), path)


def write_json(key, events):
    return lambda folder, spans: files.write(folder, {"t": json.dumps({key: events(spans)})})


@pytest.mark.parametrize(
    ("write", "caveat"),
    [
        (files.write_system_trace, "format_experimental"),
        (write_json("trace_event", files.exported_events), "format_untested"),
        (write_json("trace_events", files.exported_events), "format_untested"),
        (write_json("events", files.fetched_events), "format_untested"),
        (write_parquet, "format_untested"),
    ],
    ids=["raw", "export", "documented export", "fetched", "parquet"],
)
def test_every_rendering_gives_calls_executions_and_copies(tmp_path, write, caveat):
    write(tmp_path, one_call())
    trace = trace_of(tmp_path)
    summary, row = Run(trace).summary(), by_name(Run(trace).ops())["nrt_execute"]
    assert summary["copies"]["h2d"] == {"count": 1, "sum_ns": 800, "bytes": 64}
    assert summary["copies"]["d2h"] == {"count": 1, "sum_ns": 2000, "bytes": 4096}
    assert summary["ledger"]["device_compute_ns"] == LENGTH
    assert (row["host_ns"], row["host_self_ns"], row["device_busy_ns"]) == (15_000, 5000, LENGTH)
    assert codes(summary) == {caveat: 1}
    [call], [execution] = events_of(trace, Kind.WAIT), events_of(trace, Kind.EXECUTION)
    assert call["flags"] == Flag.OFFLOAD
    assert (execution["cause"], execution["start"] - call["start"]) == (call["row"], 2000)
    assert column(events_of(trace, Kind.H2D, Kind.D2H), "name") == ["input0", "nrt_tensor_read"]
    assert trace.origin_ns == files.HOST_NS + 100


def test_the_raw_trace_and_its_export_count_once(tmp_path):
    files.write_system_trace(tmp_path, one_call())
    export = json.dumps({"trace_event": files.exported_events(one_call())})
    files.write(tmp_path, {"system_profile.json": export})
    assert opclock.load(tmp_path).summary()["copies"]["h2d"]["count"] == 1


def test_times_written_with_a_point_keep_every_digit(tmp_path):
    text = json.dumps({"trace_event": files.exported_events(one_call(at=1))})
    files.write(tmp_path, {"t": re.sub(r'("(?:timestamp|duration)": \d+)', r"\1.0", text)})
    assert trace_of(tmp_path).origin_ns == files.HOST_NS + 101


def test_an_unknown_phase_is_a_reported_loss(tmp_path):
    events = list(files.fetched_events(one_call()))
    for event in events[:2]:
        event["phase"] = "sideways"
    summary = opclock.load(files.write(tmp_path, {"t": json.dumps({"events": events})})).summary()
    assert (summary["copies"]["h2d"]["count"], codes(summary)["times_missing"]) == (0, 2)


def test_processes_are_ranks(tmp_path):
    events = files.exported_events(one_call(), "10") + files.exported_events(
        one_call(length=20), "9"
    )
    run = opclock.load(files.write(tmp_path, {"t": json.dumps({"trace_event": events})}))
    assert [run.summary(rank=it)["ledger"]["device_compute_ns"] for it in (0, 1)] == [700, LENGTH]


def test_an_id_that_comes_again_is_another_execution(tmp_path):
    files.write_system_trace(tmp_path, one_call() + one_call(LATER, length=2000))
    trace = trace_of(tmp_path)
    executions = events_of(trace, Kind.EXECUTION)
    assert column(executions, "duration") == [LENGTH, 2000]
    assert column(executions, "cause") == column(events_of(trace, Kind.WAIT), "row")


def test_queued_executions_go_to_their_calls_in_order(tmp_path):
    calls = [("nrt_execute", start, 50, 1, {"nc_idx": 0}) for start in (100, 200)]
    runs = [("nc_exec_running", 1000 * n, 900, 2, {"nc_idx": 0, "exec_id": n}) for n in (1, 2)]
    files.write_system_trace(tmp_path, calls + runs)
    trace = trace_of(tmp_path)
    launches = column(events_of(trace, Kind.LAUNCH), "row")
    assert column(events_of(trace, Kind.EXECUTION), "cause") == launches != []


def test_waiting_for_an_execution_is_not_copy_time(tmp_path):
    read = ("nrt_tensor_read", 100, 1000, 1, {"size": 8})
    files.write_system_trace(tmp_path, [read, ("tensor_block_while_exec", 110, 900, 1, {})])
    ledger = opclock.load(tmp_path).summary()["ledger"]
    assert (ledger["d2h_ns"], ledger["waiting_ns"]) == (90, 900)


def test_a_trace_needs_its_table_of_names(tmp_path):
    files.write(tmp_path, {"ntrace.pb": files.raw_system_trace(one_call())[0]})
    with pytest.raises(opclock.InputError, match=r"ntrace\.pb: .*needs trace_info\.pb"):
        opclock.load(tmp_path)


def test_a_cut_trace_keeps_what_it_has(tmp_path):
    trace, info = files.raw_system_trace(one_call())
    files.write(tmp_path, {"ntrace.pb": trace[:-9], "trace_info.pb": info})
    summary = opclock.load(tmp_path).summary()
    assert (summary["copies"]["h2d"]["count"], summary["copies"]["d2h"]["count"]) == (1, 0)
    assert {"cut_short", "unpaired_events"} <= codes(summary).keys()


@pytest.mark.parametrize("beside", [NEFF, {}, {"p.json": files.export()}], ids="+".join)
def test_a_profile_of_the_same_run_is_placed_by_the_devices_clock(tmp_path, beside):
    files.write_system_trace(tmp_path, one_call(core=2) + one_call(LATER, 2, core=2))
    files.write(tmp_path, {"p.ntff": files.ntff(starts=(DEVICE_NS + LATER + 3040,))} | beside)
    trace = trace_of(tmp_path)
    summary = Run(trace).summary()
    _, second = events_of(trace, Kind.EXECUTION)
    [wait] = events_of(trace, Kind.STALL)
    assert (wait["start"] - second["start"], wait["cause"], wait["flags"]) == (40, second["row"], 0)
    assert {lane.device for lane in trace.lanes} == {"CPU", "neuron:2"}
    # The first execution counts whole, and the second by its instructions alone.
    assert summary["ledger"]["device_compute_ns"] == LENGTH + 5600
    assert by_name(Run(trace).ops())["nrt_execute"]["device_busy_ns"] == LENGTH
    assert not codes(summary).keys() & {"different_run", "position_estimated", "call_not_found"}


@pytest.mark.parametrize(
    ("profile", "is_different"),
    [
        ({"p.ntff": files.ntff(starts=(DEVICE_NS + 10**12,))}, True),
        ({"p.json": files.export(length=2 * LENGTH)}, True),
        ({"p.json": files.export()}, False),
    ],
    ids=["another time", "another length", "no clock"],
)
def test_any_other_profile_is_placed_as_an_estimate(tmp_path, profile, is_different):
    files.write_system_trace(tmp_path, one_call(length=3000) + one_call(LATER, 2))
    trace = trace_of(files.write(tmp_path, profile | NEFF))
    found = codes(Run(trace).summary())
    assert ("different_run" in found, found["position_estimated"]) == (is_different, 1)
    executions, [wait] = events_of(trace, Kind.EXECUTION), events_of(trace, Kind.STALL)
    assert column(executions, "duration") == [3000, LENGTH]
    assert (wait["cause"], wait["flags"]) == (executions[1]["row"], Flag.ESTIMATED_START)


def test_a_profile_of_another_program_joins_no_call(tmp_path):
    files.write_system_trace(tmp_path, one_call())
    stranger = files.ntff(starts=(DEVICE_NS + 3000,), uuid=b"another program!")
    trace = trace_of(files.write(tmp_path, {"p.ntff": stranger} | NEFF))
    assert {"different_run", "call_not_found"} <= codes(Run(trace).summary()).keys()
    [read], [wait] = events_of(trace, Kind.D2H), events_of(trace, Kind.STALL)
    assert wait["start"] > read["start"]
    assert wait["flags"] == Flag.ESTIMATED_START
