"""The demo's detector, against the record that its worker keeps from the wall clock."""

import json
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import opclock
from opclock.model.events import Kind
from opclock.schemas import message_class
from opclock.store.loading import load_paths

SCRIPT = Path(__file__).parents[2] / "demo" / "run_detector.py"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    logdir, record = folder / "logs", folder / "wall-clock.json"
    subprocess.run([sys.executable, SCRIPT, logdir, "--wall-clock", record], check=True)
    spans = json.loads(record.read_text())
    compute = [span for span in spans if span["kind"] == "compute"]
    return SimpleNamespace(logdir=logdir, spans=spans, compute=compute)


def duration(span):
    return span["end_unix_ns"] - span["start_unix_ns"]


def test_the_counter_wraps(run):
    first = min(run.logdir.rglob("*.notifications.pb"))
    message = message_class("Notifications").FromString(first.read_bytes())
    cycles = [message.sync_points[0].cycle, *(it.cycle for it in message.notifications)]
    assert any(later < earlier for earlier, later in pairwise(cycles))


def test_device_times_agree_with_the_wall_clock(run):
    expected = Counter()
    for span in run.compute:
        expected[span["op"]] += duration(span)
    rows = opclock.load(run.logdir).ops(by="node")
    converted = {row["name"]: row["device_ns"] for row in rows if row["device_ns"]}
    assert converted == pytest.approx(expected, rel=0.01)


def test_device_work_is_placed_where_it_happened(run):
    trace = load_paths([str(run.logdir)])
    starts = np.sort(trace.events.start[trace.events.kind == Kind.KERNEL]) + trace.origin_ns
    errors = starts - np.array([span["start_unix_ns"] for span in run.compute])
    assert np.abs(errors).max() < 5_000


def test_copies_have_their_times_and_bytes(run):
    copies = opclock.load(run.logdir).summary()["copies"]
    for kind, floats in (("h2d", 192 * 192 * 3), ("d2h", 12 * 12 * 3 * (4 + 20))):
        expected = sum(duration(span) for span in run.spans if span["kind"] == kind)
        assert copies[kind]["sum_ns"] == pytest.approx(expected, rel=0.01)
        assert copies[kind]["bytes"] == 6 * 4 * floats


def test_the_call_opens_into_operators_wired_to_the_host(run):
    graph = load_paths([str(run.logdir)]).graph
    assert graph.matched_share >= 0.95
    crossing = sorted(edge.bytes for edge in graph.edges if edge.crosses)
    assert crossing == [4 * 12 * 12 * 12, 4 * 12 * 12 * 60, 4 * 192 * 192 * 3]
    devices = {row["device"] for row in opclock.load(run.logdir).ops() if row["device_ns"]}
    assert devices
    assert all("emulated" in device for device in devices)


def test_the_host_waits_for_the_kernels_on_whichever_thread_it_goes_on(run):
    opened = opclock.load(run.logdir)
    overview = opened.overview()
    computing = overview["ledger"]["device_compute_ns"]
    # Hand-overs between threads are inferred, so a busy machine may hide one of the six.
    assert overview["critical_path"]["ledger"]["device_compute_ns"] > 0.7 * computing
    assert opened.whatif("kernels=0.5")["saving_ns"] > 0.7 * computing / 2
