"""Loads runs for a server: in the background, once for all who ask, within a memory budget."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from opclock.model.errors import InputError
from opclock.model.events import COLUMNS, is_constant
from opclock.model.trace import Trace
from opclock.store.catalog import RunEntry

_log = logging.getLogger(__name__)

_BYTES_PER_OBJECT = 400
"""A rough size for an operator, a node or an edge."""
_REST_FACTOR = 3
"""A run that keeps changing rests this many times its loading time between loads."""


@dataclass(frozen=True)
class RunState:
    trace: Trace | None = None
    """The last that loaded. It is served while a newer one loads, and if that fails."""
    loaded: RunEntry | None = None
    """The files that ``trace`` was read from."""
    error: str | None = None
    """Why the last load failed."""
    loading_s: float | None = None
    """For how long a load has been under way."""


@dataclass
class _Slot:
    state: RunState = RunState()
    tried: RunEntry | None = None
    started: float | None = None
    rests_until: float = 0
    size: int = 0
    settled: threading.Event = field(default_factory=threading.Event)
    """Set when the first load has ended."""


class BackgroundLoader:
    def __init__(
        self,
        load: Callable[[list[str]], Trace],
        budget_bytes: int = 2 * 2**30,
        most_runs: int = 16,
        workers: int = 2,
    ) -> None:
        self._load = load
        self._budget_bytes = budget_bytes
        self._most_runs = most_runs
        self._workers = threading.Semaphore(workers)
        self._lock = threading.Lock()
        self._slots: dict[str, _Slot] = {}
        """By run name, the least recently used first."""

    def get(self, entry: RunEntry, wait_s: float) -> RunState:
        """Start a load if the run is new or has changed. Wait only if there is nothing to serve."""
        with self._lock:
            slot = self._slots.pop(entry.name, _Slot())
            self._slots[entry.name] = slot
            now = time.monotonic()
            if slot.tried != entry and slot.started is None and now >= slot.rests_until:
                slot.tried, slot.started = entry, now
                # A daemon, so that Ctrl-C need not wait for a long load.
                threading.Thread(target=self._fill, args=(slot, entry), daemon=True).start()
        slot.settled.wait(wait_s)
        with self._lock:
            loading_s = None if slot.started is None else time.monotonic() - slot.started
            return RunState(slot.state.trace, slot.state.loaded, slot.state.error, loading_s)

    def _fill(self, slot: _Slot, entry: RunEntry) -> None:
        with self._workers:
            began = time.monotonic()
            try:
                state = RunState(self._load([file.path for file in entry.files]), entry)
            except Exception as error:
                state = RunState(slot.state.trace, slot.state.loaded, _explain(entry, error))
            ended = time.monotonic()
        size = _size_of(state.trace) if state.trace else 0
        with self._lock:
            slot.state, slot.size, slot.started = state, size, None
            slot.rests_until = ended + _REST_FACTOR * (ended - began)
            self._evict(keep=slot)
        slot.settled.set()

    def _evict(self, keep: _Slot) -> None:
        for name, slot in list(self._slots.items()):
            size = sum(held.size for held in self._slots.values())
            if size <= self._budget_bytes and len(self._slots) <= self._most_runs:
                return
            if slot is not keep and slot.started is None:
                del self._slots[name]


def _explain(entry: RunEntry, error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{entry.name}: there is not enough memory to load this run"
    _log.error("opclock failed to load the run %r", entry.name, exc_info=error)
    return f"{entry.name}: opclock failed with {error!r}. The server's log has the details."


def _size_of(trace: Trace) -> int:
    columns = (getattr(trace.events, name) for name in COLUMNS)
    objects = len(trace.operators) + len(trace.graph.nodes) + len(trace.graph.edges)
    return (
        sum(column.nbytes for column in columns if not is_constant(column))
        + sum(map(len, trace.strings))
        + objects * _BYTES_PER_OBJECT
    )
