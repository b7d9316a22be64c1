"""Files that would take all memory are refused by name of the limit, within a capped process."""

import gzip
import json
import os
import subprocess
import sys

import pytest

import opclock
from offload_files import HEADER

EVENT = '{"ph":"X","name":"work","pid":1,"tid":1,"ts":1,"dur":2'
OPENING = f'{{"traceEvents":[{EVENT}}},'.encode()
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from opclock.cli.app import main
main()
"""
needs_a_cap = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")


def refusal(path, **settings):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, "ops", path],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | settings,
    )
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert done.stderr.startswith(f"opclock: {path}: ")
    return done.stderr


def write_bomb(path, opening, filler):
    """Expands to 8 GB."""
    path.write_bytes(gzip.compress(opening) + gzip.compress(filler * 8_000_000) * 1000)
    return path


@needs_a_cap
@pytest.mark.parametrize(
    ("opening", "filler"),
    [(OPENING, b" "), (b"\n\xff\xff\xff\xff\x1f\x12\x09/host:CPU", b"\0")],
    ids=["streamed", "read whole"],
)
def test_a_gzip_bomb(tmp_path, opening, filler):
    message = refusal(write_bomb(tmp_path / "bomb.gz", opening, filler))
    assert "limit on expanded size" in message
    assert "OPCLOCK_MAX_EXPANDED_SIZE" in message


@needs_a_cap
def test_a_string_without_end(tmp_path):
    path = write_bomb(tmp_path / "bomb.gz", OPENING + b'{"name":"', b"x")
    assert "limit on the size of one value (128,000,000 bytes)" in refusal(path)


@needs_a_cap
@pytest.mark.parametrize("filler", [b",", b"\n"])
def test_a_table_that_expands_to_240_mb(tmp_path, filler):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(HEADER.encode()) + gzip.compress(filler * 8_000_000) * 30)
    assert "limit on expanded size (8,000,000 bytes)" in refusal(path)


@needs_a_cap
def test_a_line_without_end(tmp_path):
    (path := tmp_path / "table.csv").write_bytes(HEADER.encode() + b"," * 17_000_000)
    assert "OPCLOCK_MAX_LINE_SIZE" in refusal(path)


@needs_a_cap
def test_a_million_brackets(tmp_path):
    (path := tmp_path / "deep.json").write_bytes(OPENING + b'{"args":' + b"[" * 10**6)
    assert "limit on nesting (1,000 levels)" in refusal(path)


@needs_a_cap
def test_memory_that_runs_out_below_the_limits_is_a_message(tmp_path):
    path = write_bomb(tmp_path / "bomb.gz", b"\n\xff\xff\xff\xff\x1f\x12\x09/host:CPU", b"\0")
    assert "not enough memory" in refusal(path, OPCLOCK_MAX_EXPANDED_SIZE="10GB")


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("variable", "low", "high", "fields"),
    [
        ("OPCLOCK_MAX_EXPANDED_SIZE", "100KB", "1MB", {"args": {"note": "x" * 500_000}}),
        ("OPCLOCK_MAX_VALUE_SIZE", "1KB", "3KB", {"name": "x" * 2000}),
        ("OPCLOCK_MAX_VALUE_SIZE", "1MB", "3MB", {"args": {"note": "x" * 2_000_000}}),
        ("OPCLOCK_MAX_NESTING", "20", "40", {"args": nested(30)}),
        ("OPCLOCK_MAX_NESTING", "20", "40", {"name": "a/" * 30 + "op"}),
    ],
)
def test_each_limit_can_be_moved(tmp_path, monkeypatch, variable, low, high, fields):
    plain = json.loads(EVENT + "}")
    events = [plain | {"tid": 2}, plain | fields, plain | {"tid": 3}]
    (path := tmp_path / "t.json.gz").write_bytes(gzip.compress(json.dumps(events).encode()))
    monkeypatch.setenv(variable, low)
    with pytest.raises(opclock.InputError, match=variable):
        opclock.load(path)
    monkeypatch.setenv(variable, high)
    assert sum(row["calls"] for row in opclock.load(path).ops()) == 3


def test_a_limit_that_is_no_size_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "t.json").write_text(f"[{EVENT}}}]")
    monkeypatch.setenv("OPCLOCK_MAX_VALUE_SIZE", "lots")
    with pytest.raises(opclock.InputError, match="OPCLOCK_MAX_VALUE_SIZE: 'lots' is not a size"):
        opclock.load(path)


@pytest.mark.parametrize("depth", [500, 950, 990])
def test_an_operator_is_kept_however_deep_its_shapes_nest(tmp_path, depth):
    dims = "[" * depth + "]" * depth
    deep = f'{EVENT},"cat":"cpu_op","args":{{"Input Dims":{dims}}}}}'
    (path := tmp_path / "t.json").write_text(f'{{"traceEvents":[{deep}]}}')
    assert [row["calls"] for row in opclock.load(path).ops()] == [1]


def test_calls_may_nest_to_any_depth(tmp_path):
    depth = 50_000
    plain = json.loads(EVENT + "}")
    events = [plain | {"ts": it + 1, "dur": 2 * (depth - it)} for it in range(depth)]
    (path := tmp_path / "t.json").write_text(json.dumps(events))
    [row] = opclock.load(path).ops()
    assert row["host_self_ns"] == 2 * depth * 1000
