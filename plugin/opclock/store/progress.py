"""The progress of a load. The loading thread only records it; whoever shows it polls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Literal

from msgspec import Struct

Stage = Literal["waiting", "reading", "linking", "caching"]


class Report(Struct, frozen=True):
    stage: Stage
    files: int
    files_read: int
    share_read: float
    """The share of the files' bytes that has been read."""


class Progress:
    def __init__(self) -> None:
        self.stage: Stage = "waiting"
        self._sizes: list[int] = []
        self._files_read = 0
        self._open: tuple[Callable[[], int], int] | None = None
        self._share = 0.0

    def begin(self, sizes: list[int]) -> None:
        self._sizes, self._files_read, self._share = [max(size, 1) for size in sizes], 0, 0.0
        self.stage = "reading"

    def follow(self, position: Callable[[], int], size: int) -> None:
        self._open = position, max(size, 1)

    def finish_file(self) -> None:
        self._open = None
        self._files_read += 1

    def report(self) -> Report:
        sizes, count = self._sizes, self._files_read
        done: float = sum(sizes[:count])
        if (reading := self._open) and count < len(sizes):
            position, size = reading
            with suppress(OSError, ValueError):  # It has been closed.
                done += sizes[count] * min(position() / size, 1)
        # A reader may go through its file twice.
        self._share = max(self._share, done / max(sum(sizes), 1))
        return Report(self.stage, len(sizes), count, self._share)


_CURRENT: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_to(progress: Progress) -> Iterator[None]:
    """Report the loads that this thread makes to ``progress``."""
    token = _CURRENT.set(progress)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def current_progress() -> Progress:
    return _CURRENT.get() or Progress()
