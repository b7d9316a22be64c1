"""A trace in which no operator comes twice, beside the last release."""

import json
from collections.abc import Iterator
from pathlib import Path

from gpu_traces import beside_the_release
from inputs import made
from measuring import Figure

OPERATORS = 200_000
_EPOCH_US = 1_700_000_000_000_000


def distinct_operators(count: int) -> Path:
    """Constructed: a PyTorch trace of operators that each launch a kernel, all named apart."""

    def events() -> Iterator[dict[str, object]]:
        for index in range(count):
            start, number = _EPOCH_US + 100 * index, index + 1
            launch = {"correlation": number}
            on_stream = launch | {"device": 0, "stream": 3}
            for category, name, pid, tid, after, length, args in (
                ("cpu_op", f"op_{index}", 7, 7, 0, 40, {"External id": number}),
                ("cuda_runtime", "cudaLaunchKernel", 7, 7, 10, 10, launch),
                ("kernel", f"triton_poi_fused_{index}", 0, 3, 30, 50, on_stream),
            ):
                event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
                yield event | {"ts": start + after, "dur": length, "args": args}

    def write(file: Path) -> None:
        listed = ",\n".join(map(json.dumps, events()))
        file.write_text(f'{{"schemaVersion": 1, "traceEvents": [\n{listed}]}}')

    return made(f"operators-{count}", "host.pt.trace.json", write)


def figures() -> Iterator[Figure]:
    today, released = beside_the_release("ops", distinct_operators(OPERATORS))
    ratio = today.wall_s / released.wall_s
    yield Figure(
        f"{OPERATORS:,} distinct operators: wall time",
        "A third of the release's",
        f"{ratio:.2f}×: {today.wall_s:.1f} s, {today.peak_mb:,.0f} MB; "
        f"the release {released.wall_s:.1f} s, {released.peak_mb:,.0f} MB",
        ratio <= 1 / 3,
    )
