import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from operator import methodcaller
from pathlib import Path

import pytest

import opclock
from answers import answers
from built import opclock as command
from built import opclock_json
from jobs import write_job, write_rank
from opclock.ingest.coordinator import Ingestion
from opclock.ingest.workers import LocalWorkers
from opclock.io.source import ReadOptions
from opclock.memo import Results
from opclock.store import decoding
from opclock.store.cache import Cache
from opclock.store.loading import load_files, load_paths

PATIENCE_S = 180
HELD_INGEST = str(Path(__file__).with_name("programs") / "held_ingest.py")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCLOCK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"), 64, {41: 3000}, kernels=4)


@contextmanager
def ingesting(folder, cache, *flags):
    """Yields the command's process and a worker's id, once that worker is held in a task."""
    arguments = [sys.executable, HELD_INGEST, "ingest", folder, "--format=json", *flags]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        try:
            while not (held := list(cache.parent.glob("held.*"))):
                assert process.poll() is None
                time.sleep(0.01)
            yield process, int(held[0].suffix[1:])
        finally:
            cache.with_name("released").touch()
            process.kill()


def forbid_decoding(monkeypatch):
    for step in ("_decode", "link"):
        monkeypatch.setattr(decoding, step, lambda *_: pytest.fail("it was read again"))


def test_a_dask_cluster_that_loses_a_worker_gives_what_one_process_does(job, cache, monkeypatch):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # With no dashboard Dask still serves HTTP, by default on a fixed port.
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0, "preload": HELD_INGEST}
    with LocalCluster(**workers, **loopback) as cluster:
        with ingesting(job, cache, "--scheduler", cluster.scheduler_address) as (process, held):
            [lost] = (
                nanny.worker_address for nanny in cluster.workers.values() if nanny.pid == held
            )
            os.kill(held, 9)
            cache.with_name("released").touch()
            [row] = json.loads(process.communicate(timeout=PATIENCE_S)[0])["rows"]
        assert lost not in cluster.scheduler.workers
    assert (row["status"], row["ranks"]) == ("prepared", 64)

    alone = load_files(sorted(map(str, job.iterdir())), cache=Cache("", 0))
    forbid_decoding(monkeypatch)
    assert answers(load_paths([str(job)])) == answers(alone)
    cached = Results.cached
    monkeypatch.setattr(Results, "cached", lambda it, asked, _: cached(it, asked, pytest.fail))
    assert opclock.load(job).ranks()["stragglers"] == [41]


def test_an_interrupted_ingest_resumes(job, cache):
    with ingesting(job, cache, "--jobs=1") as (process, _):
        process.kill()
        process.communicate(timeout=PATIENCE_S)  # Ends when the worker, which shares the pipe, has.
    kept = len(list(cache.glob("*.opclock")))
    [row] = opclock_json("ingest", job)["rows"]
    assert (row["status"], row["decoded"]) == ("prepared", 60) and kept == 4


def test_bad_files_do_not_stop_the_rest(tmp_path):
    logs = tmp_path / "logs"
    write_job(logs / "job", 3)
    write_rank(logs / "alone", 0)
    for folder in ("job", "broken"):
        write_rank(logs / folder, 1).write_text("<html>")
    result = opclock_json("ingest", logs)
    assert [(it["run"], it["status"], it["ranks"]) for it in result["rows"]] == [
        ("alone", "prepared", 1),
        ("broken", "failed", None),
        ("job", "prepared", 2),
    ]
    assert ["rank1.pt.trace.json" in it["message"] for it in result["diagnostics"]] == [True] * 2
    again = opclock_json("ingest", logs, "--jobs=1")["rows"]
    assert [it["status"] for it in again] == ["cached", "failed", "cached"]


def test_a_cache_that_cannot_hold_the_runs_is_reported(tmp_path, cache, monkeypatch):
    write_rank(tmp_path / "logs", 0, kernels=100)
    monkeypatch.setenv("OPCLOCK_CACHE_SIZE", "10kB")
    done = command("ingest", tmp_path / "logs")
    assert done.returncode == 2 and "cache_too_small" in done.stderr
    shutil.rmtree(cache)
    cache.write_text("not a folder")
    done = command("ingest", tmp_path / "logs")
    assert done.returncode == 2 and "cannot be written" in done.stderr


def test_workers_that_see_another_cache_are_refused(job, cache):
    class Elsewhere:
        def run(self, work, tasks):
            return ((it, work(it._replace(cache=Cache(f"{cache}2", 10**9)))) for it in tasks)

    with pytest.raises(opclock.InputError, match="does not see this cache"):
        Ingestion(str(job), ReadOptions()).run(Elsewhere())


def test_a_task_that_kills_local_workers_fails_alone():
    workers = LocalWorkers(1)
    tasks = [partial(abs, -1), partial(os._exit, 1), partial(abs, -2)]
    results = dict(workers.run(methodcaller("__call__"), tasks))
    workers.close()
    assert [results[task] for task in tasks] == [1, None, 2]
