"""A Chrome trace's events as columns, before a producer's reader interprets them."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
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
    """A process and a thread. Ids are text: a file may write one as a number and as a string."""

    pid: str
    tid: str


class EventType(NamedTuple):
    """The fields that repeated events share. A trace has far fewer types than events."""

    phase: str
    """A joined pair of events keeps the phase of the one that begins it."""
    category: str
    name: str
    track: Track
    attributes: Any
    """The values that the dialect reads from ``args``, such as input shapes."""


@dataclass
class EventTable:
    types: list[EventType]
    type_index: Ints
    """For each event, in the file's order, its index in ``types``."""
    start: Ints
    duration: Ints
    numbers: dict[str, Ints] = field(default_factory=dict)
    """The arguments that differ from event to event. NONE where absent."""
    processes: dict[str, str] = field(default_factory=dict)
    process_labels: dict[str, str] = field(default_factory=dict)
    threads: dict[Track, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.type_index)

    def where(self, test: Callable[[EventType], object]) -> Mask:
        """Mark the events whose type passes a test."""
        return np.array([bool(test(event_type)) for event_type in self.types], np.bool_)[
            self.type_index
        ]

    def column(self, value: Callable[[EventType], int]) -> Ints:
        return np.array([value(event_type) for event_type in self.types], np.int32)[self.type_index]

    def number(self, name: str) -> Ints:
        return self.numbers.get(name, np.broadcast_to(np.int64(NONE), len(self)))

    def keep(self, wanted: Mask) -> None:
        """Keep only the wanted events, and drop the types that no event has."""
        if not wanted.all():
            self.type_index = self.type_index[wanted]
            self.start = self.start[wanted]
            self.duration = self.duration[wanted]
            for name in self.numbers:
                self.numbers[name] = self.numbers[name][wanted]
        used = np.zeros(len(self.types), np.bool_)
        used[self.type_index] = True
        if not used.all():
            self.types = list(compress(self.types, used))
            self.type_index = (np.cumsum(used, dtype=np.int32) - 1)[self.type_index]

    def selection(self, wanted: Mask) -> "EventTable":
        """A new table with only the wanted events."""
        selected = replace(self, types=list(self.types), numbers=dict(self.numbers))
        selected.keep(wanted)
        return selected

    def thread_names(self, tracks: Iterable[Track]) -> dict[Track, str]:
        """A different name for each track, so that no two threads share a lane."""
        names = {
            track: self.threads.get(track) or f"Thread {track.tid}".strip() for track in tracks
        }
        if len({track.pid for track in names}) > 1:
            names = {
                track: f"{self.processes.get(track.pid, track.pid)}: {names[track]}"
                for track in names
            }
        uses = Counter(names.values())
        return {
            track: f"{name} ({track.pid}/{track.tid})" if uses[name] > 1 else name
            for track, name in names.items()
        }

    def columns(
        self,
        recording: Recording,
        label: Callable[[EventType], Label],
        lane: Callable[[EventType], Lane],
    ) -> dict[str, Ints]:
        """Event columns, from the label and the lane of each event type."""
        return label_columns(recording, map(label, self.types), self.type_index) | {
            "lane": self.column(lambda event_type: recording.lanes[lane(event_type)])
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
