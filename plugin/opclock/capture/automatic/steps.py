"""Decides which of a program's calls are its steps, and records those."""

import atexit
import json
import os
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from opclock.capture.schedule import Schedule

if TYPE_CHECKING:
    from opclock.capture.backend import Backend
    from opclock.capture.recorder import Recorder

_REGULAR_CALLS = 3
"""What has been called this often belongs to a loop, and not to the set-up before it."""


class Source(NamedTuple):
    """Something whose calls could be the program's steps."""

    description: str
    """Completes "A step is"."""
    framework: "str | Backend"
    is_training: bool = False
    key: Hashable = None
    """Tells apart sources that have one description."""


class _Thread(threading.local):
    is_in_call = False
    """Only outermost calls can be steps."""


class StepFinder:
    """One source at a time gives the steps.

    Training replaces any other source, and a source that is called regularly replaces one that was
    called only once or twice. What was recorded of the replaced source is removed.
    """

    def __init__(self, logdir: str, workspace: str, options: dict[str, Any]) -> None:
        options = dict(options)
        steps, every = options.pop("steps", None), options.pop("every", None)
        self.schedule = Schedule.of_options(steps, every, options.get("on_demand", False))
        self.workspace = workspace
        self.thread = _Thread()
        self.frameworks: list[str] = []
        self.problem = ""
        self.source: Source | None = None
        self._logdir, self._options = logdir, options
        self._recorder: Recorder | None = None
        self._thread_id = 0
        self._steps = 0
        """Those that the source has begun."""
        self._calls = 0
        self._rivals: Counter[Source] = Counter()
        """The steps of other sources since the latest step."""
        self._is_finished = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forked)

    def call(
        self, source: Source, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Make an outermost call, as a step if ``source`` gives the steps."""
        is_step = self.begin(source)
        self.thread.is_in_call = True
        try:
            result = function(*args, **kwargs)
        except Exception:
            if is_step:
                self.end(failed=True)
            raise
        finally:
            self.thread.is_in_call = False
        if is_step:
            self.end()
        return result

    def begin(self, source: Source, count: int = 1) -> bool:
        """Return whether a step of ``source`` has begun."""
        if self._is_finished or (source != self.source and not self._takes_over(source, count)):
            return False
        if self._recorder is None or threading.get_ident() != self._thread_id:
            return False
        self._rivals.clear()
        self._calls += 1
        self._recorder.begin_step("step", self._steps, self._steps, count)
        self._steps += count
        return True

    def end(self, failed: bool = False) -> None:
        if self._recorder is not None and threading.get_ident() == self._thread_id:
            self._recorder.end_step(failed)

    def pause(self) -> None:
        """What runs from here to the next step belongs to no step."""
        if self._recorder is not None and threading.get_ident() == self._thread_id:
            self._recorder.pause()

    def session_kwargs(self) -> dict[str, Any]:
        return self._recorder.session_kwargs() if self._recorder else {}

    def report(self) -> None:
        """Tell the command what this process found."""
        report = {
            "frameworks": self.frameworks,
            "problem": self.problem,
            "step": self.source.description if self.source else "",
            "steps": self._steps,
        }
        with suppress(OSError):
            Path(self.workspace, f"{os.getpid()}.json").write_text(json.dumps(report))

    def _takes_over(self, source: Source, count: int) -> bool:
        current = self.source
        if current is not None and source.is_training <= current.is_training:
            if source.is_training < current.is_training or self._calls >= _REGULAR_CALLS:
                return False
            if self._rivals[source] < (_REGULAR_CALLS - 1) * count:
                self._rivals[source] += count
                return False
        from opclock.capture.recorder import Recorder

        if self._recorder is not None:
            self._recorder.discard()
        self._recorder = Recorder(self._logdir, self.schedule, source.framework, **self._options)
        self._steps = self._rivals[source]
        self._calls = self._steps // count
        self.source, self._thread_id = source, threading.get_ident()
        # Registered this late, it runs before the framework's own handlers.
        atexit.unregister(self._finish)
        atexit.register(self._finish)
        self.report()
        return True

    def _finish(self) -> None:
        if self._recorder is not None and not self._is_finished:
            self._is_finished = True
            self._recorder.close()
            self.report()

    def _forked(self) -> None:
        """A loader's worker must not go on with its parent's recording."""
        self._is_finished = self._is_finished or self._recorder is not None
