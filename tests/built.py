"""Traces built by hand, and the command line run as a user runs it."""

import json
import subprocess
import sys

from opclock.link.pipeline import link
from opclock.model.arguments import Arguments
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.run import Run


class Built:
    """One recording. Times are a start and an end."""

    def __init__(self, path="built", **settings):
        self.recording = Recording(path, "built", **settings)
        self._ids = 0

    def event(self, name, start, end, kind, lane="main", device="CPU", op=None, **columns):
        recording = self.recording
        if op:
            columns["op"] = recording.operators[op]
        lane = recording.lanes[Lane(lane, device, nests=device == "CPU")]
        recording.add(lane, start, end - start, kind, name, **columns)

    def op(self, name, start, end, kind=Kind.OPERATOR, op_type=None, **more):
        operator = Operator(name, op_type or name.rpartition("/")[2])
        self.event(name, start, end, kind, op=operator, **more)

    def step(self, number, start, end):
        self.event("step", start, end, Kind.STEP, arguments=Arguments(step_number=number))

    def launch(self, start, end, *work, kind=Kind.KERNEL, stream="stream", **columns):
        """A launch on the main thread, and each (start, end) of the work that it starts."""
        self._ids += 1
        self.event("launch", start, end, Kind.LAUNCH, correlation=self._ids)
        for first, last in work:
            name = kind.name.lower()
            self.event(name, first, last, kind, stream, "GPU:0", correlation=self._ids, **columns)

    def trace(self, *others):
        return link([self.recording, *(other.recording for other in others)])

    def run(self, *others):
        return Run(self.trace(*others))


def by_name(rows):
    return {row["name"]: row for row in rows}


def codes(summary):
    return {diagnostic["code"]: diagnostic["count"] for diagnostic in summary["diagnostics"]}


def opclock(*arguments):
    command = [sys.executable, "-m", "opclock", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)


def opclock_json(*arguments):
    done = opclock(*arguments, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
