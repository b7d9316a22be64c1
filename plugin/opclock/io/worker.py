"""A worker process that applies one function to a stream of tasks.

It is a new interpreter on two pipes. ``multiprocessing`` would either fork, which is unsafe beside
TensorBoard's threads, or run the user's script again, which is unsafe without a main guard.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, Generic, TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_READY = b"opclock worker ready\n"
_PIPE_SIZE = 1 << 20
_RECURSION_LIMIT = 400


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class Worker(Generic[T, R]):
    """Tasks are done in order. A task's result is None if the process has ended.

    ``make_function`` is pickled, and called in the process. The function may keep state.
    """

    def __init__(self, make_function: Callable[[], Callable[[T], R]]) -> None:
        # A thread for each direction, so that neither process waits for the other's pipe.
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._has_ended = False
        self._submitted = self._finished = 0
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_SIZE,
            # numpy would start a thread for each core.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)
        try:
            self._sender.submit(self._send, make_function)
            self.started = self._receiver.submit(self._wait_for_start)
        except BaseException:
            self.close()
            raise

    @property
    def is_running(self) -> bool:
        return self.started.done() and not self._has_ended

    @property
    def backlog(self) -> int:
        return self._submitted - self._finished

    def submit(self, task: T) -> Future[R | None]:
        self._submitted += 1
        self._sender.submit(self._send, task)
        return self._receiver.submit(self._receive)

    def reset(self) -> None:
        """Give the tasks that follow a new function, without the state of the old one."""
        self._sender.submit(self._send, None)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for threads in (self._sender, self._receiver):
            threads.shutdown(cancel_futures=True)
        self._output.close()
        with suppress(OSError):
            self._input.close()

    def _send(self, message: object) -> None:
        try:
            pickle.dump(message, self._input, pickle.HIGHEST_PROTOCOL)
            self._input.flush()
        except Exception:
            # The receiver then sees the end of its pipe, and does not wait for an answer.
            self._process.kill()

    def _wait_for_start(self) -> None:
        # Python's start-up hooks may print lines of their own.
        self._has_ended = not any(line.endswith(_READY) for line in self._output)

    def _receive(self) -> R | None:
        try:
            return cast(R, pickle.load(self._output))
        except (EOFError, OSError, pickle.UnpicklingError):
            self._has_ended = True
            return None
        finally:
            self._finished += 1


def serve() -> None:
    """The worker's side. It ends when its input does, and so never outlives its parent."""
    tasks, results = sys.stdin.buffer, sys.stdout.buffer
    make_function: Callable[[], Callable[[Any], Any]] = pickle.load(tasks)
    function = make_function()
    # Deeply nested input fails here, and is left to the parent, whose stack has another depth.
    sys.setrecursionlimit(_RECURSION_LIMIT)
    results.write(_READY)
    results.flush()
    while tasks.peek(1):  # type: ignore[union-attr]
        if (task := pickle.load(tasks)) is None:
            function = make_function()
        else:
            pickle.dump(function(task), results, pickle.HIGHEST_PROTOCOL)
            results.flush()
