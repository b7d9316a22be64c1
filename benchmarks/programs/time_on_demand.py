"""Prints the CPU seconds that waiting for a trigger adds to a step, its polling thread included."""

import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from statistics import median

import opclock

ROUNDS, STEPS, STEP_S = 5, 200, 0.01


def cpu_seconds(mark: Callable[[int], AbstractContextManager[object]]) -> float:
    """For one step, which sleeps as a host does that waits for its device."""
    began = time.process_time()
    for number in range(STEPS):
        with mark(number):
            time.sleep(STEP_S)
    return (time.process_time() - began) / STEPS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, opclock.Writer(folder, on_demand=True) as writer:
        rounds = [cpu_seconds(writer.step) - cpu_seconds(nullcontext) for _ in range(ROUNDS)]
    print(median(rounds))
