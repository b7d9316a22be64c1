"""What the timer runs."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

Calls = Callable[[], object]
"""Makes all the calls of one repeat, and returns the last result."""


class NothingToTimeError(Exception):
    """An optional task turned out to have no work, as a backward pass with no gradient."""


@dataclass(frozen=True)
class Task:
    prepare: Callable[[int], AbstractContextManager[Calls]]
    """Takes the number of calls. Entering and leaving the context are not timed."""
    most_calls: int = 10**9
    """How far ``min_repeat_ms`` may raise the number."""

    @classmethod
    def calling(cls, function: Callable[[], object]) -> "Task":
        return cls(lambda number: nullcontext(repeated(function, number)))


def restoring(task: Task, reset: Callable[[], None]) -> Task:
    """The task, with ``reset`` called after each repeat."""

    @contextmanager
    def prepare(number: int) -> Iterator[Calls]:
        with task.prepare(number) as calls:
            yield calls
        reset()

    return Task(prepare, task.most_calls)


def repeated(function: Callable[[], object], number: int) -> Calls:
    return function if number == 1 else partial(_loop, function, number)


def _loop(function: Callable[[], object], number: int) -> object:
    for _ in itertools.repeat(None, number - 1):
        function()
    return function()
