"""The demo's runs, recorded as ``make demo`` records them."""

import subprocess
import sys
from pathlib import Path

import pytest

import opclock
from built import codes
from opclock.query.filters import Filter
from opclock.query.registry import VIEWS, views

SCRIPT = Path(__file__).parents[2] / "demo" / "record.py"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    logdir = tmp_path_factory.mktemp("demo")
    subprocess.run([sys.executable, SCRIPT, logdir], check=True)
    return {folder.name: opclock.load(folder) for folder in logdir.iterdir()}


def test_it_shows_every_view_that_one_process_can(runs):
    shown = {name for run in runs.values() for name in views(run._trace, Filter()).names}
    assert VIEWS.keys() - shown == {"benchmarks", "collectives", "ranks"}


def test_placements_recorded_in_turns_keep_their_own_steps_and_graphs(runs):
    for name in ("detector-emulated-accelerator", "detector-emulated-planned"):
        summary = runs[name].summary()
        assert summary["steps"] == 40 and summary["graph"]["matched_share"] > 0.95
        assert "different_run" not in codes(summary)


def test_the_slow_function_has_a_row_and_a_region(runs):
    slow = runs["loop-slow-preprocessing"]
    assert max(slow.source(), key=lambda row: row["python_ns"])["name"].endswith("normalise_by_row")
    assert {"preprocess", "train"} <= {row["name"] for row in slow.ops(by="region")}
