import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.graph_pb2 import GraphDef

import opclock
from built import codes
from jobs import write_job, write_rank
from offload_files import HEADER, pair, write_device
from opclock.memo import stored
from opclock.store.cache import Cache, TraceResultCache, key_of
from opclock.store.loading import load_paths

SAMPLES = Path(__file__).parents[1] / "samples"
LARGE = {"kernels": 40}
"""Enough for a file to be worth caching."""


@pytest.fixture
def trace_file(tmp_path):
    return write_rank(tmp_path / "logs", 0, **LARGE)


def compute_ns(*paths, **options):
    return opclock.load(*paths, **options).summary()["ledger"]["device_compute_ns"]


def test_a_run_is_decoded_once_however_its_path_is_spelled(trace_file, decoded, monkeypatch):
    opclock.load(trace_file.parent)
    monkeypatch.chdir(trace_file.parents[1])
    for spelling in (str(trace_file), os.path.join("logs", "..", "logs", trace_file.name)):
        assert opclock.load(spelling).summary()["sources"][0]["path"] == spelling
    assert len(decoded) == 1
    assert list(trace_file.parent.iterdir()) == [trace_file]


def test_a_tiny_run_is_not_cached(tmp_path, cache):
    opclock.load(write_rank(tmp_path, 0))
    assert not cache.exists()


