import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

# Inherited by every process that the tests start: no framework may look for a cloud's metadata.
os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", TF_CPP_MIN_LOG_LEVEL="2")
# No test depends on a timing.
settings.register_profile("untimed", deadline=None)
settings.load_profile("untimed")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["OPCLOCK_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    """Real traces from other people's hardware, which are not part of the project."""
    default = Path(__file__).resolve().parents[2] / "shared" / "corpus"
    folder = Path(os.environ.get("OPCLOCK_CORPUS", default))
    if not folder.is_dir():
        pytest.skip("no corpus of real traces: set OPCLOCK_CORPUS")
    return folder


@pytest.fixture(scope="module")
def run_program(request, tmp_path_factory):
    """Run a script of the test's programs/ in a process of its own. Returns its folder."""

    def run(name, **environment):
        folder = tmp_path_factory.mktemp(name)
        scenarios = Path(__file__).with_name("capture") / "programs"
        done = subprocess.run(
            [sys.executable, request.path.with_name("programs") / f"{name}.py", folder],
            env=os.environ | {"PYTHONPATH": str(scenarios)} | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return folder

    return run


@pytest.fixture(scope="module")
def run_scenarios(run_program):
    """As ``run_program``. Returns each scenario's ``logdir``, ``result`` and ``warnings``."""

    def run(name, **environment):
        folder = run_program(name, **environment)
        results = json.loads((folder / "results.json").read_text())
        return {name: SimpleNamespace(logdir=folder / name, **it) for name, it in results.items()}

    return run
