"""ONNX Runtime's steps: runs of a session.

A session can only be profiled once, from its creation. So every session is, until the schedule's
first window has passed, and the runs before that window are cut from the profile.
"""

import functools
import json
import tempfile
import weakref
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from opclock.capture.automatic.steps import Source, StepFinder

if TYPE_CHECKING:
    from opclock.capture.files import Capture

_RUN_METHODS = ("run", "run_with_iobinding", "run_with_ort_values")


def hook(onnxruntime: Any, finder: StepFinder) -> None:
    session_class = onnxruntime.InferenceSession
    initialize = session_class.__init__

    @functools.wraps(initialize)
    def __init__(
        self: Any, path_or_bytes: Any, sess_options: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        from opclock.capture.onnx_runtime import SessionProfile

        def create(options: Any) -> Any:
            initialize(self, path_or_bytes, options, *args, **kwargs)
            return weakref.proxy(self)

        if sess_options is not None and sess_options.enable_profiling:
            finder.problem = "The program profiles its ONNX Runtime session itself."
            finder.report()
            create(sess_options)
            return
        profile = SessionProfile(tempfile.mkdtemp(dir=finder.workspace), sess_options, create)
        self._opclock = _SessionBackend(f"onnxruntime {onnxruntime.__version__}", profile, self)

    session_class.__init__ = __init__
    for name in _RUN_METHODS:
        _hook_runs(session_class, name, finder)


def _hook_runs(session_class: Any, name: str, finder: StepFinder) -> None:
    run_session = getattr(session_class, name)
    last_run = finder.schedule.first + finder.schedule.length if finder.schedule else 0

    @functools.wraps(run_session)
    def run(session: Any, /, *args: Any, **kwargs: Any) -> Any:
        backend = getattr(session, "_opclock", None)
        if backend is None:
            return run_session(session, *args, **kwargs)
        try:
            if finder.thread.is_in_call:
                return run_session(session, *args, **kwargs)
            source = Source("a run of an ONNX Runtime session", backend)
            return finder.call(source, run_session, session, *args, **kwargs)
        finally:
            backend.runs += 1
            if backend.runs > last_run:
                backend.give_up()

    setattr(session_class, name, run)


class _SessionBackend:
    def __init__(self, framework: str, profile: Any, session: Any) -> None:
        self.framework = framework
        self.runs = 0
        self._profile = profile
        self._first_run: int | None = None
        # Held weakly, so that the program's session is freed when it would have been.
        self._session = weakref.ref(session)
        self._kept_session: Any = None

    def start(self) -> None:
        if self._profile is None:
            raise RuntimeError("an ONNX Runtime session can be profiled only in its first window")
        self._first_run = self.runs
        # The program may drop its session before the window is closed.
        self._kept_session = self._session()

    def begin_step(self, name: str, step: int, count: int) -> None:
        """The session marks its own runs."""

    def stop(self) -> "Capture":
        profile, self._profile = self._profile, None
        capture: Capture = profile.end()
        self._kept_session = None
        events = _from_run(json.loads(capture.files[0].data), self._first_run or 0)
        capture.files[0] = replace(capture.files[0], data=json.dumps(events).encode())
        return capture

    def give_up(self) -> None:
        """End the profiling of a session whose runs are not the steps."""
        if self._profile is not None and self._first_run is None:
            profile, self._profile = self._profile, None
            profile.session.end_profiling()

    def watch(self) -> None:
        """The optimised model was saved when the session was made."""

    def wait(self) -> None:
        """A run returns when it is done."""

    def end_step(self) -> None:
        """The session marks its own runs."""

    def place(self) -> None:
        """A session is no part of a distributed job."""

    def session_kwargs(self) -> dict[str, Any]:
        return {}

    def close(self) -> None:
        """Nothing outlasts a window."""


def _from_run(events: list[dict[str, Any]], first_run: int) -> list[dict[str, Any]]:
    starts = sorted(event["ts"] for event in events if event["name"] == "model_run")
    return [event for event in events if event["ts"] >= starts[first_run]]
