"""Times a replay of a constructed run: ``python benchmarks/whatif_speed.py [EVENTS]``.

Each answer takes the path that the command takes, from the open run to the whole answer.
"""

import argparse
import time

import numpy as np

from opclock.link.pipeline import link
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.summary import summary
from opclock.query.whatif import WhatIfQuery, whatif

TARGET_S = 2
TYPES, CALLS_A_STEP = 40, 2_000
QUESTIONS = {
    "The first replay, which builds the graph": ("kernel:kernel1=0.5",),
    "Another": ("type:op2=0.5",),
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


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a replay of a constructed run.")
    parser.add_argument("events", type=int, nargs="?", default=1_000_000)
    trace = constructed(parser.parse_args().events)
    summary(trace, Filter())
    print(f"{len(trace.events):,} events; the target for a million is {TARGET_S} s")
    for title, scale in QUESTIONS.items():
        wall, cpu = time.perf_counter(), time.process_time()
        whatif(trace, WhatIfQuery(scale=scale))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{title}: {wall:.2f} s, {cpu:.2f} s of CPU")


if __name__ == "__main__":
    main()
