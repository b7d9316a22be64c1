"""A folder that was recorded into twice, and a writer that recorded nothing."""

import json
import subprocess
import sys
from unittest.mock import Mock

import pytest
from tensorboard.compat.proto.config_pb2 import RunMetadata
from typer.testing import CliRunner
from werkzeug.test import Client

import opclock
from opclock.capture.files import Capture, File, LogDirectory, Place
from opclock.cli.app import build_app
from opclock.server.runs import RunIndex


def record(logdir, micros, place=None, steps=range(3)):
    """One writer, with a capture for each step."""
    directory = LogDirectory(logdir)
    for step in steps:
        node = {"node_name": "a", "all_start_micros": 10**15 + (micros + step) * 10**4}
        node |= {"op_end_rel_micros": micros, "all_end_rel_micros": micros}
        node |= {"timeline_label": "a = MatMul()"}
        device = {"device": "/job:localhost/replica:0/task:0/device:CPU:0", "node_stats": [node]}
        data = RunMetadata(step_stats={"dev_stats": [device]}).SerializeToString()
        directory.write_capture(Capture([File("run_metadata.pb", data, step)], place=place), "")


def codes(run):
    return [note["code"] for note in run.summary()["diagnostics"]]


def test_a_blend_is_reported_and_each_recording_can_be_opened_and_compared(tmp_path):
    logdir = tmp_path / "train"
    record(logdir, 900)
    assert "several_recordings" not in codes(opclock.load(logdir))
    record(logdir, 100)
    assert "several_recordings" in codes(opclock.load(logdir))
    before, after = logdir / "recording-1", logdir / "recording-2"
    runs = [opclock.load(before), opclock.load(tmp_path, run="train/recording-2")]
    assert [run.ops()[0]["total_ns"] for run in runs] == [2_700_000, 300_000]
    assert "several_recordings" not in codes(runs[1])
    compare = [sys.executable, "-m", "opclock", "compare", before, after, "--format", "json"]
    [row] = json.loads(subprocess.run(compare, capture_output=True, check=True).stdout)["rows"]
    assert (row["base_ns"], row["new_ns"]) == (900_000, 100_000)
    listed = RunIndex([("", str(tmp_path))]).listing().runs
    assert list(listed) == ["train", "train/recording-1", "train/recording-2"]
    with pytest.raises(opclock.InputError, match=r"no run named 'recording-3'(?s:.*)recording-2"):
        opclock.load(logdir / "recording-3")


def test_view_takes_a_recording_as_a_path(tmp_path, monkeypatch):
    def view(*names):
        paths = [str(tmp_path / "train" / name) for name in names]
        CliRunner().invoke(build_app(), ["view", *paths, "--no-browser"], catch_exceptions=False)
        client = Client(bind.call_args.args[0])
        return client, [run["name"] for run in client.get("runs").json["runs"]]

    monkeypatch.setattr("opclock.cli.view.bind", bind := Mock())
    for micros in (900, 100):
        record(tmp_path / "train", micros)
    client, runs = view("recording-2")
    assert runs == ["train/recording-2"]
    while (served := client.get("ops?run=train/recording-2")).status_code == 202:
        pass
    assert served.json["rows"][0]["total_ns"] == 300_000
    both = ["train/recording-1", "train/recording-2"]
    assert sorted(view("recording-1", "recording-2")[1]) == both
    assert sorted(view(".", "recording-2")[1]) == ["train", *both]
    with pytest.raises(opclock.InputError, match="no run named 'recording-3'"):
        view("recording-3")


def test_the_ranks_of_a_job_are_one_recording(tmp_path):
    for rank in (1, 0):
        record(tmp_path, 900, Place(rank, 2))
    assert "several_recordings" not in codes(opclock.load(tmp_path))
    for rank in (0, 1):
        record(tmp_path, 100, Place(rank, 2))
    later = opclock.load(tmp_path / "recording-2")
    assert [later.ops(rank=rank)[0]["total_ns"] for rank in (0, 1)] == [300_000, 300_000]


def test_a_writer_that_adds_later_steps_goes_on_with_the_recording(tmp_path):
    for step in range(3):
        record(tmp_path, 900, steps=[step])
    assert "several_recordings" not in codes(opclock.load(tmp_path))


def test_a_writer_that_saw_no_step_warns_once(tmp_path, caplog):
    with opclock.Writer(tmp_path) as writer:
        pass
    writer.close()
    [message] = caplog.messages
    assert "nothing was recorded" in message and "writer.step" in message
