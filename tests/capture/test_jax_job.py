"""Real JAX processes of one job."""

import socket
import subprocess
import sys
from pathlib import Path

import opclock


def test_jax_processes_that_share_a_folder_keep_their_ranks(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, Path(__file__).with_name("programs") / "jax_process.py"]
    job = [subprocess.Popen([*command, tmp_path, port, rank]) for rank in "01"]
    assert [process.wait() for process in job] == [0, 0]
    trace = opclock.load(tmp_path)._trace
    assert [(step.rank, step.number) for step in trace.steps] == [(0, 1), (0, 2), (1, 1), (1, 2)]
    assert trace.world_size == 2
