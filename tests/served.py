"""A real TensorBoard, in a process of its own."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

_START_TIMEOUT_S = 120
# Serving must work without TensorFlow, which would also take many seconds to import.
WITHOUT_TENSORFLOW = (
    "import sys; sys.modules['tensorflow'] = None;from tensorboard.main import run_main; run_main()"
)


def serving(*flags):
    """Yield the address, which ends in a slash, of a TensorBoard started with these flags."""
    command = [
        sys.executable,
        "-c",
        WITHOUT_TENSORFLOW,
        "--host=127.0.0.1",
        "--port=0",
        "--load_fast=false",
    ]
    return announcing([*command, *flags])


@contextmanager
def announcing(command, **settings):
    """Yield the address that this command serves at. ``settings`` are those of ``Popen``."""
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("wb") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **settings)
        try:
            yield _announced_address(process, Path(log.name))
        finally:
            process.kill()
            process.wait()


def _announced_address(process, log):
    deadline = time.monotonic() + _START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"at (http://\S+) \(Press", log.read_text(errors="replace")):
            return found[1]
        time.sleep(0.05)
    raise RuntimeError(f"TensorBoard did not start:\n{log.read_text(errors='replace')}")
