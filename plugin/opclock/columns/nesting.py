"""Which intervals lie inside which, on lines such as threads."""

from itertools import pairwise

import numpy as np

from opclock.columns.arrays import NONE, Ints, latest_before, look_up, run_starts
from opclock.columns.hierarchy import nearest

_BLOCK = 1 << 16
"""So many events stay in the processor's cache."""
_FEW = 16
"""For so few events, a plain loop is faster than another round over arrays."""


def parents_by_end(end: Ints) -> Ints:
    """For one line's intervals in order of start: the nearest earlier one that ends no sooner."""
    candidate = np.arange(-1, len(end) - 1)
    for first in range(1, len(end), _BLOCK):
        ends = end[first - 1 : first + _BLOCK]
        unsettled = first + np.flatnonzero(ends[:-1] < ends[1:])
        # What ends too soon is skipped together with all that it has skipped itself.
        while len(unsettled) > _FEW:
            found = candidate[unsettled]
            too_soon = (end[found] < end[unsettled]) & (found != NONE)
            unsettled = unsettled[too_soon]
            candidate[unsettled] = candidate[found[too_soon]]
        for row in unsettled.tolist():
            found, own_end = candidate[row], end[row]
            while found != NONE and end[found] < own_end:
                found = candidate[found]
            candidate[row] = found
    return candidate


class Nest:
    """Intervals that may lie inside one another. Answers are positions among them, or NONE."""

    def __init__(self, line: Ints, start: Ints, end: Ints) -> None:
        self._order = order = np.lexsort((-end, start, line))
        self._line, self._start, self._end = line[order], start[order], end[order]
        self._parent = np.full(len(order), NONE, np.int32)
        bounds = np.append(np.flatnonzero(run_starts(self._line)), len(order)).tolist()
        for first, stop in pairwise(bounds):
            found = parents_by_end(self._end[first:stop])
            self._parent[first:stop] = np.where(found == NONE, NONE, found + first)

    def innermost(self, line: Ints, start: Ints, end: Ints) -> Ints:
        """For each asked interval, the innermost that holds it. An interval holds itself."""
        return look_up(self._order, self._search(line, start, end))

    def outermost(self, line: Ints, start: Ints, end: Ints) -> Ints:
        root = nearest(self._parent, self._parent == NONE)
        return look_up(self._order, look_up(root, self._search(line, start, end)))

    def _search(self, line: Ints, start: Ints, end: Ints) -> Ints:
        if not len(self._order):
            return np.full(len(line), NONE)
        found = latest_before(self._line, self._start, line, start)
        asked = np.arange(len(found))
        while len(asked):
            asked = asked[(found[asked] != NONE) & (self._end[found[asked]] < end[asked])]
            found[asked] = self._parent[found[asked]]
        return found
