"""``opclock.keras.Callback``: recording from ``fit``, ``evaluate`` and ``predict``."""

import os
import sys
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from queue import Empty, SimpleQueue
from time import perf_counter_ns
from typing import Any

from opclock.capture.recorder import Recorder
from opclock.capture.schedule import DEFAULT_STEPS, Schedule, Steps
from opclock.io.storage import join

__all__ = ["Callback"]

_LEGACY = "tf_keras" in sys.modules or os.getenv("TF_USE_LEGACY_KERAS") in ("1", "true", "True")
_keras: Any = import_module("tf_keras" if _LEGACY else "keras")

_HOOK_DELAY_S = 0.1
"""How long Keras's worker thread may take to call a hook for a batch that is done."""


@dataclass
class _Run:
    """The batches of one kind of call. Their numbers go on rising from call to call."""

    recorder: Recorder
    batches: int = 0


class Callback(_keras.callbacks.Callback):  # type: ignore[misc]
    """Records operator times, the executed graph and step times into a TensorBoard run.

    Args:
        logdir: The run's folder. If one callback serves several of ``fit``, ``evaluate`` and
            ``predict``, the later ones get subfolders of those names.
        batches: The batches to profile: one, ``(first, last)`` with both included, or a ``range``.
            They are counted from 0 in each call, across epochs. Validation inside ``fit`` is
            neither counted nor profiled.
        every: Repeat the profile at this interval, in batches.
        stacks: Also time every Python call in the profiled batches, which slows them.
        on_demand: Profile when ``opclock trigger`` asks, and otherwise only the ``batches`` given.
    """

    async_safe = True
    """Without this, Keras 3 waits for each batch's loss before it starts the next."""

    def __init__(
        self,
        logdir: str | os.PathLike[str],
        batches: Steps = DEFAULT_STEPS,
        *,
        every: int | None = None,
        stacks: bool = False,
        on_demand: bool = False,
    ) -> None:
        super().__init__()
        # The same for Keras 2.
        self._supports_tf_logs = True
        self._logdir = logdir
        self._options = {"stacks": stacks, "on_demand": on_demand}
        given = None if batches is DEFAULT_STEPS else batches
        self._schedule = Schedule.of_options(given, every, on_demand)
        self._runs: dict[str, _Run] = {}
        # Made now, so that it sees the graphs of any warm-up before the first call.
        self._run = self._new_run(logdir)
        self._method: str | None = None
        self._position = self._count = self._batches_per_execution = 0
        self._loop_thread = threading.get_ident()
        self._is_in_batch = False
        self._batch_ends: SimpleQueue[int] = SimpleQueue()
        """When batches ended. Keras 3 may report that late, from worker threads."""
        self._ends_due = self._latest_end_ns = 0

    def set_params(self, params: dict[str, Any]) -> None:
        """Keras calls this for each of the user's calls, but not for validation inside ``fit``."""
        super().set_params(params)
        # No hook runs when a call ends with an exception, so it is wound up here.
        self._end(self._method)

    def on_train_begin(self, logs: Any = None) -> None:
        self._end(self._method)
        self._begin("fit")

    def on_test_begin(self, logs: Any = None) -> None:
        self._begin("evaluate")

    def on_predict_begin(self, logs: Any = None) -> None:
        self._begin("predict")

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._begin_batch("fit", batch)

    def on_test_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._begin_batch("evaluate", batch)

    def on_predict_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._begin_batch("predict", batch)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._end_batch("fit")

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        self._end_batch("evaluate")

    def on_predict_batch_end(self, batch: int, logs: Any = None) -> None:
        self._end_batch("predict")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._end_of_data()

    def on_train_end(self, logs: Any = None) -> None:
        self._end("fit")

    def on_test_end(self, logs: Any = None) -> None:
        self._end("evaluate")

    def on_predict_end(self, logs: Any = None) -> None:
        self._end("predict")

    def _implements_train_batch_hooks(self) -> bool:
        """Keras 2 asks this, and may be imported after the base class was chosen."""
        return True

    _implements_test_batch_hooks = _implements_predict_batch_hooks = _implements_train_batch_hooks

    def _new_run(self, logdir: str | os.PathLike[str]) -> _Run:
        recorder = Recorder(logdir, self._schedule, _keras.backend.backend(), **self._options)
        weakref.finalize(self, recorder.close)
        return _Run(recorder)

    def _begin(self, method: str) -> None:
        if self._method is not None:
            # Keras calls the outstanding hooks before an epoch's end, but not before validation.
            is_threaded = _keras.backend.backend() != "tensorflow"
            self._end_of_data(_HOOK_DELAY_S if is_threaded else 0)
            return
        if method not in self._runs:
            # Training and inference steps in one run would be averaged together.
            self._runs[method] = (
                self._new_run(join(os.fspath(self._logdir), method)) if self._runs else self._run
            )
        self._method, self._run, self._position = method, self._runs[method], 0
        self._batches_per_execution = int(getattr(self.model, "steps_per_execution", None) or 1)

    def _begin_batch(self, method: str, batch: int) -> None:
        if method != self._method:
            return
        self._loop_thread = threading.get_ident()
        self._finish_batch()
        self._collect_ends(0)
        self._is_in_batch = True
        self._ends_due += 1
        self._count = self._batches_per_execution
        if in_epoch := self._batches_in_epoch():
            self._count = max(1, min(self._count, in_epoch - batch))
        self._run.recorder.begin_step(method, self._run.batches, self._position, self._count)

    def _end_batch(self, method: str) -> None:
        if method != self._method:
            return
        self._batch_ends.put(perf_counter_ns())
        # On a worker thread, later batches may have begun, and the next to begin ends this one.
        if threading.get_ident() == self._loop_thread:
            self._finish_batch()

    def _collect_ends(self, timeout_s: float) -> None:
        with suppress(Empty):
            while self._ends_due:
                self._latest_end_ns = self._batch_ends.get(timeout=timeout_s)
                self._ends_due -= 1

    def _finish_batch(self, ended_ns: int | None = None) -> None:
        if self._is_in_batch:
            self._is_in_batch = False
            self._run.recorder.end_step(ended_ns=ended_ns)
            self._run.batches += self._count
            self._position += self._count

    def _batches_in_epoch(self) -> int | None:
        batches: int | None = (getattr(self, "params", None) or {}).get("steps")
        return batches

    def _end_of_data(self, timeout_s: float = 0) -> None:
        """Keep validation and the work between epochs out of the profile."""
        self._collect_ends(timeout_s)
        # A batch whose end is never reported found no data, or raised an exception.
        if not self._ends_due:
            self._finish_batch(self._latest_end_ns)
        self._is_in_batch, self._ends_due, self._batch_ends = False, 0, SimpleQueue()
        if self._batches_per_execution > 1 and not self._batches_in_epoch():
            self._run.recorder.note(
                "step_count_estimated",
                "The data's length is unknown, so an epoch's last execution is counted as "
                f"{self._batches_per_execution} batches, though it may have run fewer. "
                "Pass steps_per_epoch, or steps.",
            )
        self._run.recorder.pause()

    def _end(self, method: str | None) -> None:
        if method is not None and method == self._method:
            self._end_of_data()
            self._run.recorder.close()
            self._method = None
