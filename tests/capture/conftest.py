import json
import subprocess
import sys
from pathlib import Path

import pytest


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
