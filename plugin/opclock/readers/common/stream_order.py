"""Finds the device work that an event record or a wait refers to.

CUPTI numbers a process's runtime calls in the order in which they are made, so a correlation id
says what had been put on a stream before a call, and what was put there after it.
"""

import numpy as np

from opclock.columns.arrays import NONE, Ints, latest_before, look_up


class StreamOrder:
    def __init__(self, rows: Ints, stream: Ints, correlation: Ints, start: Ints) -> None:
        """Takes the device work of one process, as parallel columns."""
        # The kernels of a graph launch share an id, and their times order them.
        order = np.flatnonzero(correlation != NONE)
        order = order[np.argsort(start[order], kind="stable")]
        self._rows, self._stream, self._correlation = rows[order], stream[order], correlation[order]

    def last_before(self, stream: Ints, correlation: Ints) -> Ints:
        """The row of the last work that was put on each stream before each call, or NONE."""
        if not len(self._rows):
            return np.full(len(stream), NONE)
        found = latest_before(self._stream, self._correlation, stream, correlation)
        return look_up(self._rows, found)

    def first_after(self, stream: Ints, correlation: Ints) -> Ints:
        """The row of the first work that was put on each stream after each call, or NONE."""
        if not len(self._rows):
            return np.full(len(stream), NONE)
        found = latest_before(self._stream[::-1], -self._correlation[::-1], stream, -correlation)
        return look_up(self._rows[::-1], found)
