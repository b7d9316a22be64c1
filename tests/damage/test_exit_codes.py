"""Exit code 1 means a failed gate, whatever happens to the output."""

import json
import os
import subprocess
import sys

import pytest

from jobs import write_rank

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


def run(*arguments, **streams):
    command = [sys.executable, "-m", "opclock", *arguments]
    return subprocess.run(command, text=True, **{"stderr": subprocess.PIPE} | streams)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.fixture
def trace(tmp_path):
    return write_rank(tmp_path / "base", 0, steps=range(12))


@pytest.mark.parametrize("command", [["ops"], ["export", "--format", "chrome"]])
def test_a_closed_pipe_is_no_failure(trace, closed_pipe, command):
    assert run(*command, trace, stdout=closed_pipe, stderr=closed_pipe).returncode == 0


def test_a_gate_keeps_its_verdict_and_its_report_behind_a_closed_pipe(trace, tmp_path, closed_pipe):
    report, slower = tmp_path / "report.html", tmp_path / "slower.json"
    events = json.loads(trace.read_text())
    for event in events["traceEvents"]:
        event.update({field: event[field] * 2 for field in ("ts", "dur") if field in event})
    slower.write_text(json.dumps(events))
    done = run("compare", trace, slower, "--fail-above", "5%", "--html", report, stdout=closed_pipe)
    assert done.returncode == 1, done.stderr
    assert "</html>" in report.read_text()[-100:]


@pytest.mark.parametrize("output", ["table", "json"])
def test_a_full_disk_is_named(trace, output):
    with open("/dev/full", "w") as full:
        done = run("ops", trace, "--format", output, stdout=full)
    assert done.returncode == 2
    assert done.stderr.endswith("standard output cannot be written: No space left on device\n")


def test_a_crash_is_no_failed_gate():
    program = "import opclock.cli.app as app; app.build_app = None; app.main()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 3 and "TypeError" in done.stderr
