import csv
import json
import subprocess
import sys

import pytest

import opclock
from opclock.cli.app import main

QUICK = ("--repeat=3", "--number=2")
WORK = """
def chatty():
    print("working")

def total(x):
    return x.sum()

def broken():
    raise KeyError("no such thing")

answer = 42
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    (tmp_path / "work.py").write_text(WORK)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "work", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["opclock", "bench", *QUICK, *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capfd.readouterr()

    return run


def test_json_holds_every_repeat_and_nothing_that_the_target_prints(command):
    code, out, err = command("work:chatty", "--format=json", "--logdir=logs", "--progress")
    (row,) = json.loads(out)["rows"]
    assert (code, row["name"], len(row["results_ns"]), row["number"]) == (0, "chatty", 3, 2)
    assert err.count("working") == 8
    assert opclock.load("logs").ops()[0]["total_ns"] == pytest.approx(sum(row["results_ns"]), abs=2)


def test_a_unit_converts_and_renames(command):
    _, out, _ = command("work.py:chatty", "--format=json", "--unit=ms", "--logdir=logs")
    (row,) = json.loads(out)["rows"]
    assert sum(row["results_ms"]) * 1e6 == pytest.approx(
        opclock.load("logs").ops()[0]["total_ns"], abs=2
    )


def test_a_sweep_as_csv(command):
    _, out, err = command("work:total", "--shape=2x3", "--shape=4x3:int32", "--format=csv")
    assert [it["case"] for it in csv.DictReader(out.splitlines())] == ["[2,3]", "[4,3]"]
    assert "constructed_inputs" in err


def test_two_targets_are_compared(command):
    _, out, _ = command("time:time", "work:chatty", "--unit=us")
    assert "times as long as time (95% interval" in out
    assert " µs" in out
    assert "Fetching the result is not included." in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.keras"], "missing.keras: there is no such file"),
        (["work.py"], "work.py: it cannot be benchmarked"),
        (["absent_module:f"], "needs the module absent_module"),
        (["work:nothing"], "has nothing named 'nothing'"),
        (["work:answer"], "not a function"),
        (["work:broken"], "work:broken: it failed with KeyError"),
        (["work:total", "--shape=2by3"], "is not a shape"),
        (["work:total", "--batch=2"], "no open batch size"),
        (["work:chatty", "--only=x"], "--only needs"),
        (["work:chatty", "--logdir=work.py/logs"], "work.py/logs: "),
    ],
)
def test_unusable_input_exits_2_with_its_cause(command, arguments, message):
    code, out, err = command(*arguments)
    assert (code, out) == (2, "")
    assert message in err


def test_an_onnx_file(tmp_path):
    program = """
import onnx.parser
text = '''<ir_version: 8, opset_import: ["" : 17]>
net (float[N, 4] x, int64[N] at) => (float[N, 4] y) { y = Gather(x, at) }'''
onnx.save(onnx.parser.parse_model(text), "net.onnx")
from opclock.cli.app import main
main()
"""
    arguments = ["bench", "net.onnx", "--batch=1", "--batch=8", "--format=json", *QUICK]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert [it["case"] for it in json.loads(done.stdout)["rows"]] == ["[1,4], [1]", "[8,4], [8]"]
