"""Decodes the pieces of a large JSON list ahead of time, in worker processes.

The document is still walked by one process, which finds and repairs all damage. It only takes a
worker's result for a piece whose text is the very text that it was about to decode. So the outcome
does not depend on the number of workers, on their speed, or on whether they survive.
"""

import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from multiprocessing import parent_process
from typing import Any, Generic, NamedTuple, TypeVar

from opclock.decode.json_pieces import SEPARATORS, next_piece
from opclock.decode.json_text import TextWindow
from opclock.io.environment import size_setting
from opclock.io.source import Source
from opclock.io.worker import Worker, usable_cores

R = TypeVar("R")

BYTES_PER_PROCESS = 24_000_000
"""Less than this is decoded in the time that a worker takes to start."""
_MOST_PROCESSES = 8
"""The one process that reads the file cannot feed more."""
_PIECES_BEFORE_START = 4
_BACKLOG = 3
_PIECES_AHEAD_PER_PROCESS = 6


class _Piece(NamedTuple):
    text: str
    result: Future[Any] | None
    """None if every worker was busy, which leaves the piece to this process."""


def process_count(source: Source) -> int:
    """How many processes decode this file, counting the one that reads it."""
    most = size_setting("OPCLOCK_MAX_PROCESSES")
    if most is None:
        # A pool's worker, as in `opclock ingest`, shares the cores with the others already.
        most = 1 if parent_process() else min(usable_cores(), _MOST_PROCESSES)
    # The executable of a frozen application is not Python.
    if getattr(sys, "frozen", False) or not sys.executable:
        return 1
    return max(1, min(most, source.estimated_size() // BYTES_PER_PROCESS))


class ParallelDecoder(ExitStack, Generic[R]):
    """A context manager, whose workers end with its block.

    ``make_decoder`` is called in each worker, and gives the function that decodes a piece there.
    That may keep state: its results are taken in order and without gaps, until it is made anew.
    """

    def __init__(
        self, source: Source, make_decoder: Callable[[], Callable[[str], R | None]]
    ) -> None:
        super().__init__()
        self._source = source
        self._make_decoder = make_decoder
        self._workers: list[Worker[str, R | None]] = []
        self._ahead: deque[_Piece] = deque()
        self._scout: TextWindow | None = None
        self._pieces_seen = 0

    def result_for(self, piece: str, window: TextWindow) -> R | None:
        """A worker's result for the piece at the window's position, if there is one."""
        self._pieces_seen += 1
        try:
            if self._pieces_seen == _PIECES_BEFORE_START:
                self._start_workers()
            if not self._workers:
                return None
            self._hand_out(piece, window)
        except RuntimeError:
            # Python is shutting down, and lets no thread take work.
            self._workers = []
            return None
        result = self._ahead.popleft().result
        return result.result() if result else None

    def _start_workers(self) -> None:
        with suppress(OSError):
            for _ in range(process_count(self._source) - 1):
                worker = Worker(self._make_decoder)
                self.callback(worker.close)
                self._workers.append(worker)

    def _hand_out(self, piece: str, window: TextWindow) -> None:
        """Cut the pieces that follow, on the guess that none of them is damaged."""
        if self._scout is None or not self._ahead or self._ahead[0].text != piece:
            self._ahead = deque([_Piece(piece, None)])
            self._scout = window.fork()
            _pass(self._scout, piece)
            for worker in self._workers:
                worker.reset()
        wanted = _PIECES_AHEAD_PER_PROCESS * (len(self._workers) + 1)
        while len(self._ahead) < wanted and (text := next_piece(self._scout)):
            _pass(self._scout, text)
            self._ahead.append(_Piece(text, self._submit(text)))

    def _submit(self, text: str) -> Future[Any] | None:
        running = (worker for worker in self._workers if worker.is_running)
        worker = min(running, key=lambda worker: worker.backlog, default=None)
        return worker.submit(text) if worker and worker.backlog < _BACKLOG else None


def _pass(window: TextWindow, piece: str) -> None:
    window.at += len(piece)
    window.skip(SEPARATORS)
