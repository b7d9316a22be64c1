import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

_PROGRAMS = Path(__file__).with_name("programs")
_SCENARIOS = Path(__file__).parents[1] / "capture" / "programs"


@pytest.fixture(scope="session")
def run_scenarios(tmp_path_factory):
    """Run a script of programs/ in a process of its own. Returns its results, and its folder."""

    def run(name, **environment):
        folder = tmp_path_factory.mktemp(name)
        done = subprocess.run(
            [sys.executable, _PROGRAMS / f"{name}.py", folder],
            env=os.environ | {"PYTHONPATH": str(_SCENARIOS)} | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        results = json.loads((folder / "results.json").read_text())
        return {name: it["result"] for name, it in results.items()} | {"folder": folder}

    return run
