"""Functions and eager code are recorded by the profiler; sessions record themselves."""

from typing import Any

import tensorflow as tf

from opclock.capture.backend import graph_failed
from opclock.capture.files import Capture, File, Place
from opclock.capture.tensorflow import collector, profiler
from opclock.capture.tensorflow.graphs import FunctionGraphs
from opclock.capture.tensorflow.job import place_in_job


class TensorFlowBackend:
    def __init__(self, *, stacks: bool = False) -> None:
        self._stacks = stacks
        self.framework = f"tensorflow {tf.__version__}"
        self._graphs = FunctionGraphs()
        self._profiler: profiler.Profiler | None = None
        self._step = 0
        self._uses_sessions = False
        self._session_runs: list[tuple[int, Any]] = []
        self._notes: list[tuple[str, str]] = []
        if collector.is_ready():
            self.watch()

    def watch(self) -> None:
        if self._runs_eagerly():
            collector.enable(self)

    def start(self) -> None:
        if self._runs_eagerly():
            self.watch()
            self._profiler = profiler.Profiler(self._switch_to_sessions, stacks=self._stacks)

    def begin_step(self, name: str, step: int, count: int) -> None:
        self._step = step
        if self._profiler is not None:
            self._profiler.begin_mark(name, step, count)

    def wait(self) -> None:
        if self._profiler is not None:
            profiler.wait_for_devices()

    def place(self) -> Place | None:
        return place_in_job()

    def end_step(self) -> None:
        if self._profiler is not None:
            self._profiler.end_mark()

    def session_kwargs(self) -> dict[str, Any]:
        self._switch_to_sessions()
        options = tf.compat.v1.RunOptions(output_partition_graphs=True)
        options.trace_level = options.FULL_TRACE
        if profiler.is_active():
            options.trace_level = options.SOFTWARE_TRACE
            message = "Another profiler was active, so GPU streams were not traced. Turn it off."
            self._notes.append(("device_not_traced", message))
        metadata = tf.compat.v1.RunMetadata()
        self._session_runs.append((self._step, metadata))
        return {"options": options, "run_metadata": metadata}

    def stop(self) -> Capture:
        runs, self._session_runs = self._session_runs, []
        capture, self._notes = Capture(notes=self._notes), []
        for step, metadata in runs:
            if metadata.step_stats.dev_stats:
                capture.files.append(File("run_metadata.pb", metadata.SerializeToString(), step))
        session, self._profiler = self._profiler, None
        if session is not None:
            xplane = session.stop()
            capture.files.append(File("xplane.pb", xplane))
            capture.extend(self._graphs_in(xplane))
        return capture

    def close(self) -> None:
        collector.disable(self)

    def _switch_to_sessions(self) -> None:
        """Beside the profiler, a traced ``Session.run`` would raise, or else be counted twice."""
        self._uses_sessions = True
        if self._profiler is not None:
            self._profiler.discard()
            self._profiler = None

    def _runs_eagerly(self) -> bool:
        return not self._uses_sessions and bool(tf.executing_eagerly())

    def _graphs_in(self, xplane: bytes) -> Capture:
        try:
            return self._graphs.of(xplane)
        except Exception as error:
            return graph_failed(self.framework, error)
