"""The regions that a program marked, what ran within them, and their time outside operators."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.source.enclosing import enclosing, is_delegated, main_lanes, parents
from opclock.columns.arrays import NONE, Ints, Mask, look_up, number_groups, places_of
from opclock.columns.hierarchy import nearest, nearest_above
from opclock.columns.intervals import Intervals, union
from opclock.memo import memoized, stored
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.trace import Trace


class Regions(NamedTuple):
    """A visit is one entry into a region. One within a region of the same name is no new visit."""

    names: list[str]
    event: Ints
    """For each visit, its event."""
    name: Ints
    """For each visit, the index of its name."""
    outer: Ints
    """For each visit, the one around it, or NONE."""
    of_event: Ints
    """For each event, the innermost visit that it ran within, or NONE."""

    def visits_among(self, names: Mask) -> Ints:
        """For each visit, the nearest one at or around it that has one of these names, or NONE."""
        return nearest(self.outer, names[self.name])


def is_region(trace: Trace) -> Mask:
    marked: Mask = trace.events.flagged(Flag.REGION) & (trace.events.kind == Kind.CONTAINER)
    return marked


@stored
def regions(trace: Trace) -> Regions:
    events = trace.events
    marked = _without_repeats(trace, is_region(trace))
    rows, place = np.flatnonzero(marked), places_of(marked)
    if not len(rows):
        return Regions([], rows, rows, rows, np.broadcast_to(np.int32(NONE), len(events)))
    texts, name = np.unique(events.name[rows], return_inverse=True)
    return Regions(
        names=[trace.strings[text] for text in texts.tolist()],
        event=rows,
        name=name,
        outer=look_up(place, nearest_above(parents(trace), marked)[rows]),
        of_event=look_up(place, enclosing(trace, marked)),
    )


def within_regions(trace: Trace, names: Mask) -> Mask:
    """Mark the events that ran within any of these regions, which index ``Regions.names``."""
    found = regions(trace)
    within: Mask = look_up(found.visits_among(names), found.of_event) != NONE
    return within


@memoized
def region_layers(trace: Trace) -> list[Mask]:
    """Split the names into sets within which no region encloses another."""
    found = regions(trace)
    related: list[set[int]] = [set() for _ in found.names]
    inner, outer = np.arange(len(found.name)), found.outer
    while (nested := outer != NONE).any():
        inner, outer = inner[nested], outer[nested]
        first = number_groups(found.name[inner], found.name[outer])[1]
        for one, other in found.name[np.stack([inner[first], outer[first]], axis=1)].tolist():
            related[one].add(other)
            related[other].add(one)
        outer = found.outer[outer]
    layer = np.full(len(related), NONE)
    for name, others in enumerate(related):
        layer[name] = min(set(range(len(others) + 1)) - set(layer[list(others)].tolist()))
    return [layer == number for number in range(layer.max(initial=NONE) + 1)]


def outside_operators(trace: Trace, visits: Ints, start: Ints, end: Ints) -> Ints:
    """How much of each stretch of these visits no operator, launch or wait covers."""
    lane = trace.events.lane[regions(trace).event[visits]]
    outside = end - start
    for index, working in _working(trace).items():
        own = lane == index
        outside[own] -= working.covered(start[own], end[own])
    return outside


@memoized
def _working(trace: Trace) -> dict[int, Intervals]:
    """For each thread that has regions, when it or its helpers were in an operator."""
    events = trace.events
    works = events.of_kind(*HOST_WORK, Kind.RUNTIME)
    helps = is_delegated(trace) | (events.kind == Kind.INNER_CPU)
    working = {}
    for lane in np.unique(events.lane[regions(trace).event]).tolist():
        own, rank = works & (events.lane == lane), trace.lanes[lane].rank
        if main_lanes(trace).get(rank) == lane:
            own |= helps & (trace.rank_of() == rank)
        start = events.start[own]
        working[lane] = union(start, start + events.duration[own])
    return working


def _without_repeats(trace: Trace, marked: Mask) -> Mask:
    """Leave out each region that lies within one of its own name, as in a recursion."""
    if not marked.any():
        return marked
    events = trace.events
    above = nearest_above(parents(trace), marked)
    rows = np.flatnonzero(marked)
    outer = above[rows]
    while len(rows):
        repeats = (outer != NONE) & (events.name[outer] == events.name[rows])
        marked[rows[repeats]] = False
        goes_on = (outer != NONE) & ~repeats
        rows, outer = rows[goes_on], above[outer[goes_on]]
    return marked
