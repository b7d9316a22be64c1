"""Arithmetic on many time intervals at once."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import Ints, distinct, run_starts, sorted_by, sum_by
from opclock.columns.blocks import in_blocks


class Intervals(NamedTuple):
    """Disjoint intervals in order, as ``union`` returns them."""

    start: Ints
    end: Ints

    @property
    def total(self) -> int:
        return int((self.end - self.start).sum())

    def covered(self, start: Ints, end: Ints) -> Ints:
        """How much of each given interval these cover."""
        if not len(self.start):
            return np.zeros(len(start), np.int64)
        lengths = self.end - self.start
        before = np.cumsum(lengths) - lengths

        def covered_before(times: Ints) -> Ints:
            last: Ints | int = 0
            if len(lengths) > 1:
                last = np.maximum(np.searchsorted(self.start, times, "right") - 1, 0)
            covered: Ints = before[last] + np.clip(times - self.start[last], 0, lengths[last])
            return covered

        return in_blocks(lambda start, end: covered_before(end) - covered_before(start), start, end)


def union(start: Ints, end: Ints) -> Intervals:
    """The time during which at least one interval is open."""
    if not len(start):
        return Intervals(start, end)
    # Which end belongs to which start does not matter to a union. Each lane's times are in order
    # already, and the stable sort only merges such runs.
    start, end = np.sort(start, kind="stable"), np.sort(end, kind="stable")
    gap = start[1:] > end[:-1]
    return Intervals(start[np.append(True, gap)], end[np.append(gap, True)])


def join(*parts: Intervals) -> Intervals:
    if len(filled := [part for part in parts if len(part.start)]) == 1:
        return filled[0]
    return union(np.concatenate([p.start for p in parts]), np.concatenate([p.end for p in parts]))


def without(kept: Intervals, removed: Intervals) -> Intervals:
    """The time that ``kept`` covers and ``removed`` does not."""
    edges = distinct(np.concatenate([*kept, *removed]))
    start, end = edges[:-1], edges[1:]
    remains = kept.covered(start, end) > removed.covered(start, end)
    return union(start[remains], end[remains])


def union_by(group: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    """The union within each group, as (group, start, end) sorted by group and start."""
    if not len(start):
        return group, start, end
    end = sorted_by(group, end)[1]
    group, start = sorted_by(group, start)
    opens = run_starts(group)
    opens[1:] |= start[1:] > end[:-1]
    return group[opens], start[opens], end[np.append(opens[1:], True)]


def busy_by(group: Ints, start: Ints, end: Ints, count: int) -> Ints:
    """The length of the union within each of ``count`` groups."""
    end = sorted_by(group, end)[1]
    group, start = sorted_by(group, start)
    # Each interval adds what lies after the end before it. In place, as these are long columns.
    np.maximum(start[1:], end[:-1], out=start[1:], where=group[1:] == group[:-1])
    end -= start
    return sum_by(group, end, count)


def without_children(
    start: Ints, end: Ints, parent: Ints, child_start: Ints, child_end: Ints
) -> tuple[Ints, Ints, Ints]:
    """Cut each interval's children out of it. Returns the pieces as (index, start, end).

    ``parent`` indexes the intervals, and each child lies within its parent.
    """
    parent, child_start, child_end = union_by(parent, child_start, child_end)
    # Each child ends one piece of its parent, and begins the next.
    pieces = np.bincount(parent, minlength=len(start)) + 1
    start, end = np.repeat(start, pieces), np.repeat(end, pieces)
    before = parent + np.arange(len(parent))
    end[before], start[before + 1] = child_start, child_end
    return np.repeat(np.arange(len(pieces), dtype=np.int32), pieces), start, end
