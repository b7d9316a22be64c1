"""Runs tasks on local cores or on a Dask cluster. Either way, a worker may die."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from functools import partial
from multiprocessing import get_context, parent_process
from typing import Any, Protocol, TypeVar

from opclock.model.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_TIMEOUT_S = 15
_ATTEMPTS = 2


class Workers(Protocol):
    def run(self, work: Callable[[T], R], tasks: Sequence[T]) -> Iterator[tuple[T, R | None]]:
        """Yield each task with its result as it ends; with None if it keeps killing its worker."""

    def close(self) -> None: ...


class LocalWorkers:
    """A pool for each process, since the death of one process fails every task of its pool."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[Future[Any], tuple[ProcessPoolExecutor, Any, int]] = {}

    def run(self, work: Callable[[T], R], tasks: Sequence[T]) -> Iterator[tuple[T, R | None]]:
        waiting = deque((task, 1) for task in tasks)
        while waiting or self._busy:
            while waiting and len(self._busy) < self._count:
                pool = self._idle.pop() if self._idle else _new_pool()
                try:
                    future = pool.submit(work, waiting[0][0])
                except BrokenExecutor:  # It died while idle.
                    continue
                self._busy[future] = pool, *waiting.popleft()
            for future in wait(self._busy, return_when=FIRST_COMPLETED).done:
                pool, task, attempt = self._busy.pop(future)
                if not isinstance(future.exception(), BrokenExecutor):
                    self._idle.append(pool)
                    yield task, future.result()
                elif attempt < _ATTEMPTS:
                    waiting.append((task, attempt + 1))
                else:
                    yield task, None

    def close(self) -> None:
        for pool in [*self._idle, *(pool for pool, _, _ in self._busy.values())]:
            pool.shutdown()


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), initializer=_end_with_parent)


def _end_with_parent() -> None:
    """Ctrl-C ends a worker without a traceback, and so does the death of its coordinator."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class DaskWorkers:
    """The scheduler gives a dead worker's tasks to the others."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(address, "--scheduler needs Dask: pip install distributed") from None
        self._address = address
        try:
            self._client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(address, f"no Dask scheduler answers there ({error})") from error
        if not self._client.nthreads():
            print(f"Waiting for a worker to join {address}.", file=sys.stderr)

    def run(self, work: Callable[[T], R], tasks: Sequence[T]) -> Iterator[tuple[T, R | None]]:
        from distributed import KilledWorker, as_completed

        # Wrapped, or Dask would look inside each task for things to compute.
        calls = [partial(work, task) for task in tasks]
        futures = self._client.map(_call, calls, pure=False)
        task_of = dict(zip(futures, tasks, strict=True))
        for future in as_completed(futures, loop=self._client.loop):
            try:
                result = future.result()
            except KilledWorker:
                result = None
            except Exception as error:
                cause = f"the cluster failed with {error!r}. Run the command again to resume."
                raise InputError(self._address, cause) from error
            yield task_of[future], result

    def close(self) -> None:
        self._client.close()


def _call(function: Callable[[], R]) -> R:
    return function()
