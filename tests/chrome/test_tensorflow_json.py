import json
from pathlib import Path

import pytest

import opclock
from built import by_name, codes
from chrome.spans import process, span, thread

_TIMES = ("type", "calls", "host_ns", "host_self_ns", "device_ns", "copy_ns", "total_ns")
_EPOCH = 1_500_000_000_000_000
_LANES = ("/job:localhost/cpu:0", "/job:localhost/gpu:0", "/gpu:0/stream:all", "/gpu:0/stream:12",
          "/gpu:0/memcpy")  # fmt: skip


def times(*paths):
    return {row["name"]: [row[it] for it in _TIMES] for row in opclock.load(*paths).ops()}


def test_a_timeline_gives_the_times_of_its_run_metadata_and_they_count_once(corpus):
    timeline = corpus / "tf-timeline/mnist-train.timeline.json"
    (metadata,) = corpus.glob("tf-runmetadata/mnist-train*")
    assert times(timeline) == times(metadata) == times(timeline, metadata)
    assert len(times(timeline)) > 100


def test_a_trace_json_gives_the_times_of_its_xplane(corpus):
    (folder,) = corpus.glob("xplane/keras-gpu/train/plugins/profile/*")
    paths = folder / "host.trace.json.gz", folder / "host.xplane.pb"
    ours, theirs = (opclock.load(it).summary() for it in paths)
    for field in ("steps", "wall_ns", "kernels", "copies"):
        assert ours[field] == theirs[field]
    ours, theirs = map(times, paths)
    assert ours.keys() == theirs.keys()
    for name, row in theirs.items():
        assert ours[name] == pytest.approx(row, abs=10), name


def step(start, cpu=0, gpu=1, streams=2, stream=3, memcpy=4):
    def op(pid, node, op_type, offset, duration, **inputs):
        time = _EPOCH + start + offset
        return span("Op", op_type, time, duration, pid, 0, name=node, op=op_type, **inputs)

    return [
        op(cpu, "_SOURCE", "NoOp", 0, 1),
        op(gpu, "_SOURCE", "NoOp", 2, 1),
        op(gpu, "x", "Const", 4, 1),
        op(gpu, "dense/MatMul", "MatMul", 6, 10, input0="x"),
        op(streams, "dense/MatMul", "MatMul", 20, 30),
        op(stream, "dense/MatMul", "MatMul", 20, 30),
        op(stream, "dense/MatMul", "MatMul", 12, 4),
        op(stream, "edge_3_x", "MEMCPYHtoD", 8, 2),
        op(memcpy, "dense/MatMul", "MatMul", 12, 4),
        op(memcpy, "edge_3_x", "MEMCPYHtoD", 8, 2),
    ]


@pytest.fixture
def timeline(save):
    names = [process(pid, f"{name} Compute") for pid, name in enumerate(_LANES)]
    return lambda *steps: opclock.load(save([*names, *(it for events in steps for it in events)]))


def test_repeated_lanes_count_once_and_a_copy_inside_an_operator_is_no_kernel(timeline):
    run = timeline(step(0))
    row, summary = by_name(run.ops())["dense/MatMul"], run.summary()
    assert (row["host_ns"], row["device_ns"], row["copy_ns"]) == (10_000, 30_000, 4000)
    assert (summary["steps"], summary["copies"]["h2d"]["sum_ns"]) == (1, 2000)
    assert summary["graph"]["matched_share"] == 1


def test_merged_steps_are_parted_and_their_lanes_recognised(timeline):
    run = timeline(step(0), step(1000), step(2000, cpu=1, gpu=0, streams=4, memcpy=3, stream=2))
    summary = run.summary()
    assert (summary["steps"], summary["wall_ns"]) == (3, 150_000)
    assert "lanes_relabelled" in codes(summary)
    row = by_name(run.ops())["dense/MatMul"]
    assert (row["calls"], row["device_ns"], row["copy_ns"]) == (3, 90_000, 12_000)


def test_tfprofs_timeline_is_a_report_of_own_times(save):
    tree = [(0, "_TFProfRoot", 0, 100), (1, "dense", 0, 70), (2, "dense/MatMul", 0, 60),
            (2, "dense/bias", 60, 10), (1, "Pad", 70, 25)]  # fmt: skip
    events = [process(level, f"Scope:{level}") for level in range(3)]
    events += [
        span("Op", name, start, time, level, 0, name=name) for level, name, start, time in tree
    ]
    run = opclock.load(save(events))
    assert {it["name"]: it["total_ns"] // 1000 for it in run.ops()} == {
        "dense/MatMul": 60, "dense/bias": 10, "Pad": 25, "(not shown)": 5,
    }  # fmt: skip
    assert run.summary()["wall_ns"] is None


def test_a_trace_json_leaves_out_derived_lanes(save):
    events = [
        process(1, "/device:GPU:0"),
        process(501, "/host:CPU"),
        thread(1, 19, "Stream #19(Compute)"),
        thread(1, 3735928562, "TensorFlow Ops"),
        span("", "MatMul", 1, 5, 501, 8, long_name="dense/MatMul:MatMul"),
        span("", "sgemm", 2, 1, 501, 8, correlation_id="7"),
        span("", "sgemm", 10, 2.501, 1, 19, correlation_id="7", tf_op="dense/MatMul:MatMul"),
        span("", "MatMul", 10, 2.501, 1, 3735928562, long_name="dense/MatMul:MatMul"),
        {},
    ]
    run = opclock.load(save(events))
    assert [(it["name"], it["host_ns"], it["device_ns"]) for it in run.ops()] == [
        ("dense/MatMul", 5000, 2501)
    ]
    assert run.summary()["diagnostics"] == []


def test_a_stream_is_found_after_a_paste_has_changed_its_spaces(tmp_path):
    sample = Path(__file__).parents[1] / "samples" / "tf-trace.json"
    pasted = tmp_path / "trace.json"
    pasted.write_bytes(sample.read_bytes().replace(b"Stream #", "Stream\xa0#".encode()))
    assert opclock.load(pasted).summary()["kernels"]["count"] == 1


def test_the_order_of_a_timelines_events_does_not_move_a_node(save):
    sample = Path(__file__).parent.parent / "samples" / "tf-timeline.json"
    events = json.loads(sample.read_text())["traceEvents"]
    assert (
        opclock.load(save(events[::-1])).summary()["graph"]
        == (opclock.load(sample).summary()["graph"])
    )
