"""Loads runs for a server: in the background, once for all who ask, within a memory budget."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, is_dataclass, replace

import numpy as np

from opclock.columns.records import Records
from opclock.model.errors import InputError
from opclock.model.trace import Trace
from opclock.store.catalog import RunEntry
from opclock.store.progress import Progress, Report, reporting_to

_log = logging.getLogger(__name__)

_BYTES_PER_OBJECT = 400
"""A rough size for an operator, a node, an edge or a row."""
_FEW = 64
_MEASURE_EVERY_S = 1.0
"""A run grows as it is asked about, so sizes are taken again."""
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
    progress: Report | None = None
    """How far that load has come."""


@dataclass
class _Slot:
    state: RunState = RunState()
    tried: RunEntry | None = None
    started: float | None = None
    rests_until: float = 0
    progress: Progress = field(default_factory=Progress)
    needed_with: Collection[str] = ()
    """The runs of the latest request for it, which must not evict one another."""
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
        self._measured = time.monotonic()

    def get(self, entry: RunEntry, wait_s: float, needed_with: Collection[str] = ()) -> RunState:
        """Start a load if the run is new or has changed. Wait only if there is nothing to serve."""
        with self._lock:
            slot = self._slots.pop(entry.name, _Slot())
            self._slots[entry.name] = slot
            now = time.monotonic()
            if slot.started is None or needed_with:
                slot.needed_with = needed_with
            if now >= self._measured + _MEASURE_EVERY_S:
                self._evict(keep=slot)
            if slot.tried != entry and slot.started is None and now >= slot.rests_until:
                slot.tried, slot.started, slot.progress = entry, now, Progress()
                # A daemon, so that Ctrl-C need not wait for a long load.
                threading.Thread(target=self._fill, args=(slot, entry), daemon=True).start()
        slot.settled.wait(wait_s)
        with self._lock:
            if slot.started is None:
                return slot.state
            loading_s = time.monotonic() - slot.started
            return replace(slot.state, loading_s=loading_s, progress=slot.progress.report())

    def _fill(self, slot: _Slot, entry: RunEntry) -> None:
        with self._workers, reporting_to(slot.progress):
            began = time.monotonic()
            try:
                state = RunState(self._load([file.path for file in entry.files]), entry)
            except Exception as error:
                state = RunState(slot.state.trace, slot.state.loaded, _explain(entry, error))
            ended = time.monotonic()
        with self._lock:
            slot.state, slot.started = state, None
            slot.rests_until = ended + _REST_FACTOR * (ended - began)
            self._evict(keep=slot)
        slot.settled.set()

    def _evict(self, keep: _Slot) -> None:
        self._measured = time.monotonic()
        sizes = {name: _size_of(slot.state.trace) for name, slot in self._slots.items()}
        for name, slot in list(self._slots.items()):
            if sum(sizes.values()) <= self._budget_bytes and len(sizes) <= self._most_runs:
                return
            if slot is not keep and slot.started is None and name not in keep.needed_with:
                del self._slots[name], sizes[name]


def _explain(entry: RunEntry, error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{entry.name}: there is not enough memory to load this run"
    _log.error("opclock failed to load the run %r", entry.name, exc_info=error)
    return f"{entry.name}: opclock failed with {error!r}. The server's log has the details."


def _size_of(trace: Trace | None) -> int:
    """With all that has been computed from it."""
    if trace is None:
        return 0
    held = [trace.events, trace.strings, trace.operators, trace.graph.nodes, trace.graph.edges]
    return _bytes_in((*held, *trace.results), set())


def _bytes_in(value: object, seen: set[int]) -> int:
    if isinstance(value, tuple):
        return sum(_bytes_in(part, seen) for part in value)
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return 0 if value.strides == (0,) else value.nbytes
    if isinstance(value, list | Records) or (isinstance(value, dict) and len(value) > _FEW):
        return len(value) * _BYTES_PER_OBJECT
    parts = vars(value) if is_dataclass(value) else value
    return _bytes_in(tuple(parts.values()), seen) if isinstance(parts, dict) else 0
