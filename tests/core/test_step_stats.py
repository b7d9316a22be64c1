import gzip

import pytest
from google.protobuf import json_format, text_format
from tensorboard.compat.proto import config_pb2, event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

import opclock
from built import by_name, codes

GPU = "/job:localhost/replica:0/task:0/device:GPU:0"
KERNELS = [("conv:Conv2D", "", 30, 100), ("conv:Conv2D", "", 130, 50), ("_ZN4anonE", "", 180, 7)]
COPIES = [("edge_3_batch:MEMCPYHtoD", "MEMCPYHtoD 400 bytes (Pageable to Device)", 20, 5)]
LANES = {
    "/job:localhost/replica:0/task:0/device:CPU:0": [
        ("batch", "batch = IteratorGetNext(it)", 0, 20)
    ],
    GPU: [("conv", "[GPU_0_bfc 2.2MB 2.2MB] conv = Conv2D(batch/_1, w)", 25, 10)],
    "/device:GPU:0/stream:all": KERNELS,
    "/device:GPU:0/memcpy": COPIES,
    "/device:GPU:0/stream:13": KERNELS + COPIES,
}


def metadata(lanes=LANES, at=0):
    message = config_pb2.RunMetadata()
    for device, entries in lanes.items():
        lane = message.step_stats.dev_stats.add(device=device)
        for name, label, start, length in entries:
            lane.node_stats.add(
                node_name=name,
                timeline_label=label,
                all_start_micros=1_534_000_000_000_000 + at + start,
                all_end_rel_micros=length,
            )
    return message


def loaded(tmp_path, data):
    (tmp_path / "profile").write_bytes(data)
    return opclock.load(tmp_path / "profile")


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    "saved",
    [
        lambda message: message.SerializeToString(),
        lambda message: gzip.compress(message.SerializeToString()),
        lambda message: gzip.compress(gzip.compress(message.SerializeToString())),
        lambda message: str(message).encode(),
        lambda message: f"Output of the run:\n\n{message}".replace("\n", "\r\n").encode("utf-16"),
        lambda message: text_format.MessageToString(message, as_one_line=True).encode(),
        lambda message: f"```\n{message}```\nIt's done: {{loss: 0.1}}\n".encode(),
        lambda message: json_format.MessageToJson(message).encode(),
        lambda message: json_format.MessageToJson(
            message, preserving_proto_field_name=True
        ).encode(),
    ],
)
def test_every_form_gives_the_same_step(tmp_path, bare, saved):
    run = loaded(tmp_path, saved(metadata().step_stats if bare else metadata()))
    summary, rows = run.summary(), by_name(run.ops())
    assert summary["kernels"] == {"count": 3, "sum_ns": 157_000, "busy_ns": 157_000}
    assert summary["copies"]["h2d"] == {"count": 1, "sum_ns": 5000, "bytes": 400}
    assert (summary["steps"], summary["wall_ns"]) == (1, 187_000)
    assert (summary["ledger"]["input_ns"], summary["ledger"]["launch_ns"]) == (20_000, 5000)
    conv = rows["conv"]
    assert (conv["calls"], conv["host_ns"], conv["device_ns"]) == (1, 10_000, 150_000)
    assert (rows["batch"]["copy_ns"], rows["_ZN4anonE"]["type"]) == (5000, "(no operator)")


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("between", ["", "step 2, loss 0.3\n"])
def test_a_log_that_prints_every_step_gives_each(tmp_path, bare, between):
    steps = (metadata(at=at) for at in (0, 50_000))
    text = between.join(str(it.step_stats if bare else it) for it in steps)
    summary = loaded(tmp_path, text.encode()).summary()
    assert (summary["steps"], summary["wall_ns"], summary["kernels"]["count"]) == (2, 374_000, 6)
    assert "cut_short" not in codes(summary)


def test_entries_after_a_stray_brace_are_not_lost_silently(tmp_path):
    before, opening, after = str(metadata().step_stats).rpartition("  node_stats {")
    summary = loaded(tmp_path, f"{before}}}\n{opening}{after}".encode()).summary()
    assert "cut_short" in codes(summary)


def test_the_summary_lanes_stand_in_for_missing_streams(tmp_path):
    lanes = {name: entries for name, entries in LANES.items() if not name.endswith(":13")}
    summary = loaded(tmp_path, metadata(lanes).SerializeToString()).summary()
    assert (summary["kernels"]["count"], summary["copies"]["h2d"]["count"]) == (3, 1)


def test_a_gpu_that_was_not_traced_has_no_time_rather_than_none_spent(tmp_path):
    run = loaded(tmp_path, metadata({GPU: LANES[GPU]}).SerializeToString())
    assert run.summary()["kernels"] is run.ops()[0]["device_ns"] is None
    assert "device_time_missing" in codes(run.summary())


@pytest.mark.parametrize("saved", [lambda it: it.SerializeToString(), lambda it: str(it).encode()])
def test_a_file_cut_short_keeps_its_whole_entries(tmp_path, saved):
    summary = loaded(tmp_path, saved(metadata())[:-30]).summary()
    assert (summary["kernels"]["count"], summary["copies"]["h2d"]["count"]) == (3, 0)
    assert "cut_short" in codes(summary)


def test_event_files_give_step_numbers_and_a_loose_twin_counts_once(tmp_path):
    path = tmp_path / "events.out.tfevents.1.host"
    with path.open("wb") as file:
        records = RecordWriter(file)
        records.write(
            event_pb2.Event(wall_time=1, file_version="brain.Event:2").SerializeToString()
        )
        for step in (99, 199):
            event = event_pb2.Event(step=step)
            event.tagged_run_metadata.tag = f"step{step}"
            event.tagged_run_metadata.run_metadata = metadata(at=step * 1000).SerializeToString()
            records.write(event.SerializeToString())
    (tmp_path / "twin").write_bytes(metadata(at=99_000).SerializeToString())
    run = opclock.load(path, tmp_path / "twin")
    assert (run.summary()["steps"], run.summary()["wall_ns"]) == (2, 2 * 187_000)
    assert by_name(run.ops(step=199))["conv"]["device_ns"] == 150_000
