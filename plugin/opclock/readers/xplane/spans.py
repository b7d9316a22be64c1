"""Which events of a plane lie inside which."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up
from opclock.columns.nesting import Nest
from opclock.readers.xplane.plane import Plane


def enclosing(plane: Plane, spans: Ints, rows: Ints, *, on_same_line: bool = True) -> Ints:
    """For each row, the span that started last before it, if that is still open; else NONE."""
    if not len(spans):
        return np.full(len(rows), NONE)
    line = plane.line if on_same_line else np.broadcast_to(np.int32(0), len(plane))
    start = plane.start[rows]
    last = look_up(spans, latest_before(line[spans], plane.start[spans], line[rows], start))
    return np.where(
        (last != NONE) & (start <= plane.start[last] + plane.duration[last]), last, NONE
    )


def has_inner(plane: Plane, rows: Ints) -> Mask:
    """Mark the rows within which another of them begins, on the same line."""
    order = np.lexsort((-plane.duration[rows], plane.start[rows], plane.line[rows]))
    outer, following = rows[order[:-1]], rows[order[1:]]
    marked = np.zeros(len(rows), np.bool_)
    marked[order[:-1]] = (plane.line[outer] == plane.line[following]) & (
        plane.start[following] < plane.end[outer]
    )
    return marked


class Spans:
    """Events that may nest in one another. An event counts as inside itself."""

    def __init__(self, plane: Plane, marked: Mask) -> None:
        self._plane, self._rows = plane, np.flatnonzero(marked)
        self._nest = Nest(*self._intervals(self._rows))

    def outermost(self, rows: Ints) -> Ints:
        return look_up(self._rows, self._nest.outermost(*self._intervals(rows)))

    def innermost(self, rows: Ints) -> Ints:
        return look_up(self._rows, self._nest.innermost(*self._intervals(rows)))

    def _intervals(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        return self._plane.line[rows], self._plane.start[rows], self._plane.end[rows]
