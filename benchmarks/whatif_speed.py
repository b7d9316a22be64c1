"""Times a replay of a constructed run: ``python benchmarks/whatif_speed.py [EVENTS]``.

Each answer takes the path that the command takes, from the open run to the whole answer.
"""

import argparse
import time
from collections.abc import Iterator
from statistics import median

import numpy as np
from measuring import Figure

from opclock.link.pipeline import link
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.summary import summary
from opclock.query.whatif import WhatIfQuery, whatif

TARGET_S = 2
ROUNDS = 3
TYPES, CALLS_A_STEP = 40, 2_000
QUESTIONS = {
    "The first replay, which builds the graph": ("kernel:kernel1=0.5",),
    "Another replay": ("type:op2=0.5",),
    "Three changes, together and each alone": ("host=0.5", "type:op3=2", "launch=0"),
    "The ranking": (),
}


def constructed(count: int) -> Trace:
    """Each operator launches a kernel on one of two streams. Each step ends with a wait."""
    draw, recording = np.random.default_rng(0), Recording("constructed", "constructed")
    recording.kernels_recorded = True
    host = recording.lanes[Lane("main")]
    streams = np.array([recording.lanes[Lane(name, "GPU:0", nests=False)] for name in "ab"])
    operators = np.array([recording.operators[Operator(f"op{n}", f"op{n}")] for n in range(TYPES)])
    kernels = np.array([recording.strings[f"kernel{number}"] for number in range(TYPES)])
    launch, now = recording.strings["cudaLaunchKernel"], 0
    for step in range(-(-count // (3 * CALLS_A_STEP))):
        kind, stream = draw.integers(0, TYPES, CALLS_A_STEP), draw.integers(0, 2, CALLS_A_STEP)
        length, running = draw.integers(10_000, [[40_000], [110_000]], (2, CALLS_A_STEP))
        returned = now + np.cumsum(length + 5_000)
        began = np.empty(CALLS_A_STEP, np.int64)
        for own in (stream == 0, stream == 1):
            ahead = np.cumsum(running[own] + 1_000) - running[own] - 1_000
            began[own] = ahead + np.maximum.accumulate(returned[own] + 4_000 - ahead)
        ids = step * CALLS_A_STEP + np.arange(CALLS_A_STEP)
        for columns in (
            {"start": returned - length, "duration": length, "lane": host, "op": operators[kind]},
            {"start": returned - 6_000, "duration": 5_000, "lane": host, "kind": Kind.LAUNCH}
            | {"name": launch, "correlation": ids},
            {"start": began, "duration": running, "lane": streams[stream], "kind": Kind.KERNEL}
            | {"name": kernels[kind], "correlation": ids},
        ):
            recording.extend(**columns)
        asked, end = int(returned[-1]) + 1_000, int((began + running).max()) + 5_000
        recording.add(host, asked, end - asked, Kind.WAIT, "cudaDeviceSynchronize")
        recording.add(host, now, end - now, Kind.STEP, "step", value=step)
        now = end
    return link([recording])


def seconds(events: int) -> list[float]:
    """The wall time of each question, asked in turn of one newly opened run."""
    trace, taken = constructed(events), []
    summary(trace, Filter())
    for scale in QUESTIONS.values():
        began = time.perf_counter()
        whatif(trace, WhatIfQuery(scale=scale))
        taken.append(time.perf_counter() - began)
    return taken


def figures() -> Iterator[Figure]:
    rounds = zip(*(seconds(10**6) for _ in range(ROUNDS)), strict=True)
    for title, taken in zip(QUESTIONS, map(median, rounds), strict=True):
        what = f"What if, 1M events: {title.lower()}"
        yield Figure(what, f"{TARGET_S} s", f"{taken:.2f} s", taken <= TARGET_S)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a replay of a constructed run.")
    parser.add_argument("events", type=int, nargs="?", default=1_000_000)
    events = parser.parse_args().events
    print(f"{events:,} events; the target for a million is {TARGET_S} s")
    for title, taken in zip(QUESTIONS, seconds(events), strict=True):
        print(f"{title}: {taken:.2f} s")


if __name__ == "__main__":
    main()
