"""Decoding one file in several processes. The traces are constructed."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

import opclock
from opclock.decode import json_parallel, json_text
from opclock.io.source import ReadOptions, Source
from opclock.io.worker import Worker
from opclock.model.diagnostics import Diagnostics
from opclock.readers.chrome import decoding
from opclock.readers.pytorch.args import LAYOUT
from opclock.readers.registry import find_reader
from opclock.store.progress import Progress, reporting_to

SAMPLES = Path(__file__).parents[1] / "samples"


def events_of(step):
    """New types, threads and columns keep appearing, in every process."""
    at, host = step * 100.5, {"pid": 1, "tid": step // 50, "cat": "cpu_op"}
    inputs = {"Input Dims": [[step // 7, 2]], "Input type": ["float"], "Sequence number": step}
    launch = {"correlation": step + 1}
    work = launch | {"device": 0, "stream": 7, "grid": [step % 5, 1, 1]}
    yield {"ph": "M", "name": "thread_name", **host, "args": {"name": f"thread é{step}"}}
    yield {"ph": "X", "name": f"aten::op{step % 40}", **host, "ts": at, "dur": 50, "args": inputs}
    yield {"ph": "X", "name": "cudaLaunchKernel", **host, "cat": "cuda_runtime", "ts": at + 1,
           "dur": 2, "args": launch}  # fmt: skip
    yield {"ph": "X", "name": "gemm", "cat": "kernel", "pid": 0, "tid": 7, "ts": at + 9, "dur": 5,
           "args": work}  # fmt: skip
    yield {"ph": "s", "name": "ac2g", "id": step, **host, "ts": at}
    yield {"ph": "be"[step % 2], "name": "wait", "id": f"0x{step // 2}", **host, "ts": at}
    if step % 90 == 89:
        memory = {"Device Type": 1, "Device Id": 0, "Bytes": 512, "Addr": step}
        yield {"ph": "i", "name": "[memory]", **host, "ts": at + 3, "args": memory}
        yield {"ph": "X", "name": "untimed", **host}


def trace_text(steps):
    events = [event for step in range(steps) for event in events_of(step)]
    return json.dumps({"traceEvents": events, "baseTimeNanoseconds": 5}, ensure_ascii=False)


TEXT = trace_text(600)
DATA = TEXT.encode()


def scratched(seed):
    """With bytes changed, lost and added in twenty places."""
    chance, data = random.Random(seed), bytearray(DATA)
    for _ in range(20):
        at = chance.randrange(100, len(data))
        data[at : at + chance.choice([0, 1, 30, 3000])] = chance.choices(b'{}[]",:\\\0\xff a', k=2)
    return bytes(data)


CONTENTS = {
    "sound": DATA,
    "gzip": gzip.compress(DATA),
    "utf-16": TEXT.encode("utf-16"),
    "windows-1252": TEXT.encode("cp1252"),
    "indented": json.dumps(json.loads(TEXT), indent=1, sort_keys=True).encode(),
    "cut": DATA[: len(DATA) // 2],
    "cut gzip": gzip.compress(DATA)[:-5000],
    "NaN": DATA.replace(b'"Sequence number": 33', b'"x": NaN, "Sequence number": 33'),
    "wrong types": DATA.replace(b'"correlation": 300', b'"correlation": []'),
    "deep": DATA.replace(b'"correlation": 300', b'"x": ' + b"[" * 600 + b"]" * 600),
    "a second, cut trace": gzip.compress(DATA + DATA[:30_000])[:-20],
    **{f"scratched {seed}": scratched(seed) for seed in range(4)},
}


class Workers(list):
    """Those that were started, and how many of their batches were used."""

    batches = 0
    on_batch = None


@pytest.fixture
def workers(monkeypatch):
    """Small files are cut into many pieces, and are not read on until their workers are up."""
    started, renumber = Workers(), decoding._Builder._renumbered

    def start(make_function):
        started.append(worker := Worker(make_function))
        worker.started.result()
        return worker

    def count(builder, batch):
        started.batches += 1
        if started.on_batch:
            started.on_batch()
        return renumber(builder, batch)

    monkeypatch.setattr(json_parallel, "Worker", start)
    monkeypatch.setattr(decoding._Builder, "_renumbered", count)
    monkeypatch.setattr(json_parallel, "BYTES_PER_PROCESS", 1)
    monkeypatch.setattr(json_text, "CHUNK_SIZE", 4096)
    monkeypatch.setenv("OPCLOCK_MAX_PROCESSES", "2")
    yield started
    assert all(worker._process.returncode is not None for worker in started)


@pytest.fixture
def path(tmp_path):
    (file := tmp_path / "trace.json").write_bytes(DATA)
    return file


def decoded(path, processes, monkeypatch):
    monkeypatch.setenv("OPCLOCK_MAX_PROCESSES", str(processes))
    source, diagnostics = Source(str(path)), Diagnostics()
    table, document = decoding.read_table(source, diagnostics, LAYOUT)
    columns = table.numbers | {"type": table.type_index, "ts": table.start, "dur": table.duration}
    return {
        **{name: column.tolist() for name, column in columns.items()},
        "types": table.types,
        "threads": table.threads,
        "field": document.field("baseTimeNanoseconds", int),
        "diagnostics": list(diagnostics),
        "cut": source.cut_short,
    }


@pytest.mark.parametrize("name", CONTENTS)
def test_workers_change_nothing(workers, path, monkeypatch, name):
    path.write_bytes(CONTENTS[name])
    alone = decoded(path, 1, monkeypatch)
    assert len(alone["ts"]) > 900
    assert not workers
    assert decoded(path, 3 if name in ("sound", "scratched 0") else 2, monkeypatch) == alone
    assert workers.batches > 1


@pytest.mark.parametrize(
    "sample",
    ["chrome-trace", "mxnet.profile", "onnxruntime-profile", "tf-timeline", "tf-trace"],
)
def test_each_dialect_is_read_by_workers(workers, tmp_path, monkeypatch, sample):
    document = json.loads((SAMPLES / f"{sample}.json").read_text())
    events = document if isinstance(document, list) else document["traceEvents"]
    (file := tmp_path / "trace.json").write_text(json.dumps(events * (1000 // len(events) + 1)))

    def read():
        source = Source(str(file))
        recordings = find_reader(source).read(source, ReadOptions())
        return [(r.fingerprint, list(r.strings), list(r.operators)) for r in recordings]

    together = read()
    assert workers.batches
    monkeypatch.setenv("OPCLOCK_MAX_PROCESSES", "1")
    assert together == read()


def test_the_death_of_a_worker_costs_only_time(workers, path, monkeypatch):
    workers.on_batch = lambda: workers[0]._process.kill()
    assert decoded(path, 2, monkeypatch) == decoded(path, 1, monkeypatch)
    assert 0 < workers.batches < 20


def test_a_python_that_cannot_be_started_costs_only_time(workers, path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(path.with_name("missing")))
    assert decoded(path, 2, monkeypatch) == decoded(path, 1, monkeypatch)


def test_an_interrupted_cell_of_a_notebook_leaves_no_worker(workers, path):
    workers.on_batch = partial(signal.default_int_handler, signal.SIGINT, None)
    with pytest.raises(KeyboardInterrupt) as kept_as_a_notebook_keeps_it:
        opclock.load(path)
    assert kept_as_a_notebook_keeps_it.traceback
    assert not psutil.pid_exists(workers[0]._process.pid)


def test_progress_advances_while_workers_decode(workers, path):
    progress, shares = Progress(), []
    workers.on_batch = lambda: shares.append(progress.report().share_read)
    with reporting_to(progress):
        opclock.load(path)
    assert max(after - before for before, after in pairwise([0, *shares, 1])) < 0.5


@pytest.mark.parametrize(
    ("size", "opening", "processes"),
    [
        (40e6, b"{", 1),
        (50e6, b"{", 2),
        (1e9, b"{", 4),
        (3e6, b"\x1f\x8b", 1),
        (5e6, b"\x1f\x8b", 3),
    ],
)
def test_only_a_large_file_gets_workers(path, monkeypatch, size, opening, processes):
    monkeypatch.setattr(json_parallel, "usable_cores", lambda: 4)
    monkeypatch.setattr(json_parallel, "parent_process", lambda: None)
    path.write_bytes(opening)
    os.truncate(path, int(size))
    source = Source(str(path))
    source.open().close()
    assert json_parallel.process_count(source) == processes


UNGUARDED = """
import sys
import opclock
from opclock.decode import json_parallel, json_text

