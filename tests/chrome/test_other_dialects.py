"""MXNet, TVM, and the rules that hold for a Chrome trace from any tool."""

import json
import random

import pytest

import opclock
from built import by_name, codes
from chrome.spans import half, placed_rows, process, span

_THREAD = 17343844709549807314
_LATER = 10**15 + 15


def pair(name, start, end, phases="BE", **more):
    return [half(phases[0], name, start, **more), half(phases[1], name, end, **more)]


def host_times(run):
    return {it["name"]: (it["host_ns"] // 1000, it["host_self_ns"] // 1000) for it in run.ops()}


def test_mxnet_counts_each_operator_once_and_pairs_the_passes(save):
    def operator(name, start, end, pid=32, tid=_THREAD):
        twin = pair(name, start, end, "be", pid=_THREAD, tid=tid, cat="operator", id=tid)
        return pair(name, start, end, pid=pid, tid=tid, cat="operator") + twin

    events = [
        *operator("CopyCPU2GPU", 0, 8),
        *operator("_mul_scalar", 10, 20),
        *operator("_backward_mul_scalar", 30, 50),
        *operator("sgd_update", 60, 65),
        *operator("DeleteVariable", 70, 71),
        # These two threads differ only beyond a double's precision.
        *operator("stack", 0, 10, pid=0),
        *operator("stack", 2, 6, pid=0, tid=_THREAD + 1),
        *pair("MXNDArrayWaitAll", 0, 80, "be", pid=5, cat="MXNET_C_API", id=1),
        *(half("C", "Memory: gpu/0", 5, args={"Memory: gpu/0": it}) for it in (10, 900, 30)),
    ]
    random.Random(0).shuffle(events)
    path = save([process(0, "cpu/0"), process(32, "gpu/0"), *events])
    rows = {
        it["name"]: (it["total_ns"] // 1000, it["scope"], it["phase"]) for it in placed_rows(path)
    }
    assert rows == {
        "CopyCPU2GPU": (8, "CopyCPU2GPU", "other"),
        "_mul_scalar": (10, "_mul_scalar", "forward"),
        "_backward_mul_scalar": (20, "_mul_scalar", "backward"),
        "sgd_update": (5, "sgd_update", "optimizer"),
        "stack": (14, "stack", "forward"),
    }
    summary = opclock.load(path).summary()
    assert summary["peak_memory_bytes"] == {"GPU:0": 900}
    assert (summary["copies"]["h2d"]["sum_ns"], summary["ledger"]["waiting_ns"]) == (8000, 35_000)


def test_tvms_trace_is_one_step_of_means_with_the_graph_beside_it(save, tmp_path):
    events = [*pair("data", 0, 0), *pair("fused_add", 0, 2.5), *pair("fused_add1", 2.5, 9.75)]
    path = save(events, "_tvmdbg_execution_trace.json", displayTimeUnit="ns")
    run = opclock.load(path)
    assert {it["name"]: it["total_ns"] for it in run.ops()} == {
        "fused_add": 2500,
        "fused_add1": 7250,
    }
    assert (run.summary()["steps"], run.summary()["wall_ns"]) == (1, None)

    add = {"op": "fused_add", "attrs": {"func_name": "fused_add"}}
    nodes = [
        {"op": "param", "name": "data", "inputs": []},
        {**add, "name": "fused_add", "inputs": ["data"]},
        {**add, "name": "fused_add1", "inputs": ["fused_add"]},
    ]
    (tmp_path / "_tvmdbg_graph_dump.json").write_text(json.dumps({"nodes": nodes}))
    for run in map(opclock.load, (path, tmp_path)):
        assert by_name(run.ops(by="type"))["fused_add"]["calls"] == 2
        assert run.summary()["graph"]["matched_share"] == 1


def test_any_trace_nests_its_spans_in_whatever_order_they_come(save):
    events = [
        span("app", "frame", 0, 100, 1, 1),
        half("B", "layout", 10),
        half("B", "text", 20),
        {"ph": "E", "pid": 1, "tid": "1", "ts": 25},
        {"ph": "E", "pid": 1, "tid": 1, "ts": "40"},
        span("app", "instant", 50, 0, 1, 1),
        span("app", "elsewhere", 10, 20, 2, 1),
        *pair("request", 5, 95, "be", id="0x1", cat="net"),
    ]
    run = opclock.load(save(events[::-1]))
    assert host_times(run) == {
        "frame": (100, 70), "layout": (30, 25), "text": (5, 5), "instant": (0, 0),
        "elsewhere": (20, 20),
    }  # fmt: skip
    assert codes(run.summary()) == {"unknown_producer": 1}


@pytest.mark.parametrize(
    ("faulty", "code"),
    [
        (half("B", "never ends", _LATER), "unpaired_events"),
        (half("E", "never began", _LATER), "unpaired_events"),
        (span("app", "backwards", _LATER, -5, 1, 1), "negative_duration"),
        (span("app", "unstamped", 0, 5, 1, 1), "zero_timestamp"),
        (span("app", "no duration", _LATER, None, 1, 1), "untimed_events"),
        (span("app", "not a number", float("nan"), 5, 1, 1), "untimed_events"),
        (span("app", "words", "soon", 5, 1, 1), "untimed_events"),
        (span("app", "too late", 1e300, 5, 1, 1), "untimed_events"),
    ],
)
def test_a_faulty_event_costs_only_itself(save, faulty, code):
    begin, end = pair("outer", 10**15, 10**15 + 30)
    run = opclock.load(save([begin, faulty, end]))
    assert host_times(run) == {"outer": (30, 30)}
    assert codes(run.summary())[code] == 1


@pytest.mark.parametrize(
    ("events", "cause"),
    [([], "holds no events"), ([span("app", "in ns", 17 * 10**17, 5)], "in microseconds")],
)
def test_a_trace_without_usable_events_is_refused(save, events, cause):
    with pytest.raises(opclock.InputError, match=cause):
        opclock.load(save(events))


def test_a_later_mxnet_dump_says_that_its_devices_are_unknown(tmp_path):
    events = pair("stack", 0, 10, pid=32, cat="operator")
    (tmp_path / "later.json").write_text("".join(f",\n{json.dumps(it)}\n" for it in events))
    summary = opclock.load(tmp_path / "later.json").summary()
    assert (summary["sources"][0]["format"], codes(summary)["devices_unnamed"]) == ("mxnet", 1)
