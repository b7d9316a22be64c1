"""Collects the dependencies between instants, before they are made into a graph."""

from enum import IntEnum

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask
from opclock.columns.intervals import Intervals, union


class Reason(IntEnum):
    """Why one instant comes after another."""

    SEQUENCE = 0
    """The order of a thread, the length of a task, or the start or end of a step or window."""
    STREAM_ORDER = 1
    LAUNCH = 2
    STREAM_WAIT = 3
    HOST_WAIT = 4
    """A synchronisation, or a call that the device blocked."""
    OFFLOAD = 5
    """A call returns once the program that it started has ended."""
    HAND_OVER = 6
    DATA = 7
    COLLECTIVE = 8
    LOADER = 9
    """A loader in the background takes this long from one batch to a later one."""


class Links:
    """Instants are keys of ``Tracks``, or lone instants that this adds after them."""

    def __init__(self, first_free_key: int) -> None:
        self.first_lone_key = first_free_key
        self.lone_time: Ints = np.zeros(0, np.int64)
        self.lone_window: Ints = np.zeros(0, np.int64)
        self._edges: list[list[Ints]] = []
        self._waits: list[tuple[Ints, Ints]] = [(self.lone_time, self.lone_time)]

    def add_instants(self, window: Ints, time: Ints) -> Ints:
        """Add instants that lie on no track, and return their keys."""
        first = self.first_lone_key + len(self.lone_time)
        self.lone_time = np.append(self.lone_time, time)
        self.lone_window = np.append(self.lone_window, window)
        return np.arange(first, first + len(time))

    def add(
        self,
        source: Ints,
        target: Ints,
        reason: Reason,
        inferred: bool | Mask = False,
        usual_ns: int | Ints = 0,
    ) -> None:
        """``usual_ns`` is how long after its source a target comes if nothing else holds it up.

        Edges that have NONE at either end are left out.
        """
        known = (source != NONE) & (target != NONE) & (source != target)
        columns = source, target, np.uint8(reason), inferred, usual_ns
        self._edges.append([np.broadcast_to(column, len(known))[known] for column in columns])

    def add_waits(self, start: Ints, end: Ints) -> None:
        """Stretches of a track that have no length of their own. An edge must lead to each end."""
        kept = (start != NONE) & (end > start)
        self._waits.append((start[kept], end[kept]))

    def take_edges(self) -> list[Ints]:
        """Source, target, reason, whether inferred, and usual delay. It keeps none of them."""
        added, self._edges = self._edges, []
        return [np.concatenate(column) for column in zip(*added, strict=True)]

    def waits(self) -> Intervals:
        start, end = (np.concatenate(column) for column in zip(*self._waits, strict=True))
        return union(start, end)
