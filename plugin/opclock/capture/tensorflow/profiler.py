"""TensorFlow's profiler, of which a process has one. opclock never keeps it from the user."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.profiler import profiler_v2, trace

from opclock.capture.backend import ProfilerBusyError
from opclock.capture.devices import tensorflow_waits
from opclock.capture.stacks import users_functions
from opclock.decode.wire import is_whole


class _GiveWay:
    """Stands in for the lock that ``tf.profiler.experimental.start`` takes first.

    That call would raise in the user's code while opclock profiles, so opclock stops instead.
    """

    def __init__(self, stop: Callable[[], None], lock: Any) -> None:
        self._stop = stop
        self._lock = lock

    def __enter__(self) -> None:
        self._stop()
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


class _Level:
    """TensorFlow 2.22 ignores a tracer's level that is a plain integer."""

    def __init__(self, level: int) -> None:
        self._level = level

    def __index__(self) -> int:
        return self._level


def _announcing_traces(run: Callable[..., Any], announce: Callable[[], None]) -> Callable[..., Any]:
    def announcing_run(
        self: Any,
        fetches: Any,
        feed_dict: Any = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        if options is not None and options.trace_level:
            announce()
        return run(self, fetches, feed_dict, options, run_metadata)

    return announcing_run


def is_active() -> bool:
    return bool(trace.enabled())


def wait_for_devices() -> None:
    for wait in tensorflow_waits(tf).values():
        wait()


class Profiler:
    """One profiling session, which starts at once. Its two hooks last as long as it does."""

    def __init__(self, before_traced_session: Callable[[], None], *, stacks: bool = False) -> None:
        # Taking the lock also ends a session that an interrupted `fit` left behind.
        with profiler_v2._profiler_lock:
            if is_active():
                raise ProfilerBusyError
        wait_for_devices()
        self._folder = tempfile.TemporaryDirectory(prefix="opclock-", ignore_cleanup_errors=True)
        self._mark: Any = None
        self._session: Any = profiler_v2._pywrap_profiler.ProfilerSession()
        self._functions = users_functions() if stacks else {}
        levels = {"python_tracer_level": _Level(1)} if stacks else {}
        options = tf.profiler.experimental.ProfilerOptions(**levels)
        try:
            self._session.start(self._folder.name, options._asdict())
        except tf.errors.AlreadyExistsError:
            self._folder.cleanup()
            raise ProfilerBusyError from None
        self._lock, self._session_run = profiler_v2._profiler_lock, BaseSession.run
        profiler_v2._profiler_lock = _GiveWay(self.discard, self._lock)
        BaseSession.run = _announcing_traces(self._session_run, before_traced_session)

    def begin_mark(self, name: str, step: int, count: int) -> None:
        if self._session is None:
            raise ProfilerBusyError
        # `opclock_steps` also tells this mark from the one that Keras 2 puts around it.
        self._mark = trace.Trace(name, step_num=step, _r=1, opclock_steps=count, **self._functions)
        self._functions = {}

    def end_mark(self) -> None:
        mark, self._mark = self._mark, None
        if mark is not None:
            mark.__exit__(None, None, None)

    def stop(self) -> bytes:
        """Return the XPlane file's bytes."""
        if self._session is None:
            raise ProfilerBusyError
        try:
            return self._export()
        finally:
            self.discard()

    def discard(self) -> None:
        if self._session is None:
            return
        # Dropping the session stops it. An unfinished mark goes second, or it would be recorded.
        self._session = None
        self._mark = None
        profiler_v2._profiler_lock, BaseSession.run = self._lock, self._session_run
        self._folder.cleanup()

    def _export(self) -> bytes:
        folder = Path(self._folder.name)
        problem = f"TensorFlow could not write its profile under {folder.parent}"
        try:
            self._session.export_to_tb()
        except tf.errors.OpError as error:
            raise OSError(f"{problem}: {error.message}") from None
        data = b"".join(path.read_bytes() for path in folder.rglob("*.xplane.pb"))
        if not data or not is_whole(memoryview(data)):
            raise OSError(problem)
        return data