json_parallel.BYTES_PER_PROCESS, json_text.CHUNK_SIZE = 1, 4096
print("The script runs.", flush=True)

class Paused(json_parallel.Worker):
    def submit(self, task):
        if self._submitted == 5:
            print(self._process.pid, flush=True)
            sys.stdin.readline()
        return super().submit(task)

    @property
    def is_running(self):
        self.started.result()
        return super().is_running

json_parallel.Worker = Paused
print(len(opclock.load(sys.argv[1]).ops()))
"""


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_a_script_with_no_main_guard_runs_once_and_leaves_no_process(path, ending):
    (script := path.with_name("script.py")).write_text(UNGUARDED)
    (folder := path.with_name("downloads")).mkdir()
    (folder / "msgspec.py").write_text("raise ImportError('the working folder was searched')")
    with subprocess.Popen(
        [sys.executable, script, path],
        cwd=folder,
        env=os.environ | {"OPCLOCK_MAX_PROCESSES": "2"},
        text=True,
        start_new_session=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    ) as process:
        assert process.stdout.readline() == "The script runs.\n"
        worker = psutil.Process(int(process.stdout.readline()))
        if ending == signal.SIGINT:
            os.killpg(process.pid, ending)  # As a terminal does on Ctrl-C.
        elif ending:
            process.kill()
        output, errors = process.communicate("\n", timeout=60)
    assert output == ("" if ending else f"{len(opclock.load(path).ops())}\n")
    assert errors.count("Traceback") == (ending == signal.SIGINT)
    _, alive = psutil.wait_procs([worker], timeout=2)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
