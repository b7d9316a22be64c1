"""An EMULATED accelerator: a worker process that executes subgraphs on the CPU.

It runs one operator at a time, copies tensors in and out through a pipe, and reports in cycles of
a clock of its own. Its times are real, but they say nothing about any real accelerator.
"""

import multiprocessing
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from opclock import Notification, SyncPoint

DEVICE = "emulated-npu:0"
CLOCK_HZ = 1_187_300_000
COUNTER_BITS = 32

_DRIFT = 350e-6
"""The clock runs this much faster than its nominal rate."""
_FIRST_CYCLE = (1 << COUNTER_BITS) - 2_000_000
"""So that the counter wraps during the first traced execution."""
_UNINTERRUPTED_NS = 2_000
_ENGINES = {"Conv2D": "matrix", "MatMul": "matrix", "MaxPool": "pooling", "AvgPool": "pooling"}

Report = Notification | SyncPoint


@dataclass
class Program:
    call: str
    graph_def: bytes
    inputs: list[str]
    outputs: list[str]


class Emulator:
    """The host's handle on the worker."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._worker = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._worker.start()
        far_end.close()
        self._one_at_a_time = threading.Lock()
        self._reports: list[Report] = []
        self._output_counts: dict[str, int] = {}
        self.tracing = False

    def load(self, programs: list[Program]) -> None:
        """They replace any that were loaded before."""
        self._output_counts = {program.call: len(program.outputs) for program in programs}
        self._pipe.send(programs)
        self._pipe.recv()

    def execute(self, call: str, *inputs: Any) -> list[Any]:
        """Block until the worker has run the call's program."""
        with self._one_at_a_time:
            self._pipe.send((call, self.tracing))
            for array in inputs:
                self._pipe.send(array)
            outputs = [self._pipe.recv() for _ in range(self._output_counts[call])]
            self._reports += self._pipe.recv()
        return outputs

    def take_reports(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    def close(self) -> list[dict[str, Any]]:
        """Return the worker's wall-clock record of all that it traced."""
        self._pipe.send(None)
        record: list[dict[str, Any]] = self._pipe.recv()
        self._worker.join()
        return record


class _Tracer:
    """Reports in cycles, and keeps a separate record from the wall clock to check them against."""

    def __init__(self) -> None:
        self.wall_clock_record: list[dict[str, Any]] = []
        self._reports: list[Report] | None = None
        self._origin_ns: int | None = None
        self._executions: Counter[str] = Counter()
        self._call = ""

    def begin(self, call: str, tracing: bool) -> None:
        self._call = call
        self._executions[call] += 1
        self._reports = [SyncPoint(*self._read_clocks())] if tracing else None

    def end(self) -> list[Report]:
        return [] if self._reports is None else [*self._reports, SyncPoint(*self._read_clocks())]

    @contextmanager
    def span(
        self, engine: str, op: str, kind: Literal["compute", "h2d", "d2h"] = "compute"
    ) -> Iterator[list[int]]:
        """A copy appends its size in bytes to the list that this yields."""
        sizes: list[int] = []
        if self._reports is None:
            yield sizes
            return
        first_cycle, start_ns = self._read_clocks()
        yield sizes
        last_cycle, end_ns = self._read_clocks()
        where = (self._call, self._executions[self._call], engine, op)
        size = sum(sizes) if sizes else None
        self._reports.append(Notification(*where, "start", first_cycle, kind, size))
        self._reports.append(Notification(*where, "end", last_cycle, kind, size))
        self.wall_clock_record.append(
            {"op": op, "kind": kind, "start_unix_ns": start_ns, "end_unix_ns": end_ns}
        )

    def _read_clocks(self) -> tuple[int, int]:
        """The counter and the wall clock at one instant. The counter starts when first read."""
        for _ in range(10):
            now, unix_ns = time.perf_counter_ns(), time.time_ns()
            if time.perf_counter_ns() - now < _UNINTERRUPTED_NS:
                break
        if self._origin_ns is None:
            self._origin_ns = now
        cycles = round((now - self._origin_ns) * 1e-9 * CLOCK_HZ * (1 + _DRIFT))
        return (_FIRST_CYCLE + cycles) % (1 << COUNTER_BITS), unix_ns


class _LoadedProgram:
    def __init__(self, program: Program, tf: Any) -> None:
        self._program = program
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(
                tf.compat.v1.GraphDef.FromString(program.graph_def), name=""
            )
        # No thread pool between the operators: each runs on the thread that times it.
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
        session = tf.compat.v1.Session(graph=graph, config=config)
        self._operators = []
        for op in graph.get_operations():
            if op.type not in ("Const", "Placeholder"):
                fed = list(dict.fromkeys(t.name for t in op.inputs if t.op.type != "Const"))
                results = [tensor.name for tensor in op.outputs]
                run = session.make_callable(results, fed)
                self._operators.append(
                    (_ENGINES.get(op.type, "vector"), op.name, run, fed, results)
                )

    def execute(self, pipe: Any, tracer: _Tracer) -> None:
        memory = {}
        for name in self._program.inputs:
            with tracer.span("dma", name.partition(":")[0], "h2d") as sizes:
                memory[name] = pipe.recv()
                sizes.append(memory[name].nbytes)
        for engine, name, run, fed, results in self._operators:
            with tracer.span(engine, name):
                memory.update(zip(results, run(*(memory[tensor] for tensor in fed)), strict=True))
        for name in self._program.outputs:
            with tracer.span("dma", name.partition(":")[0], "d2h") as sizes:
                pipe.send(memory[name])
                sizes.append(memory[name].nbytes)


def _serve(pipe: Any) -> None:
    # Imported here, so that the worker and the host can load it at the same time.
    import tensorflow as tf

    programs: dict[str, _LoadedProgram] = {}
    tracer = _Tracer()
    while (request := pipe.recv()) is not None:
        if isinstance(request, list):
            programs = {program.call: _LoadedProgram(program, tf) for program in request}
            pipe.send("ready")
            continue
        call, tracing = request
        tracer.begin(call, tracing)
        programs[call].execute(pipe, tracer)
        pipe.send(tracer.end())
    pipe.send(tracer.wall_clock_record)
