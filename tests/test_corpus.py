"""The corpus's own checker, on every case."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import opclock
from built import by_name

TOPICS = [
    "tensorflow",
    "accelerators",
    "frameworks",
    "damaged",
    "source",
    "ledger",
    "collectives",
    "memory",
    "flops",
    "reports",
    "replay",
    "vendors",
    "sql",
]


def check(corpus, topic):
    checker = corpus.parent / "check-corpus"
    if not checker.is_file():
        pytest.skip(f"the corpus has no checker beside it: {checker}")
    return subprocess.run(
        [sys.executable, checker, "--corpus", corpus, topic],
        env={**os.environ, "OPCLOCK": str(Path(sys.executable).with_name("opclock"))},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("topic", TOPICS)
def test_real_traces_give_the_right_answers(corpus, topic):
    done = check(corpus, topic)
    assert done.returncode == 0, done.stdout + done.stderr


def test_kernels_differ_only_where_a_case_leaves_out_those_launched_before_the_recording(corpus):
    *differences, verdict = check(corpus, "kernels").stdout.splitlines()
    case = "kernels kineto/qwen-mi300x.json.gz --by kind:"
    assert verdict.endswith((" 0 failed", " 1 failed"))
    assert all(line.startswith(case) for line in differences), differences

    # The case has the 11.65 ms that recorded operators launched. The file's GEMMs add up to more.
    rows = by_name(opclock.load(corpus / "kineto/qwen-mi300x.json.gz").kernels(by="kind"))
    assert rows["matmul"]["device_ns"] == 16_887_733
