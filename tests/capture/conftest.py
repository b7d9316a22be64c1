import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def run_program(tmp_path_factory):
    """Run a script of programs/ in a process of its own, and return its folder and its results."""

    def run(name):
        folder = tmp_path_factory.mktemp(name)
        script = Path(__file__).with_name("programs") / f"{name}.py"
        done = subprocess.run([sys.executable, script, folder], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        results = json.loads((folder / "results.json").read_text())
        return {name: SimpleNamespace(logdir=folder / name, **r) for name, r in results.items()}

    return run


@pytest.fixture(scope="session")
def manifests():
    def read(logdir):
        paths = sorted(logdir.glob("plugins/opclock/*/manifest.json"))
        return [json.loads(path.read_text()) for path in paths]

    return read


@pytest.fixture(scope="session")
def step_times():
    """Read a run's scalars with TensorBoard's own loader, which verifies their checksums."""

    def read(logdir):
        script = Path(__file__).with_name("programs") / "read_scalars.py"
        done = subprocess.run([sys.executable, script, logdir], capture_output=True, check=True)
        return json.loads(done.stdout)

    return read
