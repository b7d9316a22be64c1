"""What any release stored must open, with the numbers that it gave. record.py adds a release."""

import json
import shutil
from pathlib import Path

import pytest

import opclock
from compatibility.record import PROGRAMS, RELEASE, numbers_in

CAPTURES = Path(__file__).with_name("captures")
FIRST = CAPTURES / "0.1.0"


def covers(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return all(key in found and covers(found[key], it) for key, it in expected.items())
    return found == expected


def raw(name, suffix):
    (path,) = (FIRST / name).rglob(f"*.{suffix}")
    return json.loads(path.read_bytes())


def test_this_release_has_added_its_captures():
    assert {it.stem for it in RELEASE.glob("*.json")} == set(PROGRAMS)


@pytest.mark.parametrize(
    "path", sorted(CAPTURES.glob("*/*.json")), ids=lambda it: f"{it.parent.name}/{it.stem}"
)
def test_a_stored_capture_gives_its_numbers(path):
    found = numbers_in(path.with_suffix(""))
    for key, expected in json.loads(path.read_bytes()).items():
        assert covers(found[key], expected), f"{key} was {expected}, and is {found[key]}"


def test_the_stored_numbers_are_the_producers_own():
    def row(capture, name):
        return next(it for it in opclock.load(FIRST / capture).ops("type") if it["name"] == name)

    def recorded_ns(events, name):
        return sum(round(it["dur"] * 1000) for it in events if it["name"] == name)

    torch = raw("pytorch", "pt.trace.json")["traceEvents"]
    assert row("pytorch", "aten::addmm")["host_ns"] == recorded_ns(torch, "aten::addmm")
    onnx = raw("onnx_runtime", "profile.json")
    assert row("onnx_runtime", "Tanh")["host_ns"] == recorded_ns(onnx, "squash_kernel_time")
    (timing,) = raw("benchmark", "benchmark.json")["timings"]
    (repeats,) = opclock.load(FIRST / "benchmark").ops()
    assert repeats["total_ns"] == sum(round(it * 1e9) for it in timing["results"])


def test_a_manifest_may_gain_fields(tmp_path):
    (manifest,) = shutil.copytree(FIRST / "notifications", tmp_path / "run").rglob("manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"added_later": [1]}))
    assert numbers_in(tmp_path / "run") == numbers_in(FIRST / "notifications")
