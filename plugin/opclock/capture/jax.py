"""JAX is recorded by its own profiler, whose profile holds the compiled graphs too."""

import os
import time
from contextlib import suppress
from typing import Any

import jax
from jax._src import profiler, xla_bridge
from jax._src.lib import _profiler

from opclock.capture.backend import ProfilerBusyError
from opclock.capture.files import Capture, File, Place
from opclock.capture.stacks import users_functions

_END_MARKERS_S = 0.01


class JaxBackend:
    def __init__(self, *, stacks: bool = False) -> None:
        self._stacks = stacks
        self._functions: dict[str, str] = {}
        self.framework = f"jax {jax.__version__}"
        self._session: Any = None
        self._mark: Any = None
        self._lock: Any = None

    def watch(self) -> None:
        """The profiler finds modules whenever they were compiled."""

    def start(self) -> None:
        # Taking the lock also ends a session that an interrupted `fit` left behind.
        with profiler._profile_state.lock:
            if _profiler.TraceMe.is_enabled():
                raise ProfilerBusyError
        # This also loads the devices' plug-ins, without which they are not traced.
        _finish_queued_work()
        options = _profiler.ProfileOptions()
        options.python_tracer_level = int(self._stacks)
        self._functions = users_functions() if self._stacks else {}
        self._session = _profiler.ProfilerSession(options)
        self._lock, profiler._profile_state.lock = profiler._profile_state.lock, self

    def __enter__(self) -> None:
        """Stand in for the lock of ``jax.profiler.start_trace``, and so make way for it."""
        self._discard()
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def begin_step(self, name: str, step: int, count: int) -> None:
        if self._session is None:
            raise ProfilerBusyError
        self._mark = _profiler.TraceMe(
            name, step_num=step, _r=1, opclock_steps=count, **self._functions
        )
        self._functions = {}
        self._mark.__enter__()

    def wait(self) -> None:
        with _profiler.TraceMe("BlockUntilReady"):
            _finish_queued_work()
            # A worker hands over its results before it marks its instructions' ends. Let it
            # go on now, or at the latest in a pause that counts in no step.
            if hasattr(os, "sched_yield"):
                os.sched_yield()

    def end_step(self) -> None:
        mark, self._mark = self._mark, None
        if mark is not None:
            mark.__exit__(None, None, None)

    def place(self) -> Place | None:
        # Asking an unused JAX would claim the GPU.
        if not xla_bridge.backends_are_initialized():
            return None
        return Place(jax.process_index(), jax.process_count())

    def session_kwargs(self) -> dict[str, Any]:
        return {}

    def stop(self) -> Capture:
        if self._session is None:
            raise ProfilerBusyError
        try:
            time.sleep(_END_MARKERS_S)
            return Capture([File("xplane.pb", self._session.stop())])
        finally:
            self._discard()

    def close(self) -> None:
        """Nothing outlasts a window."""

    def _discard(self) -> None:
        if self._session is not None:
            # Dropping the session stops it. An unfinished mark goes second, or it is recorded.
            self._session = None
            self._mark = None
            profiler._profile_state.lock = self._lock


def _finish_queued_work() -> None:
    for array in jax.live_arrays():
        # One that was donated or has failed is the program's to notice.
        with suppress(RuntimeError, ValueError):
            array.block_until_ready()
