"""Every ``python`` and ``sh`` block of the manual is run as it is printed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opclock
from docs.manual import EXAMPLES, ROOT, furnish, save_onnx_model, to_run
from opclock.readers import registry
from served import announcing
from small_runs import write_step

_SERVERS = ("opclock view", "tensorboard")
_TESTS = str(ROOT / "tests")


def place(example):
    return example.place


@pytest.fixture(scope="module")
def ran(run_scenarios):
    path = os.pathsep.join([_TESTS, str(ROOT / "tests/capture/programs")])
    settings = {"PYTHONPATH": path, "KERAS_BACKEND": "tensorflow"}
    return run_scenarios("with_tensorflow", **settings) | run_scenarios("with_torch", **settings)


@pytest.mark.parametrize("example", to_run("python"), ids=place)
def test_python(ran, example):
    outcome = ran[example.place.replace("/", " ")]
    assert "error" not in outcome.result, outcome.result["error"]
    if "operators" in outcome.result:
        # Recording never raises, so its failure shows only here.
        assert outcome.result["operators"] > 0
        assert outcome.warnings == []


def prepare(folder):
    furnish(folder)
    (folder / "my_module.py").write_text("def old(): return sum(range(99))\ndef new(): return 1\n")
    save_onnx_model(folder / "model.onnx")
    for version, side in (("old", "base"), ("new", "new")):
        (folder / version).mkdir()
        shutil.copy(Path(__file__).with_name("programs") / "train.py", folder / version)
        for repeat in "12":
            write_step(folder / "logs" / side / repeat, 0)


@pytest.mark.parametrize("example", to_run("sh"), ids=place)
def test_shell(example, tmp_path, request):
    environment = os.environ | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "PYTHONPATH": _TESTS,
        "BROWSER": "true",
        "KERAS_BACKEND": "tensorflow",
    }
    settings = {"cwd": tmp_path, "env": environment}
    prepare(tmp_path)
    if "model.keras" in example.code:
        shutil.copy(request.getfixturevalue("ran")["saved"].result, tmp_path / "model.keras")
    lines = example.code.splitlines()
    # Graphviz is another project's, and may be missing.
    script = [] if shutil.which("dot") else ["dot() { cat; }"]
    script += (it for it in lines if not it.startswith(_SERVERS))
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "\n".join(script)], capture_output=True, **settings
    )
    assert done.returncode == 0, done.stderr.decode()
    for line in (it for it in lines if it.startswith(_SERVERS)):
        with announcing(["bash", "-c", f"exec {line}"], **settings) as address:
            assert address.startswith(("http://127.0.0.1:", "http://localhost:"))


def test_the_toy_reader_reads_its_file(tmp_path, monkeypatch):
    file, module = (it.code for it in EXAMPLES if it.page == "docs/adding-a-reader.md")
    names = {}
    exec(module, names)
    monkeypatch.setattr(registry, "readers", lambda: names["READERS"])
    (tmp_path / "toy").write_text(file)
    rows = opclock.load(tmp_path / "toy").ops(by="type")
    assert [(it["name"], it["host_ns"]) for it in rows] == [("Conv2D", 900), ("Relu", 100)]
