"""``opclock record`` on programs that do not mention opclock."""

import os
import subprocess
import sys
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import opclock

PROGRAMS = Path(__file__).with_name("programs")
TORCHRUN = [
    *("-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"),
    *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=rendezvous"),
]
ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
DEFAULT_STEPS = [10, 11, 12, 13, 14, 15]


def recorded(folder, *arguments, options=(), **environment):
    """Run Python with and without recording, and check that both print the same."""
    plain = [sys.executable, *arguments]
    commands = {"plain": plain, "recorded": [*plain[:1], "-m", "opclock", "record", "-o", "run"]}
    commands["recorded"] += [*options, "--", *plain]
    processes = []
    for name, command in commands.items():
        (folder / name).mkdir()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(
            subprocess.Popen(command, cwd=folder / name, env=os.environ | environment, **pipes)
        )
    (expected, _), (output, errors) = (process.communicate() for process in processes)
    assert [process.returncode for process in processes] == [0, 0], errors
    assert output == expected != ""
    assert "The program is not affected" not in errors
    run = opclock.load(folder / "recorded" / "run")
    return SimpleNamespace(
        run=run,
        said=" ".join(errors.split()),
        steps=[step.number for step in run._trace.steps],
        calls={row["name"]: row["calls"] for row in run.ops()},
        event_files=len(list(folder.glob("recorded/run/*tfevents*"))),
    )


def test_pytorch_training_is_recorded_by_optimizer_steps(tmp_path):
    environment = {"PYTHONPATH": str(PROGRAMS), "OMP_NUM_THREADS": "1"}
    found = recorded(tmp_path, "-m", "torch_training", options=["--stacks"], **environment)
    # The evaluation before it was recorded too, and was removed when training began.
    assert (found.steps, found.event_files) == (DEFAULT_STEPS, 1)
    assert found.calls["encoder/0/aten::linear"] == found.calls["head/aten::linear"] == 12
    assert "recorded 6 steps. A step is all that runs from one optimizer step to" in found.said
    assert "opclock view run" in found.said
    assert any("torch_training.py" in row["name"] for row in found.run.source())


def test_a_torchrun_job_is_one_run_with_both_ranks(tmp_path):
    found = recorded(tmp_path, *TORCHRUN, PROGRAMS / "torch_job.py", "18", **ON_LOOPBACK)
    steps = sorted((step.rank, step.number) for step in found.run._trace.steps)
    assert steps == [(rank, number) for rank in (0, 1) for number in DEFAULT_STEPS]
    assert [row["name"] for row in found.run.collectives()] == ["all_reduce"]
    assert not found.run.summary()["diagnostics"]


def test_keras_is_recorded_by_the_batches_of_fit(tmp_path):
    found = recorded(tmp_path, PROGRAMS / "keras_training.py", KERAS_BACKEND="tensorflow")
    assert (found.steps, found.event_files) == (DEFAULT_STEPS, 1)
    # The validation after step 11 is left out.
    assert found.calls["sequential/hidden/BiasAdd"] == 6
    assert "A step is a batch of Keras's fit." in found.said
    assert found.run.summary()["graph"]["matched_share"] > 0.95


def test_jax_is_recorded_by_the_function_that_leads_its_loop(tmp_path):
    found = recorded(tmp_path, PROGRAMS / "jax_training.py")
    assert found.steps == DEFAULT_STEPS
    assert {calls for name, calls in found.calls.items() if "dot" in name} == {6}
    assert "A step is a call of the jit function train_step." in found.said


def test_onnx_runtime_is_recorded_by_its_runs_after_warm_up(tmp_path):
    found = recorded(tmp_path, PROGRAMS / "onnx_inference.py")
    assert found.calls == {"project": 6, "squash": 6}
    assert found.steps == [0, 1, 2, 3, 4, 5]
    shapes = {row["name"] for row in found.run.ops("shape") if row["type"] == "Tanh"}
    assert shapes == {f"Tanh float32[{number + 1},2]" for number in DEFAULT_STEPS}
    assert found.run._trace.graph is not None


def test_a_running_job_records_the_same_steps_on_every_rank_at_each_trigger(tmp_path):
    opclock_command = [sys.executable, "-m", "opclock"]
    record = [*opclock_command, "record", "-o", "run", "--on-demand", "--", sys.executable]
    trigger = [*opclock_command, "trigger", "run", "--steps"]
    settings = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*record, *TORCHRUN, PROGRAMS / "torch_job.py", "1000000"],
        env=os.environ | ON_LOOPBACK,
        **settings,
    ) as job:
        try:
            for _ in range(20):
                assert job.stdout.readline()
            assert not list(tmp_path.glob("run/plugins/opclock/*"))
            Thread(target=job.stdout.read, daemon=True).start()
            said = [subprocess.run([*trigger, steps], **settings).stdout for steps in ("3", "1")]
        finally:
            job.terminate()
            job.wait()
    assert "2 processes answered" in said[0] and "recorded 3 steps." in said[0]
    assert "recorded 1 step." in said[1]
    run = opclock.load(tmp_path / "run")
    first, second = ([s.number for s in run._trace.steps if s.rank == rank] for rank in (0, 1))
    assert first == second and first[:3] == list(range(first[0], first[0] + 3))
    assert not run.summary()["diagnostics"]
    assert not list(tmp_path.glob("run/.opclock-trigger/*"))
