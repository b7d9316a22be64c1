"""Turns steps into captures and step times, and failures into warnings."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any

from opclock.capture.backend import Backend, Chooser, ProfilerBusyError
from opclock.capture.files import Capture, File, LogDirectory
from opclock.capture.on_demand import Listener
from opclock.capture.scalars import StepTimes
from opclock.capture.schedule import Schedule

# Not `warnings`, which a filter can turn into exceptions.
_log = logging.getLogger("opclock")

# Graphs are built in the first step, and can be fetched before the second.
_WATCHED_STEPS = 2

_LEAST_GAP_NS, _LEAST_GAP_SHARE = 1_000_000, 0.02
"""Less time than this between two steps is not worth a note."""


@dataclass(frozen=True)
class _EndedStep:
    """A step whose code has returned. Its period goes on until the next one begins."""

    began_ns: int
    ended_ns: int
    profiled: bool


class Recorder:
    """A window is a series of profiled steps, and becomes one capture.

    A step lasts until the next one begins, so that its time is the loop's period and holds one
    wait for a batch. The window is closed and written only then.
    """

    def __init__(
        self,
        logdir: str | os.PathLike[str],
        schedule: Schedule | None,
        framework: str | Backend | None = None,
        *,
        stacks: bool = False,
        on_demand: bool = False,
    ) -> None:
        self._directory = LogDirectory(logdir)
        self._schedule = schedule
        self._on_demand = on_demand
        self._listener: Listener | None = None
        self._framework = framework
        self._times = StepTimes(self._directory)
        self._warned: set[str] = set()
        self._chooser = Chooser(framework, stacks=stacks)
        self._backend: Backend | None = None
        self._inner_graphs: dict[str, File] = {}
        self._inner_graphs_written = True

        self._pending = Capture()
        self._pending_steps: set[int] = set()
        self._profiling: Backend | None = None
        """The back end, while a window is open."""
        self._steps_seen = 0
        self._any_scheduled = self._was_used = False

        self._step = self._count = self._position = 0
        self._began_ns: int | None = None
        self._ended: _EndedStep | None = None
        self._gap_ns = 0
        """The time between the latest step and the one before it."""
        with self._guard():
            self._backend = self._chooser.choose()

    def begin_step(self, name: str, step: int, position: int, count: int = 1) -> bool:
        """Return whether the step is profiled. ``position`` is its place in the schedule."""
        scheduled = self._schedule is not None and self._schedule.covers(position, count)
        if self._on_demand:
            self._listener = self._listener or Listener(self._directory.path, self._not_listening)
            scheduled |= self._listener.begin_steps(count)
        continues = scheduled and self._began_ns is None and position >= self._position
        self._end_period(closes_window=not continues, is_followed=True)
        if not continues:
            self._end_window()
        if self._steps_seen < _WATCHED_STEPS:
            with self._guard():
                if backend := self._chooser.choose():
                    backend.watch()
        self._steps_seen += 1
        self._was_used = True
        self._step, self._position, self._count = step, position, count
        if scheduled:
            self._begin_profiled_step(name)
        elif self._listener:
            self._listener.window_saved()
        self._began_ns = perf_counter_ns()
        return self._profiling is not None

    def end_step(self, failed: bool = False, ended_ns: int | None = None) -> None:
        """``ended_ns`` is the reading of ``perf_counter_ns`` at the end, if that was earlier."""
        ended_ns = ended_ns or perf_counter_ns()
        began_ns, self._began_ns = self._began_ns, None
        if began_ns is None:
            return
        if not failed:
            self._ended = _EndedStep(began_ns, ended_ns, self._profiling is not None)
            return
        self.note(
            "step_failed",
            f"Step {self._step} ended with an exception, so its times are incomplete. "
            "Leave it out when you compare steps.",
        )
        self._close_mark(wait=True)
        self._stop()

    def session_kwargs(self) -> dict[str, Any]:
        if self._profiling is not None and self._began_ns is not None:
            with self._guard():
                return self._profiling.session_kwargs()
        return {}

    def add(self, step: int, files: list[File]) -> None:
        self._was_used = True
        if self._profiling is None and step not in self._pending_steps:
            self._write_pending()
        self._pending_steps.add(step)
        self._pending.files += files

    def add_inner_graph(self, file: File) -> None:
        self._inner_graphs[file.call] = file
        self._inner_graphs_written, self._was_used = False, True

    def note(self, code: str, message: str) -> None:
        """Say something about the open window, if there is one."""
        if self._profiling is not None:
            self._pending.notes.append((code, message))

    def pause(self) -> None:
        """End the window here. A step that began but did not end is not counted."""
        self._end_period(closes_window=True, is_followed=False)
        self._end_window()
        self._gap_ns = 0

    def close(self) -> None:
        """Write all that is left. Steps may follow."""
        self.pause()
        with self._guard():
            self._times.flush()
            if not self._inner_graphs_written:
                self._write(Capture())
        with self._guard():
            self._chooser.close()
        listener, self._listener = self._listener, None
        if listener:
            listener.stop()
        if self._schedule and self._steps_seen and not self._any_scheduled:
            self._warn(
                "unscheduled",
                f"nothing was profiled: the schedule begins at step {self._schedule.first}, and "
                f"none of the steps that ran, up to {self._position + self._count - 1}, is in it",
            )
        self._steps_seen = 0

    def close_or_warn(self) -> None:
        """Close, and warn if there was never anything to record."""
        self.close()
        if not self._was_used:
            self._warn(
                "unused",
                f"nothing was recorded in {self._directory.path}, because no step ran while the "
                "writer was open. In a loop of your own, put each in `with writer.step(number)`",
            )

    def discard(self) -> None:
        """Close, and remove all that this recorder wrote."""
        self._steps_seen = 0
        self.close()
        with self._guard():
            self._directory.remove_written()

    def _end_period(self, *, closes_window: bool, is_followed: bool) -> None:
        """Close the mark of the step that ended last, and record its time."""
        step, self._ended = self._ended, None
        if step is None:
            return
        since_end_ns = perf_counter_ns() - step.ended_ns
        waited_ns = self._close_mark(wait=closes_window)
        own_ns = step.ended_ns - step.began_ns + waited_ns
        if is_followed:
            self._gap_ns = since_end_ns
        elif self._profiling is not None:
            self._correct_last_step(own_ns, since_end_ns)
        # What follows a loop is no part of its last step, which takes the gap before it instead.
        milliseconds = (own_ns + self._gap_ns) / 1e6 / self._count
        is_due = self._times.add(self._step, milliseconds, step.profiled)
        # Inside a window, writing would show in the profile as idle time.
        if is_due and self._profiling is None:
            with self._guard():
                self._times.flush()

    def _close_mark(self, *, wait: bool) -> int:
        """Return the nanoseconds spent waiting for the devices."""
        if self._profiling is None:
            return 0
        began_ns = perf_counter_ns()
        if wait:
            with self._guard():
                self._profiling.wait()
        waited_ns = perf_counter_ns() - began_ns
        with self._guard():
            self._profiling.end_step()
        return waited_ns

    def _correct_last_step(self, own_ns: int, since_end_ns: int) -> None:
        least_ns = max(_LEAST_GAP_NS, _LEAST_GAP_SHARE * own_ns)
        self._pending.last_step_correction_ns = -since_end_ns
        if self._gap_ns > least_ns:
            self._pending.last_step_correction_ns += self._gap_ns
            self.note(
                "last_gap_estimated",
                "No step followed the last profiled one, so its time includes the gap before it "
                "as an estimate, and the ledger lacks one wait for a batch. Let the loop run one "
                "step longer than the schedule.",
            )

    def _end_window(self) -> None:
        if self._began_ns is not None and self._profiling is not None:
            # An unfinished step has no mark, but those before it may have work in the queue.
            with self._guard():
                self._profiling.wait()
        self._began_ns = None
        self._stop()
        if self._pending_steps:
            self._write_pending()

    def _begin_profiled_step(self, name: str) -> None:
        self._any_scheduled = True
        if self._profiling is None:
            self._write_pending()
            with self._guard():
                self._start()
        if self._profiling is not None:
            self._pending_steps.add(self._step)
            with self._guard():
                self._profiling.begin_step(name, self._step, self._count)
                return
            self._stop()

    def _start(self) -> None:
        self._backend = self._chooser.choose()
        if self._backend is None:
            framework = self._framework or "any framework that is imported"
            self._warn("framework", f"cannot profile the operators of {framework}")
            return
        self._backend.start()
        self._profiling = self._backend

    def _stop(self) -> None:
        backend, self._profiling = self._profiling, None
        if backend is not None:
            with self._guard():
                self._pending.extend(backend.stop())

    def _write_pending(self) -> None:
        capture, self._pending = self._pending, Capture()
        steps, self._pending_steps = self._pending_steps, set()
        if capture.files:
            with self._guard():
                self._write(capture)
        elif steps and not self._warned:
            self._warn(
                "empty",
                f"step {min(steps)} recorded nothing: with a session, pass "
                "`**step.session_kwargs()` to `Session.run`",
            )

    def _write(self, capture: Capture) -> None:
        capture.files += self._inner_graphs.values()
        self._inner_graphs_written = True
        with self._guard():
            capture.place = self._backend.place() if self._backend else None
        self._directory.write_capture(capture, self._backend.framework if self._backend else "")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except ProfilerBusyError:
            self._warn("busy", "steps were not profiled, because another profiler is active")
        except OSError as error:
            self._warn("storage", f"cannot save to {self._directory.path}: {error}")
        except Exception as error:
            self._warn("failure", f"profiling failed: {type(error).__name__}: {error}")

    def _not_listening(self, error: Exception) -> None:
        self._warn("trigger", f"cannot answer a trigger in {self._directory.path}: {error}")

    def _warn(self, cause: str, message: str) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            _log.warning("opclock: %s. The program is not affected.", message)
