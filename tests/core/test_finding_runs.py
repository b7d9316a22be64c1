import json
import os
from pathlib import Path

import pytest

import opclock
from built import codes
from chrome.spans import span
from offload_files import HEADER, pair, write_device, write_host
from opclock.store.discovery import find_runs
from small_runs import write_step


def found(folder):
    return {
        run.name: [os.path.basename(it.path) for it in run.files] for run in find_runs(str(folder))
    }


def test_files_of_one_execution_are_one_run_at_any_depth(tmp_path):
    folder = tmp_path / "a" / "b"
    folder.mkdir(parents=True)
    for step in (0, 1):
        write_host(folder, step=step)
    write_device(folder, HEADER + pair(0, 9))
    (folder / "notes.txt").write_text("not a profile")
    (folder / "loop").symlink_to(tmp_path)
    steps = ["run_metadata_step_0.pb", "run_metadata_step_1.pb"]
    assert found(tmp_path) == {"a/b": ["graph.pb", "notifications.csv", *steps]}


def test_unrelated_profiles_in_one_folder_are_runs_of_their_own(tmp_path):
    for index, name in enumerate(("batch32", "batch64")):
        write_step(tmp_path, index)
        (tmp_path / f"step_{index}.runmetadata.pb").rename(tmp_path / f"{name}.pb")
    assert found(tmp_path) == {"batch32": ["batch32.pb"], "batch64": ["batch64.pb"]}
    with pytest.raises(opclock.InputError, match=r"(?s)2 runs.*--run.*batch32\s+batch64"):
        opclock.load(tmp_path)
    assert opclock.load(tmp_path, run="batch64").summary()["steps"] == 1


@pytest.mark.parametrize("names", [["lr0.01", "lr0.1"], ["trace.after", "trace.before"]])
def test_names_that_differ_after_a_dot_are_runs_of_their_own(tmp_path, names):
    for index, name in enumerate(names):
        write_step(tmp_path, index)
        (tmp_path / f"step_{index}.runmetadata.pb").rename(tmp_path / f"{name}.pb")
    assert list(found(tmp_path)) == names


def test_of_the_hidden_folders_only_tenstorrents_is_searched(tmp_path):
    for name in (".logs", ".logs_old", ".git"):
        write_step(tmp_path / name, 0)
    assert list(found(tmp_path)) == [".logs"]


@pytest.mark.parametrize(("world_size", "runs"), [(2, 1), (1, 2)])
def test_processes_are_one_run_only_as_ranks_of_a_job(tmp_path, world_size, runs):
    for process in (0, 1):
        job = {"rank": process % world_size, "world_size": world_size}
        trace = {"distributedInfo": job, "traceEvents": [span("cpu_op", "aten::mm", process, 9)]}
        name = f"node_{4100 + process}.{1736417948403527000 + process}.pt.trace.json"
        (tmp_path / name).write_text(json.dumps(trace))
    assert len(found(tmp_path)) == runs


def test_one_damaged_capture_costs_only_itself(tmp_path):
    captures = tmp_path / "train" / "plugins" / "profile"
    write_step(captures / "first", 1)
    write_step(captures / "second", 2)
    (captures / "second" / "host.xplane.pb").write_bytes(b"")
    write_step(tmp_path / "train" / "plugins" / "opclock" / "unfinished", 3)
    summary = opclock.load(tmp_path).summary()
    assert (list(found(tmp_path)), summary["steps"]) == (["train"], 2)
    assert "unreadable_file" in codes(summary)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "saved web page"),
        (b"PK\x03\x04rest", "archive"),
        (b"\n\xef\xbf\xbd\x06\x08\x02\x12\r/device:TPU:0\x1a\xef\xbf\xbd4", "saved as text"),
        (b"\x1f\xef\xbf\xbd\x08\x00", "saved as text"),
        (b"Dear diary", "no format that opclock reads"),
    ],
)
def test_what_is_no_profile_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "host.xplane.pb").write_bytes(content)
    for path in (tmp_path, tmp_path / "host.xplane.pb"):
        with pytest.raises(opclock.InputError, match=rf"host\.xplane\.pb: .*{cause}"):
            opclock.load(path)


@pytest.mark.parametrize(
    ("fuller", "digest"),
    [("mxnet.profile.json", "mxnet.dumps.txt"), ("tvm-debug-table.txt", "tvm-debug-trace.json")],
)
def test_a_table_and_its_trace_count_once(fuller, digest):
    samples = Path(__file__).parent.parent / "samples"
    assert (
        opclock.load(samples / digest, samples / fuller).ops()
        == opclock.load(samples / fuller).ops()
    )


def test_a_loose_step_takes_its_number_from_its_name(tmp_path):
    write_step(tmp_path, 61)
    assert [step["number"] for step in opclock.load(tmp_path).overview()["steps"]] == [61]
