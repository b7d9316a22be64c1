"""Keeps the results of pure functions of a trace, in memory and in the cache."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from opclock.model.trace import Trace

P = ParamSpec("P")
R = TypeVar("R")

_RESULTS_KEPT = 8
"""How many results a memoized function keeps for one trace."""
_HUGE_EVENTS = 4_000_000


class ResultCache(Protocol):
    """Keeps results on disk, for later processes."""

    def get(self, question: str) -> Any:
        """None if it is not there."""

    def put(self, question: str, result: R, cost_s: float) -> R:
        """Returns the result to go on with, which may be one that takes less memory."""


@dataclass
class _Cell:
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_filled: bool = False
    value: Any = None


class Results:
    def __init__(self) -> None:
        self.cache: ResultCache | None = None
        self._is_storing = True
        self._cells: dict[Hashable, dict[Hashable, _Cell]] = {}

    def __iter__(self) -> Iterator[object]:
        for cells in list(self._cells.values()):
            yield from (cell.value for cell in list(cells.values()))

    def once(
        self, topic: Hashable, key: Hashable, compute: Callable[[], R], most: Callable[[], int]
    ) -> R:
        """Threads that ask together share one computation. A topic holds its ``most`` latest."""
        cells = self._cells.setdefault(topic, {})
        cell = cells.get(key) or cells.setdefault(key, _Cell())
        with cell.lock:
            if not cell.is_filled:
                try:
                    cell.value, cell.is_filled = compute(), True
                except BaseException:
                    cells.pop(key, None)
                    raise
                for oldest in list(cells)[: -most()]:
                    cells.pop(oldest, None)
        value: R = cell.value
        return value

    def cached(self, question: str, compute: Callable[[], R]) -> R:
        if self.cache is None:
            return compute()
        result: R | None = self.cache.get(question)
        if result is None:
            began = time.perf_counter()
            result = compute()
            if self._is_storing:
                result = self.cache.put(question, result, time.perf_counter() - began)
        return result

    @contextmanager
    def without_storing(self) -> Iterator[None]:
        """For many results that will hardly be asked for again. The cache is still read."""
        self._is_storing = False
        try:
            yield
        finally:
            self._is_storing = True


def memoized(function: Callable[Concatenate[Trace, P], R]) -> Callable[Concatenate[Trace, P], R]:
    """Keep a pure function's latest results with the trace, so that they are freed with it."""
    return _remembering(function, lambda trace: _RESULTS_KEPT)


def memoized_whole(
    function: Callable[Concatenate[Trace, P], R],
) -> Callable[Concatenate[Trace, P], R]:
    """Like ``memoized``, but keeps every result. For a function with few possible arguments."""
    return _remembering(function, lambda trace: sys.maxsize)


def memoized_per_rank(function: Callable[[Trace, int], R]) -> Callable[[Trace, int], R]:
    """For a function of a rank whose results are as large as the events, and quickly made again.

    Of a huge run, it keeps only the latest.
    """
    return _remembering(
        function, lambda trace: len(trace.ranks) if len(trace.events) < _HUGE_EVENTS else 1
    )


def stored(function: Callable[Concatenate[Trace, P], R]) -> Callable[Concatenate[Trace, P], R]:
    """Like ``memoized``, and also on disk if the trace is cached. For what is slow on large runs.

    The ``repr`` of each argument must state its whole value. The result must not name the run's
    files, since each command spells their paths in its own way.
    """
    return _remembering(_on_disk(function), lambda trace: _RESULTS_KEPT)


def stored_per_rank(
    function: Callable[Concatenate[Trace, P], R],
) -> Callable[Concatenate[Trace, P], R]:
    """Like ``stored``, for a function that is asked about every rank in turn."""
    return _remembering(_on_disk(function), lambda trace: _RESULTS_KEPT * len(trace.ranks))


def _remembering(
    function: Callable[Concatenate[Trace, P], R], most: Callable[[Trace], int]
) -> Callable[Concatenate[Trace, P], R]:
    @wraps(function)
    def remembering(trace: Trace, /, *args: P.args, **kwargs: P.kwargs) -> R:
        key = (args, tuple(sorted(kwargs.items())))
        compute = partial(function, trace, *args, **kwargs)
        return trace.results.once(function, key, compute, partial(most, trace))

    return remembering


def _on_disk(function: Callable[Concatenate[Trace, P], R]) -> Callable[Concatenate[Trace, P], R]:
    @wraps(function)
    def through_cache(trace: Trace, /, *args: P.args, **kwargs: P.kwargs) -> R:
        question = ascii((function.__module__, function.__qualname__, args, sorted(kwargs.items())))
        return trace.results.cached(question, partial(function, trace, *args, **kwargs))

    return through_cache
