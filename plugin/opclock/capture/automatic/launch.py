"""Runs one command under recording."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from opclock.capture.files import LogDirectory, manifests_in
from opclock.capture.schedule import Schedule
from opclock.model.errors import InputError

_STARTUP = Path(__file__).with_name("startup")
_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")
_GRACE_S = 3


class _Report(msgspec.Struct):
    """What one of the command's Python processes found."""

    frameworks: list[str] = []
    problem: str = ""
    step: str = ""
    steps: int = 0


class Outcome(msgspec.Struct):
    exit_code: int
    """Negative if a signal ended the command, as in ``subprocess``."""
    captures: list[str]
    """The manifests of the captures that it wrote."""
    step: str
    """What was taken for a step. Completes "A step is"."""
    why_empty: str
    """Set if there are no captures."""


def record_command(
    command: Sequence[str],
    logdir: str,
    *,
    output: IO[Any] | int | None = None,
    timeout_s: float | None = None,
    **options: Any,
) -> Outcome:
    """Run ``command`` to its end, and record it into ``logdir``. Call this on the main thread.

    Args:
        output: Takes the command's standard output and error, which otherwise pass through.
        timeout_s: After this long, the command is ended and ``TimeoutError`` is raised.
        options: Those of ``Writer``, such as ``steps=(10, 15)``.
    """
    options = {name: value for name, value in options.items() if value is not None}
    schedule = Schedule.of_options(
        options.get("steps"), options.get("every"), bool(options.get("on_demand"))
    )
    directory = LogDirectory(logdir)
    try:
        directory.check()
    except OSError as error:
        raise InputError(logdir, f"cannot save there: {error.strerror or error}") from error
    earlier = manifests_in(directory.path)
    with tempfile.TemporaryDirectory(prefix="opclock-", ignore_cleanup_errors=True) as workspace:
        settings = {"logdir": directory.path, "workspace": workspace, "options": options}
        paths = filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])
        added = {"OPCLOCK_RECORD": json.dumps(settings), "PYTHONPATH": os.pathsep.join(paths)}
        exit_code = _run(command, os.environ | added, output, timeout_s)
        reports = list(_reports(workspace))
    captures = sorted(manifests_in(directory.path) - earlier)
    busiest = max(reports, key=lambda report: report.steps, default=_Report())
    why_empty = "" if captures else _why_empty(reports, busiest, schedule, exit_code)
    return Outcome(exit_code, captures, busiest.step, why_empty)


def _run(
    command: Sequence[str], environment: Mapping[str, str], output: Any, timeout_s: float | None
) -> int:
    try:
        # A scheduler or a shell may have opened further descriptors for the program.
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, close_fds=False
        )
    except OSError as error:
        raise InputError(command[0], f"cannot run it: {error.strerror}") from error
    with _passing_signals(process):
        try:
            return process.wait(timeout_s)
        except subprocess.TimeoutExpired as error:
            _end_with_children(process.pid)
            process.wait()
            raise TimeoutError from error


def _end_with_children(pid: int) -> None:
    """A shell does not pass a signal on to the program that it started."""
    import psutil

    parent = psutil.Process(pid)
    alive = [parent, *parent.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in alive:
            with suppress(psutil.NoSuchProcess):
                end(process)
        _, alive = psutil.wait_procs(alive, _GRACE_S)


@contextmanager
def _passing_signals(process: subprocess.Popen[bytes]) -> Iterator[None]:
    def pass_on(number: int, frame: object) -> None:
        # A terminal signals the program too, and a second Ctrl-C would cut its clean-up short.
        if signal.Signals(number).name not in _FROM_KEYBOARD or not _is_in_foreground():
            process.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    handlers = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    if os.name == "nt":
        return True
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _reports(workspace: str) -> Iterator[_Report]:
    for path in Path(workspace).glob("*.json"):
        # A process can be killed while it writes.
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(path.read_bytes(), type=_Report)


def _why_empty(
    reports: list[_Report],
    busiest: _Report,
    schedule: Schedule | None,
    exit_code: int,
) -> str:
    frameworks = sorted({name for report in reports for name in report.frameworks})
    if busiest.step and schedule is None:
        return "It records on demand, and no 'opclock trigger' got any steps while it ran."
    if busiest.step and exit_code:
        return "The program failed before the profiled steps were saved."
    if busiest.step and schedule and busiest.steps <= schedule.first + 1:
        return (
            f"Profiling begins at step {schedule.first}, counted from 0, but the program ended "
            f"before it had finished that one. A step is {busiest.step}. Choose earlier ones with "
            "--steps, such as --steps 1-2."
        )
    if busiest.step:
        return f"Its steps could not be profiled: see the warnings above. A step is {busiest.step}."
    if problem := next((report.problem for report in reports if report.problem), ""):
        return problem
    if not reports:
        return (
            "The command started no Python that reads PYTHONPATH. The flags -E, -I and -S turn "
            "that off, and a container or another machine needs 'opclock record' inside it."
        )
    if exit_code:
        return "The program failed before its first step."
    if not frameworks:
        return "The program imported none of PyTorch, Keras, TensorFlow, JAX and ONNX Runtime."
    return (
        f"The program imported {', '.join(frameworks)}, but ran no Keras batch, optimizer step, "
        "module, jit function or session. Mark its steps with opclock.Writer."
    )
