import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def save(tmp_path):
    """Write events as a Chrome trace, and return its path."""

    def write(events, name="trace.json", **fields):
        path = tmp_path / name
        path.write_text(json.dumps({**fields, "traceEvents": events}))
        return path

    return write


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Run a script of programs/ in a process of its own, and return the folder that it filled."""

    def run(name):
        folder = tmp_path_factory.mktemp(name)
        script = Path(__file__).with_name("programs") / f"{name}.py"
        done = subprocess.run([sys.executable, script, folder], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return folder

    return run
