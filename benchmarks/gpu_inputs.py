"""Large GPU traces, constructed by repeating a real PyTorch trace in time.

Each copy has new ids and step numbers, so its kernels link to its own launches. The events are
real, but there are no more distinct names and shapes than in the source.
"""

import gzip
import json
import math
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from inputs import from_corpus, made

SOURCES = {
    "ResNet on A100": "resnet-ddp-nccl-a100",
    "Qwen on MI300X": "qwen-mi300x",
}
"""Files of the corpus. The first has the smaller events; the second has allocations too."""
_IDS = "id|correlation|External id|Ev Idx|Sequence number|wait_on_cuda_event_record_corr_id"
_SHIFTED = re.compile(rf'("ts": |"(?:{_IDS})": (?!0)|ProfilerStep#)(\d+)'.encode())
_STEP = re.compile(rb"ProfilerStep#\d+")
_GAP_US = 10


def tiled(source: str, records: int) -> Path:
    """About this many entries of ``traceEvents``, flow events included."""
    return made(
        f"{source}-{records}", "host.pt.trace.json", lambda file: _tile(source, records, file)
    )


def tiled_gzip(source: str, records: int) -> Path:
    def compress(file: Path) -> None:
        with tiled(source, records).open("rb") as plain, gzip.open(file, "wb", 6) as packed:
            shutil.copyfileobj(plain, packed)

    return made(f"{source}-{records}-gzip", "host.pt.trace.json.gz", compress)


def tiled_with_ten_steps(source: str, records: int) -> Path:
    """The later step marks are renamed: the peers' time grows with the steps."""

    def rename(file: Path) -> None:
        text = tiled(source, records).read_bytes()
        kept = set(list(dict.fromkeys(_STEP.findall(text)))[:10])
        file.write_bytes(_STEP.sub(lambda mark: mark[0] if mark[0] in kept else b"Pass", text))

    return made(f"{source}-{records}-ten-steps", "host.pt.trace.json", rename)


def tiled_job(source: str, records: int, ranks: int) -> Path:
    """A folder in which the ranks share the records. All of them do the same work."""
    files = [
        made(
            f"{source}-{records}-as-{ranks}-ranks",
            f"rank{rank}.pt.trace.json",
            lambda file, rank=rank: _tile(source, records // ranks, file, rank, ranks),  # type: ignore[misc]
        )
        for rank in range(ranks)
    ]
    return files[0].parent


def many_streams(streams: int) -> Path:
    """Made up: ten kernels for each stream, which one thread launches on the streams in turn."""

    def span(category: str, name: str, start: int, duration: int, **args: int) -> dict[str, Any]:
        track = {"pid": 0, "tid": args["stream"]} if "stream" in args else {"pid": 7, "tid": 7}
        times = {"ts": 10**15 + start, "dur": duration}
        return {"ph": "X", "cat": category, "name": name, **track, **times, "args": args}

    def write(file: Path) -> None:
        events: list[dict[str, Any]] = []
        for call in range(1, 10 * streams + 1):
            start, stream = 100 * call, 10 + call % streams
            events += (
                span("cpu_op", "aten::mm", start, 40),
                span("cuda_runtime", "cudaLaunchKernel", start + 10, 10, correlation=call),
                span("kernel", "sgemm", start + 30, 50, correlation=call, device=0, stream=stream),
            )
        file.write_bytes(b'{"schemaVersion": 1, "traceEvents": [\n' + _lines(events) + b"\n]}\n")

    return made(f"{streams}-streams", "host.pt.trace.json", write)


def real(source: str) -> Path:
    return from_corpus(f"kineto/{source}.json.gz")


def _tile(source: str, records: int, file: Path, rank: int = 0, ranks: int = 1) -> None:
    document = json.loads(gzip.decompress(real(source).read_bytes()))
    header = {key: document[key] for key in ("schemaVersion", "deviceProperties")}
    header["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": ranks}
    names = [event for event in document["traceEvents"] if event["ph"] == "M"]
    events = [event for event in document["traceEvents"] if _repeats(event)]

    # One copy as a format string, with a slot for each number that moves.
    parts = _SHIFTED.split(_lines(events).replace(b"%", b"%%"))
    values = np.array(list(map(int, parts[2::3])))
    parts[2::3] = [b"%d"] * len(values)
    template, keys = b"".join(parts), np.array(parts[1::3])
    is_time, is_step = keys == b'"ts": ', keys == b"ProfilerStep#"
    end = max(event["ts"] + event.get("dur", 0) for event in events)
    strides = np.select(
        [is_time, is_step],
        [
            math.ceil(end) - values[is_time].min() + _GAP_US,
            np.ptp(values[is_step]) + 1 if is_step.any() else 0,
        ],
        values[~is_time & ~is_step].max() + 1,
    )
    with file.open("wb") as output:
        output.write(json.dumps(header)[:-1].encode() + b', "traceEvents": [\n')
        for copy in range(max(1, round(records / len(events)))):
            output.write(template % tuple((values + copy * strides).tolist()) + b",\n")
        output.write(_lines(names) + b"\n]}\n")


def _repeats(event: dict[str, Any]) -> bool:
    """All but the names of rows, and the profiler's marks around the whole recording."""
    return event["ph"] != "M" and event.get("cat") != "Trace" and event.get("s") != "g"


def _lines(events: list[dict[str, Any]]) -> bytes:
    return ",\n".join(map(json.dumps, events)).encode()
