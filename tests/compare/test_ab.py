"""``opclock ab`` on real programs, which ONNX Runtime runs because it starts fastest."""

import json
import shlex
import sys
from pathlib import Path

import onnx
import psutil
import pytest

from built import opclock as command

PROGRAM = shlex.join([sys.executable, str(Path(__file__).with_name("programs") / "serve.py")])


def chain(folder, count):
    products = " ".join(f"x{index + 1} = MatMul(x{index}, x0)" for index in range(count))
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> net (float[8,8] x0) => (float[8,8] x{count})'
        f"{{ {products} }}"
    )
    onnx.save(model, folder / f"{count}.onnx")
    return shlex.quote(str(folder / f"{count}.onnx"))


@pytest.fixture(scope="module")
def slowed(tmp_path_factory):
    """The new program does twice the work, and sleeps for far longer than any noise."""
    folder = tmp_path_factory.mktemp("ab")
    order = shlex.quote(str(folder / "order"))
    done = command(
        "ab",
        f"printf A >> {order} && {PROGRAM} {chain(folder, 1)} 0.01",
        f"printf B >> {order} && {PROGRAM} {chain(folder, 2)} 0.2",
        *("--fail-above=5%", "--steps=1-3", "--format=json", "--budget=10m"),
        *("-o", folder / "runs"),
    )
    return folder, done


def test_a_slowdown_fails_once_the_interval_lies_above_the_limit(slowed):
    _, done = slowed
    result = json.loads(done.stdout)
    assert (done.returncode, result["gate"]["verdict"], result["basis"]) == (1, "fail", "pairs")
    assert result["step"]["low_ns"] > 0.05 * result["step"]["base_ns"]
    assert "budget" not in done.stderr and "opclock: 4 pairs in" in done.stderr


def test_the_programs_run_in_balanced_turns_and_their_runs_are_kept(slowed):
    folder, done = slowed
    order, pairs = (folder / "order").read_text(), json.loads(done.stdout)["base"]["runs"]
    assert order.startswith("ABBABAAB") and order.count("A") == order.count("B") == pairs
    assert len(list(folder.glob("runs/new/*/plugins"))) == pairs
    again = command("ab", "true", "true", "-o", folder / "runs")
    assert again.returncode == 2 and "exists already" in again.stderr


def test_flops_are_counted_exactly(slowed):
    (flops,) = json.loads(slowed[1].stdout)["work"]
    assert (flops["name"], flops["base"], flops["new"]) == ("flops", 2 * 8**3, 4 * 8**3)


def test_a_program_that_fails_is_no_verdict_and_its_output_is_shown():
    done = command("ab", "echo out of memory; exit 1", "true", "--fail-above=5%")
    assert (done.returncode, done.stdout) == (2, "")
    assert "exit code 1. Its output ends:\n  out of memory" in done.stderr


def test_a_program_that_outlasts_the_budget_is_ended_with_its_children(tmp_path):
    pid = tmp_path / "pid"
    done = command("ab", f"sleep 600 & echo $! > {pid}; wait", "true", "--budget=3s")
    assert done.returncode == 2 and "before both programs had run once" in done.stderr
    child = int(pid.read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("slip", ["--budget=5", "--fail-above=5", "--fail-unclear", "--by=layer"])
def test_a_slip_is_reported_before_anything_runs(tmp_path, slip):
    done = command("ab", f"touch {tmp_path}/ran", "true", slip)
    assert done.returncode == 2 and not (tmp_path / "ran").exists()
