"""The corpus's own checker, on every case."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TOPICS = [
    "tensorflow",
    "accelerators",
    "frameworks",
    "damaged",
    "ledger",
    "collectives",
    "flops",
    "reports",
    "replay",
    "vendors",
    "sql",
]


@pytest.mark.parametrize("topic", TOPICS)
def test_real_traces_give_the_right_answers(corpus, topic):
    checker = corpus.parent / "check-corpus"
    if not checker.is_file():
        pytest.skip(f"the corpus has no checker beside it: {checker}")
    done = subprocess.run(
        [sys.executable, checker, "--corpus", corpus, topic],
        env={**os.environ, "OPCLOCK": str(Path(sys.executable).with_name("opclock"))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
