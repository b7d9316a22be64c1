import json
from collections import defaultdict

import numpy as np
import pytest

from opclock.link.pipeline import link
from opclock.model.events import Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.store.loading import load_paths


def imported(path):
    """Slices and flows by the rules of Perfetto's importer, which rounds doubles to nanoseconds."""
    events = json.loads(path.read_text())["traceEvents"]
    names = {it["tid"]: it["args"]["name"] for it in events if it["name"] == "thread_name"}
    timed = [it for it in events if it["ph"] != "M"]
    for it in timed:
        it["start"] = round(it["ts"] * 1000)
        it["end"] = it["start"] + round(it.get("dur", 0) * 1000)
        it["track"] = names[it["tid"]]
    timed.sort(key=lambda it: (it["start"], it["start"] - it["end"], it["ph"] != "X"))
    stacks, sources, flows = defaultdict(list), {}, []
    for it in timed:
        stack = stacks[it["tid"]]
        assert it["start"] >= 0
        if it["ph"] == "X":
            stack[:] = [outer for outer in stack if outer["end"] > it["start"]]
            assert all(outer["end"] >= it["end"] for outer in stack)
            stack.append(it)
        elif it["ph"] == "s":
            sources[it["id"]] = stack[-1]
        else:
            flows.append((sources.pop(it["id"]), stack[-1]))
    return [it for it in timed if it["ph"] == "X"], flows


def times(trace):
    return sorted(zip(trace.events.start.tolist(), trace.events.end.tolist(), strict=True))


def test_every_event_keeps_its_nanoseconds(exported, trace):
    path = exported("chrome")
    assert sorted((it["start"], it["end"]) for it in imported(path)[0]) == times(trace)
    assert json.loads(path.read_text())["otherData"]["origin_unix_ns"] == "1700000000123456789"


def test_tracks_flows_and_estimates(exported, odd_name):
    slices, flows = imported(exported("chrome", step=4))
    assert {it["name"]: it["track"] for it in slices} == {
        "step": "main",
        "net/conv": "main",
        "launch": "main",
        odd_name: "main (2)",
        "copy": "stream 7",
        "gemm": "stream 7",
        "~bias": "stream 7 (2)",
    }
    # The copy seems to start before its launch, so it has no arrow.
    assert [(a["name"], b["name"]) for a, b in flows] == [("launch", "gemm"), ("launch", "~bias")]
    assert flows[1][1]["args"] == {
        "kind": "kernel", "operator": "net/conv", "type": "Conv2D", "step": 4,
        "estimated": "duration",
    }  # fmt: skip
    assert [it["args"]["bytes"] for it in slices if "bytes" in it["args"]] == [64]


@pytest.mark.parametrize("nests", [True, False])
@pytest.mark.parametrize("count", [300, 1_500])
def test_tangled_events_never_overlap_on_a_track(exported, monkeypatch, nests, count):
    monkeypatch.setattr("opclock.export.chrome._BATCH", 128)
    random = np.random.default_rng(count)
    recording = Recording("made-up", "test")
    recording.extend(
        random.integers(-500, 3_000, count),
        duration=random.integers(0, 20, count) ** 2,
        lane=recording.lanes[Lane("thread", nests=nests)],
        kind=Kind.CONTAINER,
    )
    trace = link([recording])
    slices, _ = imported(exported("chrome", trace))
    zero = min(int(trace.events.start.min()), 0)
    assert sorted((it["start"] + zero, it["end"] + zero) for it in slices) == times(trace)


def test_opclock_reads_it_back(exported, trace):
    again = load_paths([str(exported("chrome"))])
    assert times(again) == times(trace)
