import gzip
import json
import os
import tarfile
from pathlib import Path

import pytest

import opclock
from built import codes
from chrome.spans import span
from offload_files import HEADER, pair, write_device, write_host
from opclock.server.runs import RunIndex
from opclock.store import discovery, recognition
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


def write_trace(path, rank=0, world_size=1):
    job = {"rank": rank, "world_size": world_size}
    trace = {"distributedInfo": job, "traceEvents": [span("cpu_op", "aten::mm", 1, 9)]}
    path.write_text(json.dumps(trace))
    return path


@pytest.mark.parametrize(
    "jobs",
    [
        [{"17.5-TP-0": 0, "17.5-TP-1": 1}],
        [{"alpha": 1, "beta": 0}],
        [{"before": 0}, {"after": 0}],
        [{"old-TP-0": 0, "old-TP-1": 1}, {"new-TP-0": 0, "new-TP-1": 1}],
        [{"100-TP-0": 0, "101-TP-1": 1}, {"201-TP-0": 0, "200-TP-1": 1}],
        [{"a_rank0": 0}, {"b_rank0": 0, "b_rank1": 1}],
        [{"1-TP-0": 0}, {"2-TP-0": 0}, {"3-TP-1": 1}],
    ],
)
def test_files_that_state_their_rank_are_a_job_until_a_rank_comes_twice(tmp_path, jobs):
    for job in jobs:
        for name, rank in job.items():
            write_trace(tmp_path / f"{name}.json", rank, 2)
    write_trace(tmp_path / "larger.json", 2, 4)
    expected = [sorted(f"{name}.json" for name in job) for job in (*jobs, ["larger"])]
    assert sorted(found(tmp_path).values()) == sorted(expected)


@pytest.mark.parametrize(
    "names",
    [
        "rank0.pt.trace.json rank1.pt.trace.json",
        "rank0.json rank1.json",
        "trace_0.json trace_1.json trace_2.json",
        "17.5-TP-0.trace.json.gz 17.5-TP-1.trace.json.gz",
        "alpha_41.1736.pt.trace.json beta_52.1737.pt.trace.json alpha_42.1738.pt.trace.json",
    ],
)
@pytest.mark.parametrize("ends_before", ["{", "distributedInfo", "traceEvents", "aten::mm"])
def test_a_rank_that_is_empty_or_cut_short_is_named_and_the_others_open(
    tmp_path, names, ends_before
):
    paths = [tmp_path / name for name in names.split()]
    for rank, path in enumerate(paths):
        job = {"rank": rank, "world_size": len(paths)}
        header = {"schemaVersion": 1, "deviceProperties": [], "distributedInfo": job}
        text = json.dumps(header | {"traceEvents": [span("cpu_op", "aten::mm", 1, 9)]})
        path.write_text(text.partition(ends_before)[0] if rank == 1 else text)
    run = opclock.load(tmp_path)
    [note] = (it for it in run.summary()["diagnostics"] if it["code"] == "unreadable_file")
    assert note["message"].startswith(str(paths[1])) and note["count"] == 1
    assert run.ops()[0]["calls"] == len(paths) - 1
    listing = RunIndex([("", str(tmp_path))]).listing()
    assert (list(listing.runs), listing.problems) == (["."], [])


def test_a_sound_file_does_not_join_a_job_by_its_name(tmp_path):
    write_trace(tmp_path / "0.json", 0, 2)
    (tmp_path / "1.json").write_text(json.dumps([span("cpu_op", "aten::mm", 1, 9)]))
    (tmp_path / "2.json").write_text('{"epochs": 3}')
    assert found(tmp_path) == {"0": ["0.json"], "1": ["1.json"]}


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archive_does_not_pass_for_its_first_trace(tmp_path, mode):
    with tarfile.open(tmp_path / "ranks", mode, format=tarfile.GNU_FORMAT) as archive:
        archive.add(write_trace(tmp_path / "trace.json"), "trace.json")
    with pytest.raises(opclock.InputError, match="it is an archive"):
        opclock.load(tmp_path / "ranks")


def test_a_later_process_opens_no_unrelated_file_until_it_changes(tmp_path, monkeypatch):
    (logs := tmp_path / "logs").mkdir()
    for index in range(120):
        (logs / f"{index}.txt").write_text("a note")
    write_trace(logs / "first.json")
    assert found(logs) == {".": ["first.json"]}
    write_trace(logs / "7.txt")
    opened, recognise = [], recognition.recognise
    monkeypatch.setattr(recognition, "recognise", lambda f: opened.append(f) or recognise(f))
    assert list(found(logs)) == ["7", "first"]
    assert len(opened) == 2


def test_a_folder_is_searched_again_only_when_a_file_has_changed(tmp_path, monkeypatch):
    (logs := tmp_path / "logs").mkdir()
    searches, search = [], discovery.search_among
    monkeypatch.setattr(discovery, "search_among", lambda *it: searches.append(it) or search(*it))

    def calls():
        return opclock.load(logs).ops()[0]["calls"]

    write_trace(logs / "a.json", 0, 2)
    (logs / "b.json").write_text("{}")
    assert (calls(), calls(), len(searches)) == (1, 1, 1)
    write_trace(logs / "b.json", 1, 2)
    assert (calls(), calls(), len(searches)) == (2, 2, 2)


def test_a_run_keeps_its_name_when_another_is_copied_beside_it(tmp_path):
    def files(index, name):
        return [os.path.basename(file.path) for file in index.find(name).files]

    write_trace(tmp_path / "old.json")
    index = RunIndex([("", str(tmp_path))])
    assert list(index.listing().runs) == ["."]
    new = write_trace(tmp_path / "new.json")
    while new.stat().st_ctime_ns == (tmp_path / "old.json").stat().st_ctime_ns:
        new.touch()
    assert files(index, "new") == ["new.json"]
    assert sorted(index.listing().runs) == [".", "new"]
    restarted = RunIndex([("", str(tmp_path))])
    for server in (index, restarted):
        assert files(server, ".") == files(server, "old") == ["old.json"]


def test_a_broken_trace_is_named_with_its_cause_and_other_files_are_not(tmp_path):
    (tmp_path / "trace.json.gz").write_bytes(b"\x1f\x8b\x08 damaged beyond repair")
    (tmp_path / "bert.json.gz").write_text("<html>Sign in</html>")
    (tmp_path / "dataset.json.gz").write_bytes(gzip.compress(b'{"text": "sound"}'))
    (tmp_path / "config.json").write_text("")
    with pytest.raises(opclock.InputError, match=r"trace\.json\.gz: its gzip stream is damaged"):
        opclock.load(tmp_path)
    write_trace(tmp_path / "good.json")
    listing = RunIndex([("", str(tmp_path))]).listing()
    page, damaged = listing.problems
    assert "bert.json.gz: it is a saved web page" in page and "gzip stream" in damaged
    assert list(listing.runs) == ["."]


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
        (b"Dear diary", "seems to be text, in no format that opclock reads. .* docs/formats.md"),
        (b'{"epochs": 3}', "seems to be JSON that starts with the key 'epochs'"),
        (b"a,b\n1,2\n3,4\n", "seems to be a table of 2 columns"),
        (b"\x89PNG\r\n\x1a\n", "seems to be a picture"),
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
