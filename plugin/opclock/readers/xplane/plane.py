"""One plane of a profile as columns: the host's threads, or a device's streams."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask
from opclock.model.recording import Recording

Value = int | float | str | bytes


class EventType(NamedTuple):
    name: str
    display_name: str
    stats: dict[str, Value]


class Stat(NamedTuple):
    rows: Ints
    values: Ints
    is_text: Mask
    """Where the value is an index into the recording's strings."""


class Plane(ABC):
    """Its name, stats and event types. ``decode_events`` then fills in the columns."""

    def __init__(self, name: str, recording: Recording) -> None:
        self.name, self._recording = name, recording
        self.stats: dict[str, Value] = {}
        self.types: list[EventType] = []
        self.lines: list[str] = []
        empty: Ints = np.zeros(0, np.int64)
        self.line = self.type = self.start = self.duration = empty
        self._stats: dict[str, Stat] = {}

    @abstractmethod
    def decode_events(
        self,
        stats: Collection[str],
        wanted_line: Callable[[int, str], bool] = lambda line_id, name: True,
        needs_stats: Callable[[str], bool] = lambda name: True,
    ) -> None:
        """Fill in the events, in order of line, with only the stats that are asked for.

        ``needs_stats`` can spare the work for event names whose stats are of no use.
        """

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def end(self) -> Ints:
        return self.start + self.duration

    def named(self, test: Callable[[str], object]) -> Mask:
        """Mark the events whose name passes a test."""
        return np.array([bool(test(event_type.name)) for event_type in self.types])[self.type]

    def has(self, stat: str) -> Mask:
        present = np.zeros(len(self), np.bool_)
        if stat in self._stats:
            present[self._stats[stat].rows] = True
        return present

    def number(self, stat: str) -> Ints:
        """A stat of every event, NONE where it is absent. Digits written as text count."""
        if stat not in self._stats:
            return np.broadcast_to(np.int64(NONE), len(self))
        rows, values, is_text = self._stats[stat]
        column = np.full(len(self), NONE)
        column[rows] = values
        if is_text.any():
            texts = list(self._recording.strings)
            words = (texts[text].rpartition(" ")[2] for text in values[is_text].tolist())
            column[rows[is_text]] = [
                int(word) if word.isdecimal() and len(word) < 19 else NONE for word in words
            ]
        return column

    def text(self, stat: str) -> Ints:
        """A stat of every event, as an index into the recording's strings; 0 where it is absent."""
        if stat not in self._stats:
            return np.broadcast_to(np.int32(0), len(self))
        rows, values, is_text = self._stats[stat]
        column = np.zeros(len(self), np.int32)
        column[rows[is_text]] = values[is_text]
        numbers, index = np.unique(values[~is_text], return_inverse=True)
        spelled = [self._recording.strings[str(number)] for number in numbers.tolist()]
        column[rows[~is_text]] = np.array(spelled, np.int32)[index]
        return column
