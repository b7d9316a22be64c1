"""A Chrome trace as columns: what the dialects share, before any of them gives it a meaning."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.common.labels import Label, label_columns

COMPLETE, BEGIN, END, ASYNC_BEGIN, ASYNC_END = "X", "B", "E", "b", "e"
UNNAMED = "(unnamed)"
_EPOCH_LIKE_NS = 10**18


class Track(NamedTuple):
    """Ids are text, as one file may write the same id both as a number and as a string."""

    pid: str
    tid: str


class Sort(NamedTuple):
    """What a set of alike events have in common. A trace has far fewer sorts than events."""

    phase: str
    """A pair of events has the phase of its first."""
    category: str
    name: str
    track: Track
    traits: Any
    """Whatever the dialect took from their ``args``."""


@dataclass
class Table:
    sorts: list[Sort]
    sort: Ints
    """For each event, in the file's order, its index in ``sorts``."""
    start: Ints
    duration: Ints
    numbers: dict[str, Ints] = field(default_factory=dict)
    """The arguments that differ from event to event. NONE where absent."""
    processes: dict[str, str] = field(default_factory=dict)
    process_labels: dict[str, str] = field(default_factory=dict)
    threads: dict[Track, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sort)

    def where(self, test: Callable[[Sort], object]) -> Mask:
        """Mark the events whose sort passes a test."""
        return np.array([bool(test(it)) for it in self.sorts], np.bool_)[self.sort]

    def column(self, value: Callable[[Sort], int]) -> Ints:
        return np.array([value(it) for it in self.sorts], np.int32)[self.sort]

    def number(self, name: str) -> Ints:
        return self.numbers.get(name, np.broadcast_to(np.int64(NONE), len(self)))

    def keep(self, wanted: Mask) -> None:
        """Drop the other events, and the sorts that no event has."""
        if not wanted.all():
            self.sort = self.sort[wanted]
            self.start = self.start[wanted]
            self.duration = self.duration[wanted]
            for name in self.numbers:
                self.numbers[name] = self.numbers[name][wanted]
        used = np.zeros(len(self.sorts), np.bool_)
        used[self.sort] = True
        if not used.all():
            self.sorts = [it for it, is_used in zip(self.sorts, used, strict=True) if is_used]
            self.sort = (np.cumsum(used, dtype=np.int32) - 1)[self.sort]

    def selection(self, wanted: Mask) -> "Table":
        """A table of these events alone. This one stays as it is."""
        selected = replace(self, sorts=list(self.sorts), numbers=dict(self.numbers))
        selected.keep(wanted)
        return selected

    def thread_names(self, tracks: Iterable[Track]) -> dict[Track, str]:
        """A different name for each track, so that no two threads share a lane."""
        names = {it: self.threads.get(it) or f"Thread {it.tid}".strip() for it in tracks}
        if len({it.pid for it in names}) > 1:
            names = {it: f"{self.processes.get(it.pid, it.pid)}: {names[it]}" for it in names}
        uses = Counter(names.values())
        return {
            it: f"{name} ({it.pid}/{it.tid})" if uses[name] > 1 else name
            for it, name in names.items()
        }

    def columns(
        self, recording: Recording, label: Callable[[Sort], Label], lane: Callable[[Sort], Lane]
    ) -> dict[str, Ints]:
        """Event columns, from the label and the lane of each sort."""
        return label_columns(recording, map(label, self.sorts), self.sort) | {
            "lane": self.column(lambda it: recording.lanes[lane(it)])
        }

    def add_to(self, recording: Recording, columns: dict[str, Ints]) -> None:
        if not len(self):
            return
        recording.extend(self.start, duration=self.duration, **columns)
        last = int(self.start.max())
        if last > _EPOCH_LIKE_NS:
            recording.origin_ns = 0
        # A trace and its gzipped or pretty-printed copy count once.
        recording.fingerprint = f"{recording.format} {len(self)} {last} {self.duration.sum()}"
