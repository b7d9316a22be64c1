"""Profiles one call with the framework's profiler, recorded and read like any other run."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from opclock.bench.display import time_cell
from opclock.bench.waiting import find_waits
from opclock.capture.files import LogDirectory
from opclock.capture.writer import Writer
from opclock.model.errors import InputError
from opclock.model.units import format_size
from opclock.render.blocks import Block, blocks_html, blocks_text, labelled
from opclock.render.rows import Rows
from opclock.run import Run, load

_PROCESS = "process (sampled)"
_SAMPLE_S = 0.005
_TIMES = ("forward_ns", "backward_ns", "total_ns")


class OperatorProfile:
    def __init__(self, run: Run | None, process_bytes: int) -> None:
        self.run = run
        """The run, for further queries. None if nothing could be recorded, which is logged."""
        self.ops: Rows = run.ops(by="type") if run else Rows()
        """One row per operator type, with ``forward_ns``, ``backward_ns`` and ``memory_bytes``."""
        recorded = run.summary()["peak_memory_bytes"] if run else {}
        self.peak_memory_bytes: dict[str, int] = {**recorded, _PROCESS: process_bytes}
        """By device, where the profiler reports it, and the whole process's resident memory."""

    def __repr__(self) -> str:
        return blocks_text(self._blocks())

    def _repr_html_(self) -> str:
        return blocks_html(self._blocks())

    def _blocks(self) -> list[Block]:
        rows = [
            [
                row["name"],
                f"{row['calls']:,.0f}",
                *(time_cell(row[field], None) for field in _TIMES),
            ]
            for row in self.ops
        ]
        table = labelled(["Operator"], ["Calls", "Forward", "Backward", "Total"], rows)
        peaks = (f"{name} {format_size(size)}" for name, size in self.peak_memory_bytes.items())
        return [table if rows else "No operator was recorded.", f"Peak memory: {', '.join(peaks)}"]


def profile_call(
    call: Callable[[], Any], step: int, warmup: int, logdir: str | os.PathLike[str] | None
) -> tuple[Any, OperatorProfile]:
    destination = None if logdir is None else LogDirectory(logdir)
    # In a folder of its own, so that earlier captures are not counted with it.
    with tempfile.TemporaryDirectory() as folder:
        with Writer(folder, steps=step) as writer:
            for _ in range(warmup):
                _finished(call())
            with _sampling_memory() as samples, writer.step(step):
                result = _finished(call())
        try:
            run = load(folder)
        except InputError:
            run = None
        if destination and run:
            destination.copy_captures(Path(folder))
        return result, OperatorProfile(run, max(samples))


def _finished(result: Any) -> Any:
    for wait in find_waits(result, None).values():
        wait(result)
    return result


@contextmanager
def _sampling_memory() -> Iterator[list[int]]:
    """Samples the process's resident memory in a thread, to find its peak.

    The profilers of TensorFlow and JAX give no peak for the CPU.
    """
    import psutil

    process, stop = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not stop.wait(_SAMPLE_S):
            samples[0] = max(samples[0], process.memory_info().rss)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield samples
    finally:
        stop.set()
        sampler.join()
        samples.append(process.memory_info().rss)