def test_a_file_rewritten_with_its_old_size_and_time_is_read_again(trace_file):
    before, status = compute_ns(trace_file), trace_file.stat()
    trace_file.write_text(trace_file.read_text().replace('"dur": 100.0', '"dur":  50.0'))
    os.utime(trace_file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert compute_ns(trace_file) == before // 2


def test_read_options_are_part_of_the_key(tmp_path, cache):
    rows = "".join(pair(10 * it, 10 * it + 4) for it in range(500))
    path = write_device(tmp_path, HEADER + rows)
    assert [compute_ns(path), compute_ns(path, clock_hz=1e6)] == [1_000_000, 2_000_000]
    assert cache.exists()


def test_a_file_that_a_reader_finds_beside_its_own_is_an_input(tmp_path, decoded):
    (tmp_path / "run").mkdir()
    profile, model = tmp_path / "run" / "profile.json", tmp_path / "run" / "model.onnx"
    profile.write_bytes((SAMPLES / "onnxruntime-profile.json").read_bytes() + b" " * 40_000)

    def sources():
        return len(opclock.load(profile).summary()["sources"])

    assert (sources(), sources(), len(decoded)) == (1, 1, 1)
    shutil.copy(SAMPLES / "onnxruntime-model.onnx", model)
    assert (sources(), sources(), len(decoded)) == (2, 2, 2)
    model.write_bytes(b"no model")
    assert sources() == 1


def test_a_run_that_gains_a_capture_decodes_only_that(tmp_path, decoded):
    graph = GraphDef(node=[{"name": f"node{it}", "op": "Add"} for it in range(1000)])

    def add_capture(step):
        stats = [
            {"node_name": it.name, "all_start_micros": 10**15 + step * 10**6 + index}
            | {"all_end_rel_micros": 1, "timeline_label": f"{it.name} = Add()"}
            for index, it in enumerate(graph.node)
        ]
        lanes = [{"device": "/device:CPU:0", "node_stats": stats}]
        writer.add_run_metadata(RunMetadata(step_stats={"dev_stats": lanes}), step, graph=graph)
        writer.close()
        return opclock.load(tmp_path / "logs").summary()

    with opclock.Writer(tmp_path / "logs") as writer:
        summaries = [add_capture(step) for step in range(3)]
    assert [it["steps"] for it in summaries] == [1, 2, 3]
    assert len(decoded) == len(set(decoded)) == 3
    last = sorted((tmp_path / "logs" / "plugins" / "opclock").iterdir())[-1]
    for listed in set(last.iterdir()) - {last / "manifest.json"}:
        listed.write_text("lost")
    summary = opclock.load(tmp_path / "logs").summary()
    assert summary["steps"] == 2 and "unreadable_file" in codes(summary)


def test_a_damaged_rank_costs_only_itself_until_it_is_mended(tmp_path, decoded):
    job = write_job(tmp_path / "job", 3, **LARGE)
    (job / "rank1.pt.trace.json").write_text("<html>")
    for _ in range(2):
        assert load_paths([str(job)]).ranks == [0, 2]
    assert "unreadable_file" in codes(opclock.load(job).summary())
    assert decoded.count("job/rank0.pt.trace.json") == 1
    with pytest.raises(opclock.InputError, match="rank1"):
        opclock.load(*sorted(job.iterdir()))
    write_rank(job, 1)
    assert load_paths([str(job)]).ranks == [0, 1, 2]


def test_a_stored_result_outlives_its_trace_but_not_its_input(trace_file):
    computed = []

    @stored
    def durations(trace, scale):
        computed.append(scale)
        return trace.events.duration * scale

    def total(scale):
        trace = opclock.store.loading.load_files([str(trace_file)], cache=keeping)
        return durations(trace, scale).sum()

    keeping = Cache(os.environ["OPCLOCK_CACHE"], 10**9, keeps_all=True)
    assert (before := total(1)) == total(1) == total(2) // 2
    write_rank(trace_file.parent, 0, steps=range(4), **LARGE)
    assert total(1) > before
    assert computed == [1, 2, 1]


def test_a_large_result_goes_on_as_a_mapping_of_its_file(cache):
    results, large = TraceResultCache(Cache.of_user(), "trace"), np.arange(5 << 20)
    kept = results.put("large", large, cost_s=1)
    assert (np.array_equal(kept, large), np.shares_memory(kept, large)) == (True, False)
    small = large[:100]
    assert results.put("small", small, cost_s=1) is small


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("count", [50_000, 600_000], ids=["read", "mapped"])
def test_no_damage_goes_unnoticed(cache, count):
    store, key = Cache.of_user(), key_of("a")
    store.put(key, np.arange(count))
    [file] = cache.iterdir()
    whole = file.read_bytes()
    places = (0, 9, 17, 21, 40, len(whole) // 2, len(whole) - 1)
    for damaged in (
        b"",
        whole[:20],
        whole[:-8],
        whole + b"0",
        *(flipped(whole, it) for it in places),
    ):
        file.write_bytes(damaged)
        assert store.get(key) is None
    file.write_bytes(whole)
    assert np.array_equal(store.get(key), np.arange(count))


def test_a_damaged_cache_is_rebuilt(trace_file, cache, decoded):
    rows = opclock.load(trace_file).ops()
    for file in cache.iterdir():
        file.write_bytes(flipped(file.read_bytes(), 100))
    assert opclock.load(trace_file).ops() == opclock.load(trace_file).ops() == rows
    assert len(decoded) == 2


def test_everything_works_with_no_cache(trace_file, cache, monkeypatch):
    cache.write_text("not a folder")
    assert compute_ns(trace_file) == 12_000_000
    cache.unlink()
    monkeypatch.setenv("OPCLOCK_CACHE_SIZE", "0")
    assert compute_ns(trace_file) == 12_000_000 and not cache.exists()
    monkeypatch.setenv("OPCLOCK_CACHE_SIZE", "plenty")
    with pytest.raises(opclock.InputError, match="OPCLOCK_CACHE_SIZE: 'plenty' is not a size"):
        compute_ns(trace_file)


def test_the_least_recently_used_goes_first_and_other_files_stay(cache, monkeypatch):
    monkeypatch.setenv("OPCLOCK_CACHE_SIZE", "350 kB")
    cache.mkdir()
    theirs, left = cache / "notes.opclock", cache / f"{key_of('x')}.opclock.0a.partial"
    for file in (theirs, left):
        file.write_bytes(bytes(10**6))
        os.utime(file, (0, 0))
    store = Cache.of_user()
    for name in "abcad":
        if store.get(key_of(name)) is None:
            store.put(key_of(name), np.zeros(100_000, np.uint8))
    assert not store.put(key_of("e"), np.zeros(400_000, np.uint8))
    assert [name for name in "abcde" if store.holds(key_of(name))] == ["a", "c", "d"]
    assert theirs.exists() and not left.exists()


def test_processes_that_share_a_small_cache_read_only_whole_entries():
    program = """
import numpy as np
from opclock.store.cache import Cache, key_of
cache, hits = Cache.of_user(), 0
for turn in range(200):
    cache.put(key_of(turn % 7), np.full(20_000, turn % 7))
    for name in range(7):
        if (found := cache.get(key_of(name))) is not None:
            hits += 1
            assert found.shape == (20_000,) and (found == name).all()
assert hits
"""
    environment = os.environ | {"OPCLOCK_CACHE_SIZE": "600kB"}
    started = [subprocess.Popen([sys.executable, "-c", program], env=environment) for _ in range(3)]
    assert [process.wait(120) for process in started] == [0, 0, 0]


def test_an_edit_to_the_code_changes_every_key(tmp_path, monkeypatch):
    package = Path(opclock.__file__).parent
    version = opclock.store.cache._code_version
    ours = version()
    copy = shutil.copytree(package, tmp_path / "copy", ignore=shutil.ignore_patterns("static"))
    monkeypatch.setattr(opclock, "__file__", str(copy / "__init__.py"))
    assert version() == ours
    with (copy / "link" / "steps.py").open("a") as file:
        file.write("\n")
    before = key_of("a")
    monkeypatch.setattr(opclock.store.cache, "_CODE_VERSION", version())
    assert key_of("a") != before


def test_the_collector_is_left_as_it_was_found(trace_file, tmp_path):
    with pytest.raises(opclock.InputError):
        opclock.load(tmp_path / "absent")
    assert gc.isenabled()
    gc.disable()
    try:
        opclock.load(trace_file)
        assert not gc.isenabled()
    finally:
        gc.enable()
