"""A real TensorBoard on a log directory of 1,000 runs."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from asking import ask
from measuring import Figure, serving

RUNS = 1000
ROUNDS = 7
RUN = Path(__file__).resolve().parents[1] / "tests/compatibility/captures/0.1.0/keras_fit"
# Importing TensorFlow would take seconds, and hide what the plugin adds.
START = """
import sys
sys.modules["tensorflow"] = None
from tensorboard import default, main
default.get_dynamic_plugins = lambda: {plugins}
main.run_main()
"""
WITH_OPCLOCK = "[__import__('opclock.server.plugin', fromlist='_').OpclockPlugin]"


def start_and_list(logdir: str, *, with_opclock: bool) -> tuple[float, float]:
    """Seconds until TensorBoard answers, and then until the tab has its runs."""
    program = START.format(plugins=WITH_OPCLOCK if with_opclock else "[]")
    began = time.perf_counter()
    flags = "--logdir", logdir, "--host=127.0.0.1", "--port=0"
    with serving(sys.executable, "-c", program, *flags) as address:
        tabs = ask(address, "data/plugins_listing").value
        started = time.perf_counter() - began
        if ("opclock" in tabs) != with_opclock:
            sys.exit(f"TensorBoard has the wrong tabs: {', '.join(tabs)}")
        if not with_opclock:
            return started, 0
        listed = ask(address, "data/plugin/opclock/runs")
        if len(listed.value["runs"]) != RUNS:
            sys.exit(f"{len(listed.value['runs'])} runs were listed")
        return started, listed.ms / 1000


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as logdir:
        for index in range(RUNS):
            shutil.copytree(RUN, os.path.join(logdir, f"sweep{index // 50}", f"run{index}"))
        rounds = [
            (
                *start_and_list(logdir, with_opclock=True),
                start_and_list(logdir, with_opclock=False)[0],
            )
            for _ in range(ROUNDS)
        ]
    started, listed, without = map(median, zip(*rounds, strict=True))
    yield Figure("1,000 runs: the tab's first list", "1 s", f"{listed:.2f} s", listed <= 1)
    measured = f"{started:.2f} s; {without:.2f} s without opclock"
    yield Figure(
        "1,000 runs: TensorBoard's start", "No slower", measured, started <= without * 1.05
    )
