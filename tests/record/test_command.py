"""What ``opclock record`` passes through, and what it says when it has recorded nothing."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ONNX_PROGRAM = Path(__file__).with_name("programs") / "onnx_inference.py"


def command(folder, *program, options=()):
    return [sys.executable, "-m", "opclock", "record", "-o", folder, *options, "--", *program]


def record(folder, *program, options=(), **arguments):
    done = subprocess.run(
        command(folder, *program, options=options), capture_output=True, text=True, **arguments
    )
    done.stderr = " ".join(done.stderr.split())
    return done


def test_streams_environment_and_exit_code_are_the_programs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("WAS_RUN = True")
    code = (
        "import os, sys, sitecustomize; print(input(), sys.argv[1:], sitecustomize.WAS_RUN,"
        "os.environ.get('OPENBLAS_NUM_THREADS'), {'numpy', 'google.protobuf'} & set(sys.modules));"
        "print('mine', file=sys.stderr); sys.exit(7)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    environment.pop("OPENBLAS_NUM_THREADS", None)
    program = sys.executable, "-c", code, "--steps", "-o"
    done = record(tmp_path / "run", *program, input="typed\n", env=environment)
    assert (done.returncode, done.stdout) == (7, "typed ['--steps', '-o'] True None set()\n")
    assert done.stderr.startswith("mine opclock: nothing was recorded. The program failed before")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_program_and_ends_the_command_as_it_ends_the_program(tmp_path, number):
    code = "import time; print(flush=True); time.sleep(60)"
    with subprocess.Popen(
        command(tmp_path, sys.executable, "-c", code),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A shell starts its background jobs with SIGINT ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert b"nothing was recorded" in process.stderr.read()
    assert process.returncode == -number


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["-c", "pass"], "imported none of PyTorch"),
        (["-I", "-c", "pass"], "started no Python that reads PYTHONPATH"),
        (["-c", "import onnxruntime"], "imported onnxruntime, but ran no"),
        ([ONNX_PROGRAM], "begins at step 30, counted from 0, but the program ended"),
    ],
)
def test_it_says_why_nothing_was_recorded(tmp_path, arguments, reason):
    done = record(tmp_path, sys.executable, *arguments, options=["--steps", "30-35"])
    assert done.returncode == 0 and reason in done.stderr


@pytest.mark.parametrize(
    ("options", "program", "cause"),
    [
        ([], "no-such-program", "no-such-program: cannot run it: No such file"),
        (["--steps", "5-2"], sys.executable, "first <= last"),
        (["--every", "2"], sys.executable, "cannot profile 6 steps every 2"),
    ],
)
def test_wrong_arguments_are_refused(tmp_path, options, program, cause):
    done = record(tmp_path, program, options=options)
    assert done.returncode == 2 and cause in done.stderr


def test_a_trigger_that_no_job_answers_says_so_and_leaves_no_request(tmp_path):
    trigger = [sys.executable, "-m", "opclock", "trigger", tmp_path, "--timeout", "0.2"]
    done = subprocess.run(trigger, capture_output=True, text=True)
    assert done.returncode == 2 and "no job answered" in done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_second_recording_in_a_folder_is_described_alone(tmp_path):
    for steps in ("1-4", "1-2"):
        done = record("run", sys.executable, ONNX_PROGRAM, options=["--steps", steps], cwd=tmp_path)
    assert "recorded 2 steps." in done.stderr and "holds 2 recordings" in done.stderr
    assert "opclock overview run/recording-2" in done.stderr
