"""Which events of a plane lie inside which."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up, run_starts
from opclock.readers.xplane.plane import Plane

_DEEPEST = 100


def enclosing(plane: Plane, spans: Ints, rows: Ints, *, on_same_line: bool = True) -> Ints:
    """For each row, the span that started last before it, if that is still open; else NONE."""
    found = np.full(len(rows), NONE)
    # Rows are in order of line, so each line's share of a sorted list is one slice.
    lines = np.arange(len(plane.lines) + 1) if on_same_line else np.array([0, len(plane.lines)])
    span_bounds, row_bounds = (np.searchsorted(plane.line[it], lines) for it in (spans, rows))
    for index in np.flatnonzero(np.diff(span_bounds) * np.diff(row_bounds)):
        own = spans[span_bounds[index] : span_bounds[index + 1]]
        own = own[np.argsort(plane.start[own], kind="stable")]
        asked = slice(row_bounds[index], row_bounds[index + 1])
        start = plane.start[rows[asked]]
        last = look_up(own, np.searchsorted(plane.start[own], start, "right") - 1)
        is_open = (last != NONE) & (start <= plane.start[last] + plane.duration[last])
        found[asked] = np.where(is_open, last, NONE)
    return found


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
        self._plane = plane
        self._layers: list[Ints] = []
        rows = np.flatnonzero(marked)
        rows = rows[np.lexsort((-plane.duration[rows], plane.start[rows], plane.line[rows]))]
        while len(rows):
            ends = np.split(plane.end[rows], np.flatnonzero(run_starts(plane.line[rows]))[1:])
            furthest = np.concatenate([np.maximum.accumulate(it) for it in ends])
            is_outer = run_starts(plane.line[rows], furthest)
            self._layers.append(np.sort(rows[is_outer]))
            rows = rows[~is_outer] if len(self._layers) < _DEEPEST else rows[:0]

    def outermost(self, rows: Ints) -> Ints:
        return self._search(self._layers[:1], rows)

    def innermost(self, rows: Ints) -> Ints:
        return self._search(self._layers, rows)

    def _search(self, layers: list[Ints], rows: Ints) -> Ints:
        found = np.full(len(rows), NONE)
        asked = np.argsort(rows, kind="stable")
        for layer in layers:
            span = enclosing(self._plane, layer, rows[asked])
            inside = (span != NONE) & (self._plane.end[rows[asked]] <= self._plane.end[span])
            asked = asked[inside]
            found[asked] = span[inside]
        return found
