"""Runs and measures whole processes. Unix only."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

OPCLOCK = (sys.executable, "-m", "opclock")
PROGRAMS = Path(__file__).with_name("programs")


class Figure(NamedTuple):
    what: str
    target: str
    measured: str
    is_met: bool | None
    """None where the noise is too large to tell."""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.cpu_s:.1f} s, {self.peak_mb:,.0f} MB"


def cost_of(*command: object, **environment: str) -> Cost:
    """Through a small process: Linux starts a child's peak at the memory of its parent."""
    measured = [sys.executable, "-S", PROGRAMS / "measure.py", *command]
    done = subprocess.run(
        list(map(str, measured)), env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def median_cost(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def empty_cache() -> None:
    shutil.rmtree(os.environ["OPCLOCK_CACHE"])
    os.mkdir(os.environ["OPCLOCK_CACHE"])


@contextmanager
def serving(*command: object) -> Iterator[str]:
    """Yield the address that the command announces."""
    with tempfile.NamedTemporaryFile() as log:
        server = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        try:
            while not (said := re.search(r"(http://\S+) \(", Path(log.name).read_text())):
                if server.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.005)
            yield said[1]
        finally:
            server.kill()
            server.wait()
