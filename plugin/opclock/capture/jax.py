"""JAX is recorded by its own profiler, whose profile holds the compiled graphs too."""

import sys
from contextlib import suppress
from typing import Any

import jax
from jax._src import profiler, xla_bridge
from jax._src.lib import _profiler

from opclock.capture.backend import Backend, ProfilerBusyError, find_backend
from opclock.capture.files import Capture, File


class JaxBackend:
    def __init__(self) -> None:
        self.framework = f"jax {jax.__version__}"
        self._session: Any = None
        self._mark: Any = None
        self._mark_is_whole = False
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
        options.python_tracer_level = 0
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
        self._close_mark()
        self._mark = _profiler.TraceMe(name, step_num=step, _r=1, opclock_steps=count)
        self._mark.__enter__()

    def end_step(self) -> None:
        """A step's work outlasts its code, so the mark stays open until the next, or the end."""
        self._mark_is_whole = True

    def session_kwargs(self) -> dict[str, Any]:
        return {}

    def stop(self) -> Capture:
        if self._session is None:
            raise ProfilerBusyError
        try:
            with _profiler.TraceMe("BlockUntilReady"):
                _finish_queued_work()
            self._close_mark()
            return Capture([File("xplane.pb", self._session.stop())])
        finally:
            self._discard()

    def close(self) -> None:
        """Nothing outlasts a window."""

    def _close_mark(self) -> None:
        if self._mark_is_whole and self._mark is not None:
            self._mark.__exit__(None, None, None)
            self._mark = None
        self._mark_is_whole = False

    def _discard(self) -> None:
        if self._session is not None:
            # Dropping the session stops it. An unfinished mark goes second, or it is recorded.
            self._session = None
            self._mark = None
            profiler._profile_state.lock = self._lock


class _JaxOrTensorFlow:
    """Each of the two is often imported beside the other, so JAX counts once it holds arrays."""

    def __init__(self) -> None:
        self._jax = JaxBackend()
        self._tensorflow: Backend | None = None
        self._chosen: Backend = self._choose()

    def watch(self) -> None:
        self._choose().watch()

    def start(self) -> None:
        self._chosen = self._choose()
        self._chosen.start()

    def close(self) -> None:
        if self._tensorflow is not None:
            self._tensorflow.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chosen, name)

    def _choose(self) -> Backend:
        in_use = xla_bridge.backends_are_initialized() and jax.live_arrays()
        if in_use or "tensorflow" not in sys.modules:
            return self._jax
        self._tensorflow = self._tensorflow or find_backend("tensorflow")
        return self._tensorflow or self._jax


def _finish_queued_work() -> None:
    for array in jax.live_arrays():
        # One that was donated or has failed is the program's to notice.
        with suppress(RuntimeError, ValueError):
            array.block_until_ready()


def create() -> Backend:
    return _JaxOrTensorFlow()
