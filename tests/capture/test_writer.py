"""What needs no framework: schedules, files, notifications and step times."""

import signal
import subprocess
import sys

import pytest
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.graph_pb2 import GraphDef

import opclock
from opclock import Notification, SyncPoint
from opclock.capture.schedule import Schedule
from opclock.schemas import message_class

START = Notification("call", 0, "matrix", "conv", "start", 100)
END = Notification("call", 0, "matrix", "conv", "end", 350)


def run_metadata():
    node = {"node_name": "a", "all_start_micros": 10**15, "op_end_rel_micros": 7}
    node |= {"all_end_rel_micros": 7, "timeline_label": "a = MatMul()"}
    device = {"device": "/job:localhost/replica:0/task:0/device:CPU:0", "node_stats": [node]}
    return RunMetadata(step_stats={"dev_stats": [device]})


@pytest.mark.parametrize(
    ("steps", "every", "count", "expected"),
    [
        (3, None, 1, [3]),
        ((2, 4), None, 1, [2, 3, 4]),
        (range(2, 4), None, 1, [2, 3]),
        ((7, 8), 5, 1, [7, 8, 12, 13, 17, 18]),
        ((5, 8), None, 4, [4, 8]),
        (1, 10, 4, [0, 8]),
    ],
)
def test_schedule(steps, every, count, expected):
    schedule = Schedule.of(steps, every)
    assert [step for step in range(0, 20, count) if schedule.covers(step, count)] == expected


@pytest.mark.parametrize(
    ("steps", "every"), [((5, 2), None), (-1, None), (range(0, 9, 2), None), ((1, 5), 3), ((1,), 3)]
)
def test_a_wrong_schedule_is_refused_at_once(tmp_path, steps, every):
    with pytest.raises(ValueError, match="steps"):
        opclock.Writer(tmp_path, steps, every=every)


def test_each_capture_holds_its_step_and_the_inner_graph_unchanged(tmp_path, manifests):
    graph = GraphDef(node=[{"name": "conv", "op": "Conv2D"}])
    with opclock.Writer(tmp_path) as writer:
        writer.add_inner_graph("call", graph, inputs=["x:0"], outputs=["conv:0"])
        for step in (0, 1):
            writer.add_run_metadata(run_metadata(), step)
            writer.add_notifications([START, END], step, clock_hz=1e9)
    folders = sorted(tmp_path.glob("plugins/opclock/*"))
    assert len(folders) == 2
    for step, (folder, manifest) in enumerate(zip(folders, manifests(tmp_path), strict=True)):
        assert next(iter(manifest.items())) == ("magic", "opclock.capture")
        times, notifications, inner = manifest["files"]
        assert times["step"] == notifications["step"] == str(step)
        assert (inner["call"], inner["inputs"], inner["outputs"]) == ("call", ["x:0"], ["conv:0"])
        assert (folder / times["name"]).read_bytes() == run_metadata().SerializeToString()
        assert (folder / inner["name"]).read_bytes() == graph.SerializeToString()


def test_sync_points_keep_their_places(tmp_path):
    with opclock.Writer(tmp_path) as writer:
        reports = [SyncPoint(90, 10**18), START, END, SyncPoint(400, 10**18 + 620)]
        writer.add_notifications(reports, 4, clock_hz=5e8, counter_bits=32, emulated=True)
    (path,) = tmp_path.rglob("*.notifications.pb")
    message = message_class("Notifications").FromString(path.read_bytes())
    assert [point.position for point in message.sync_points] == [0, 2]
    assert message.emulated
    assert opclock.load(tmp_path).summary()["kernels"]["sum_ns"] == 500


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"clock_hz": 0}, "clock_hz"), ({"clock_hz": 1e9, "counter_bits": 8}, "does not fit 8 bits")],
)
def test_notifications_that_cannot_be_converted_are_refused(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        opclock.Writer(tmp_path).add_notifications([START, END], 0, **options)


def test_the_period_of_every_step_reaches_tensorboard(tmp_path, step_times, monkeypatch, caplog):
    now = 0
    monkeypatch.setattr("opclock.capture.recorder.perf_counter_ns", lambda: now)
    with opclock.Writer(tmp_path, 1000) as writer:
        for step in range(300):
            now += 2_000_000
            with writer.step(step):
                now += 500_000
        now += 10**9
    assert step_times(tmp_path) == {"opclock/step_time_ms": [[step, 2.5] for step in range(300)]}
    (warning,) = caplog.messages
    assert "nothing was profiled" in warning


def test_a_folder_that_cannot_be_written_gives_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    with opclock.Writer(tmp_path / "file" / "logs") as writer:
        for step in range(3):
            writer.add_run_metadata(run_metadata(), step)
    (warning,) = caplog.messages
    assert "cannot save" in warning


KILLED_IN_MID_WRITE = """
import resource, signal, sys
import opclock

data = sys.stdin.buffer.read()
with opclock.Writer(sys.argv[1]) as writer:
    writer.add_run_metadata(data, 0)
    # The kernel kills the process when a file reaches this size.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    writer.add_run_metadata(data * 1000, 1)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_kill_in_mid_write_leaves_earlier_captures_whole(tmp_path):
    command = [sys.executable, "-c", KILLED_IN_MID_WRITE, tmp_path]
    done = subprocess.run(command, input=run_metadata().SerializeToString())
    assert done.returncode == -signal.SIGXFSZ
    _, cut = sorted(tmp_path.glob("plugins/opclock/*"))
    assert [path.stat().st_size for path in cut.iterdir()] == [4096]
    (row,) = opclock.load(tmp_path).ops(by="node")
    assert (row["name"], row["calls"], row["host_ns"]) == ("a", 1, 7000)
