"""Recording on demand: a job and ``opclock trigger`` agree on steps through the log directory.

The command writes a request. Each process answers with its step and its pace. The command then
orders a first step that all of them will still reach, so that the ranks record the same steps.
"""

import math
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import TypeVar

import msgspec

from opclock.capture.files import LogDirectory
from opclock.io import storage
from opclock.model.errors import InputError

_FOLDER = ".opclock-trigger"
_LOCAL_POLL_S, _REMOTE_POLL_S = 0.5, 5.0
_POLLS_FOR_ANSWERS = 2
_POLLS_OF_LEAD = 5
"""From an answer until its process has read the order, with time to spare."""
_POLLS_FOR_FIRST_ANSWER = 40

_Message = TypeVar("_Message")


class _Answer(msgspec.Struct):
    steps_begun: int
    steps_per_s: float


class _Order(msgspec.Struct):
    steps: int
    first_steps: dict[str, int]
    """By process."""


class _Mailbox:
    """Files named ``REQUEST.request``, ``REQUEST.order`` and ``REQUEST.PROCESS.answer|done``."""

    def __init__(self, logdir: str) -> None:
        self._directory = LogDirectory(storage.join(logdir, _FOLDER))
        self.poll_s = _REMOTE_POLL_S if self._directory.is_remote else _LOCAL_POLL_S

    def names(self) -> list[str]:
        try:
            return storage.file_names(self._directory.path)
        except FileNotFoundError:
            return []

    def senders(self, request: str, kind: str) -> set[str]:
        parts = (name.split(".") for name in self.names())
        return {part[1] for part in parts if (part[0], part[2:]) == (request, [kind])}

    def read(self, name: str, kind: type[_Message]) -> _Message:
        with storage.open_file(storage.join(self._directory.path, name)) as file:
            return msgspec.json.decode(file.read(), type=kind)

    def write(self, name: str, message: object = None) -> None:
        self._directory.write(name, msgspec.json.encode(message))

    def remove(self, request: str) -> None:
        # The request goes first, so that no process answers it any more.
        for name in sorted(self.names(), key=lambda name: not name.endswith(".request")):
            if name.startswith(f"{request}."):
                self._directory.remove(name)


class Listener:
    """The job's side. A thread looks for requests, so a step only counts."""

    def __init__(self, logdir: str, on_error: Callable[[Exception], None]) -> None:
        self._mailbox, self._on_error = _Mailbox(logdir), on_error
        self._name = uuid.uuid4().hex
        self._steps_begun = 0
        self._first = self._steps_left = 0
        self._is_busy = False
        """An order has been read, and its steps are not yet saved."""
        self._request: str | None = None
        self._is_ordered = False
        self._answered: set[str] = set()
        self._history: deque[tuple[float, int]] = deque(maxlen=4)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="opclock trigger", daemon=True)
        self._thread.start()

    def begin_steps(self, count: int) -> bool:
        """Count the steps that begin, and return whether they are to be profiled."""
        self._steps_begun += count
        if self._steps_left <= 0 or self._steps_begun <= self._first:
            return False
        self._steps_left -= count
        return True

    def window_saved(self) -> None:
        if self._is_busy and self._steps_left <= 0:
            self._is_busy = False

    def stop(self) -> None:
        self._stopped.set()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _listen(self) -> None:
        is_last = False
        self._history.append((time.monotonic(), self._steps_begun))
        while not is_last:
            is_last = self._stopped.wait(self._mailbox.poll_s)
            try:
                self._poll(is_last)
            except FileNotFoundError:
                # The command has withdrawn its request.
                continue
            except Exception as error:
                self._on_error(error)

    def _poll(self, is_last: bool) -> None:
        self._history.append((time.monotonic(), self._steps_begun))
        if is_last and self._request is None:
            return
        names = self._mailbox.names()
        requests = {name.removesuffix(".request") for name in names if name.endswith(".request")}
        if self._request not in requests:
            self._request = None
        elif is_last or (self._is_ordered and not self._is_busy):
            self._mailbox.write(f"{self._request}.{self._name}.done")
            self._request = None
        elif not self._is_ordered and f"{self._request}.order" in names:
            self._take(self._mailbox.read(f"{self._request}.order", _Order))
        # A request that a killed command left behind gets no order, and must not block later ones.
        waiting = requests - self._answered
        if waiting and not is_last and not (self._request and self._is_ordered):
            self._answered |= waiting
            self._request, self._is_ordered = max(waiting), False
            answer = _Answer(self._steps_begun, self._fastest_pace())
            self._mailbox.write(f"{self._request}.{self._name}.answer", answer)

    def _take(self, order: _Order) -> None:
        # A process that answered too late for the order begins at once.
        self._first = order.first_steps.get(self._name, 0)
        self._steps_left = order.steps
        self._is_busy = self._is_ordered = True

    def _fastest_pace(self) -> float:
        return max(
            (later_steps - steps) / max(later - earlier, 1e-3)
            for (earlier, steps), (later, later_steps) in pairwise(self._history)
        )


def request_steps(logdir: str, steps: int, timeout_s: float, say: Callable[[str], None]) -> None:
    """The command's side. Returns when every process that answered has saved its steps."""
    mailbox = _Mailbox(storage.absolute(logdir))
    request = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
    deadline = time.monotonic() + timeout_s

    def wait_until(condition: Callable[[], object], until: float) -> bool:
        while not (is_met := bool(condition())) and time.monotonic() < until:
            time.sleep(mailbox.poll_s / 5)
        return is_met

    try:
        mailbox.write(f"{request}.request")
        patience_s = min(timeout_s, _POLLS_FOR_FIRST_ANSWER * mailbox.poll_s)
        if not wait_until(
            lambda: mailbox.senders(request, "answer"), time.monotonic() + patience_s
        ):
            raise InputError(
                logdir,
                f"no job answered in {patience_s:g} s. It must be running its steps, with this "
                "folder and on_demand=True, or under 'opclock record --on-demand'.",
            )
        time.sleep(_POLLS_FOR_ANSWERS * mailbox.poll_s)
        answers = {
            name: mailbox.read(f"{request}.{name}.answer", _Answer)
            for name in mailbox.senders(request, "answer")
        }
        first_steps = _first_steps(answers, _POLLS_OF_LEAD * mailbox.poll_s)
        mailbox.write(f"{request}.order", _Order(steps, first_steps))
        say(f"{len(answers)} process{'es' * (len(answers) > 1)} answered. Waiting for the steps.")
        if not wait_until(
            lambda: mailbox.senders(request, "answer") <= mailbox.senders(request, "done"), deadline
        ):
            raise InputError(
                logdir,
                f"the steps were not saved within {timeout_s:g} s. If the job is still running, "
                "it saves them when it reaches them.",
            )
    except OSError as error:
        raise InputError(logdir, f"cannot leave a request there: {error}") from error
    finally:
        with suppress(OSError):
            mailbox.remove(request)


def _first_steps(answers: dict[str, _Answer], lead_s: float) -> dict[str, int]:
    """One step for all, except for a process that is far behind and so is not in step."""
    leads = {name: math.ceil(answer.steps_per_s * lead_s) + 1 for name, answer in answers.items()}
    earliest = {name: answer.steps_begun + leads[name] for name, answer in answers.items()}
    common, slack = max(earliest.values()), 2 * max(leads.values())
    return {name: common if common - own <= slack else own for name, own in earliest.items()}
