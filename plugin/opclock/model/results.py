"""What has been computed from one trace."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

R = TypeVar("R")


class Shelf(Protocol):
    """Keeps results beyond the process."""

    def get(self, question: str) -> Any:
        """None if it is not there."""

    def put(self, question: str, result: object, cost_s: float) -> None: ...


@dataclass
class _Cell:
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_filled: bool = False
    value: Any = None


class Results:
    def __init__(self) -> None:
        self.shelf: Shelf | None = None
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

    def shelved(self, question: str, compute: Callable[[], R]) -> R:
        if self.shelf is None:
            return compute()
        result: R | None = self.shelf.get(question)
        if result is None:
            began = time.perf_counter()
            result = compute()
            self.shelf.put(question, result, time.perf_counter() - began)
        return result
