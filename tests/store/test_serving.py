import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import msgspec
import numpy as np
import pytest
from werkzeug.serving import make_server

from jobs import write_job, write_rank
from opclock.cli import progress as terminal
from opclock.cli.options import open_run
from opclock.io.source import Source
from opclock.memo import memoized
from opclock.model.events import Events
from opclock.model.trace import Trace
from opclock.query.registry import QUERIES
from opclock.server.app import App
from opclock.server.parameters import parse_filter
from opclock.store import background, decoding
from opclock.store.background import BackgroundLoader
from opclock.store.cache import Cache
from opclock.store.catalog import RunEntry
from opclock.store.inputs import watching
from opclock.store.loading import load_files
from opclock.store.progress import Progress, reporting_to

PATIENCE_S = 120


@pytest.fixture
def second_file(monkeypatch):
    """Holds up the decoding of rank 1 until it is set."""
    allowed, decode = threading.Event(), decoding._decode

    def held(path, *arguments):
        assert "rank1" not in path or allowed.wait(PATIENCE_S)
        return decode(path, *arguments)

    monkeypatch.setattr(decoding, "_decode", held)
    yield allowed
    allowed.set()


@pytest.fixture
def get(tmp_path):
    server = make_server("127.0.0.1", 0, App([("", str(tmp_path / "logs"))]), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def request(route, **parameters):
        connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)
        connection.request("GET", f"/{route}?" + "&".join(map("=".join, parameters.items())))
        answer = connection.getresponse()
        return answer.status, msgspec.json.decode(answer.read())

    yield request
    server.shutdown()


def test_twenty_clients_get_right_answers_while_a_large_run_loads(
    tmp_path, get, decoded, second_file
):
    large = write_job(tmp_path / "logs" / "large", 4, {2: 3000}, kernels=900, steps=range(10))
    small = write_rank(tmp_path / "logs" / "small", 0)
    routes = ("ops", "summary", "ranks", "overview", "timeline_outline")
    told_to_wait = threading.Barrier(21, timeout=PATIENCE_S)

    def answer(route, run):
        while (got := get(route, run=run))[0] == 202:
            pass
        return got

    def client(route):
        early = get(route, run="large")[0], answer(route, "small")
        told_to_wait.wait()
        return *early, answer(route, "large")

    with ThreadPoolExecutor(20) as clients:
        answers = clients.map(client, routes * 4)
        told_to_wait.wait()
        while (progress := get("status", run="large")[1]["progress"])["files_read"] < 1:
            pass
        second_file.set()
    assert (progress["stage"], progress["files"], progress["files_read"]) == ("reading", 4, 1)
    assert progress["share_read"] == pytest.approx(0.25, abs=0.02)
    assert len(decoded) == len(set(decoded)) == 5

    def alone(route, trace):
        result = QUERIES[route](trace, parse_filter(QUERIES[route], {}))
        return 200, msgspec.json.decode(msgspec.json.encode(result))

    runs = [
        load_files(sorted(map(str, files)), cache=Cache("", 0))
        for files in ([small], large.iterdir())
    ]
    assert len(runs[1].events) > 100_000
    assert list(answers) == [(202, *(alone(route, it) for it in runs)) for route in routes] * 4


def test_progress_follows_the_position_in_a_file_and_never_goes_back(tmp_path):
    (tmp_path / "file").write_bytes(bytes(1 << 20))
    progress, shares = Progress(), []
    progress.begin([1 << 20, 1 << 20])
    with reporting_to(progress), watching():
        for size in (1 << 19, 1):
            with Source(str(tmp_path / "file")).open() as file:
                file.read(size)
                shares.append(progress.report().share_read)
    assert [*shares, progress.report().share_read] == pytest.approx([0.25] * 3, abs=0.07)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="no pseudo-terminals")
def test_a_slow_load_shows_progress_on_a_terminal_and_wipes_it(tmp_path, monkeypatch, second_file):
    job = write_job(tmp_path / "job", 2)
    screen, device = os.openpty()
    monkeypatch.setattr(terminal, "_SLOW_S", 0.01)
    with open(device, "w") as stream, open(screen, "rb", 0) as shown, ThreadPoolExecutor() as pool:
        monkeypatch.setattr(sys, "stderr", stream)
        loading, text = pool.submit(open_run, [str(job)], None, None), b""
        while b"Reading file 2 of 2: 50%" not in text:
            text += shown.read(1000)
        second_file.set()
        loading.result()
        while not text.endswith(b"   \r"):
            text += shown.read(1000)
        assert b"\n" not in text


def test_progress_stays_out_of_a_pipe(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_SLOW_S", 0)
    before = set(threading.enumerate())
    with terminal.showing(lambda: "Reading"):
        assert set(threading.enumerate()) <= before
    assert capsys.readouterr() == ("", "")


def small_trace(paths=()):
    return Trace(Events.of(1000, start=np.arange(1000)), [], [], [])


def test_threads_that_ask_together_share_one_computation():
    trace, computed, asking = small_trace(), [], threading.Semaphore(0)

    @memoized
    def slow(trace):
        computed.append(all(asking.acquire(timeout=PATIENCE_S) for _ in range(8)))
        return len(trace.events)

    def ask(trace):
        asking.release()
        return slow(trace)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ask, [trace] * 8)) == [1000] * 8
    assert computed == [True]


def test_what_was_computed_from_a_run_counts_towards_eviction(monkeypatch):
    monkeypatch.setattr(background, "_MEASURE_EVERY_S", 0)
    loader = BackgroundLoader(small_trace, budget_bytes=20_000)

    def get(name):
        return loader.get(RunEntry(name, ()), PATIENCE_S).trace

    first, _ = get("a"), get("b")
    assert get("a") is first
    memoized(lambda trace: trace.events.start * 2)(first)
    get("b")
    assert get("a") is not first


def test_the_runs_of_one_comparison_do_not_evict_each_other():
    loader = BackgroundLoader(small_trace, budget_bytes=1)
    traces = [loader.get(RunEntry(name, ()), PATIENCE_S, {"a", "b"}).trace for name in "abab"]
    assert traces[:2] == traces[2:]
