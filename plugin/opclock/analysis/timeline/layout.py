"""Gives every shown event a row of the timeline. The events of one row never overlap."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask
from opclock.columns.hierarchy import at_or_under, nearest_above
from opclock.memo import stored
from opclock.model.events import COPIES, Flag, Kind
from opclock.model.operators import HOST
from opclock.model.trace import Trace

STYLE_BITS = 8
"""An event's style is its kind, plus these marks."""
ESTIMATED = 32
HIGHLIGHTED = 64
MERGED = 128

_LANDMARK_BITS = 5
_ROWS_BY_PASSES = 64
"""How many rows are packed by passes. Each costs a pass over all that is left of its lane, so any
rows past these use a heap.
"""
_LEADING_THREADS = 6
"""How many of a host's threads go above its devices. A large pool would push them out of sight."""


class Section(IntEnum):
    """The parts of one rank's timeline, from top to bottom."""

    HOST = 0
    DEVICE = 1
    OTHER_THREADS = 2
    PREFETCHING = 3


@dataclass(frozen=True)
class Layout:
    """The timeline's lanes, rows and events, as plain arrays.

    A *slot* is a place in the order of the shown events, by row and then start.
    """

    lanes: Ints
    """The lanes that show anything, from top to bottom."""
    sections: Ints
    """Each lane's section."""
    kinds: Ints
    """For each lane, one bit for each kind of event that it shows."""
    first_row: Ints
    """Each lane's first row, then one past the last row."""
    first_slot: Ints
    """Each row's first slot, then one past the last slot."""
    event: Ints
    """Each slot's event. ``start``, ``weight`` and ``busy_before`` are also indexed by slot."""
    start: Ints
    weight: Ints
    """The duration in the bits above the style, so a maximum finds the longest event's style."""
    busy_before: Ints
    """The durations of all earlier slots added up; with one more entry, for the total."""
    landmarks: Ints
    """Every 32nd start: few enough to stay in the processor's cache."""
    slot: Ints
    """The slot of each event of the trace; NONE if the event is hidden."""

    @property
    def row_count(self) -> int:
        return len(self.first_slot) - 1

    def duration(self, slots: Ints | slice) -> Ints:
        return self.weight[slots] >> STYLE_BITS

    def slots_of(self, row: int) -> slice:
        if not 0 <= row < self.row_count:
            raise ValueError(f"no row {row}: the timeline has {self.row_count} rows")
        return slice(int(self.first_slot[row]), int(self.first_slot[row + 1]))

    def first_from(self, slots: slice, times: Ints) -> Ints:
        """For each time, the first of a row's slots that starts then or later, or the row's end.

        ``np.searchsorted`` would wait for memory at every step of every search. Here the last
        steps are taken for all the times at once.
        """
        first, past = (-(-bound >> _LANDMARK_BITS) for bound in (slots.start, slots.stop))
        landmark = np.searchsorted(self.landmarks[first:past], times) + (first - 1)
        earlier: Ints = np.maximum(landmark << _LANDMARK_BITS, slots.start - 1)
        for bit in reversed(range(_LANDMARK_BITS)):
            tried = np.minimum(earlier + (1 << bit), slots.stop - 1)
            earlier += (tried - earlier) * (self.start[tried] < times)
        return earlier + 1

    def row_of(self, event: int) -> int | None:
        slot = self.slot[event]
        return None if slot == NONE else int(np.searchsorted(self.first_slot, slot, "right")) - 1


@dataclass
class _PackedLane:
    index: int
    rows: list[Ints]
    section: Section
    kinds: int

    @property
    def leads(self) -> bool:
        return bool(self.kinds & (1 << Kind.STEP | 1 << Kind.EXECUTION))


@stored
def lay_out(trace: Trace, bookkeeping: bool) -> Layout:
    events = trace.events
    bounds = trace.lane_bounds()
    lanes = [
        _pack_lane(trace, index, slice(bounds[index], bounds[index + 1]), bookkeeping)
        for index in range(len(trace.lanes))
    ]
    # A lane of nothing but step marks would repeat the steps above the lanes.
    lanes = [
        lane for lane in lanes if lane.rows and not (trace.steps and lane.kinds == 1 << Kind.STEP)
    ]
    _make_room_for_devices(trace, lanes)
    lanes.sort(key=lambda lane: _place(trace, lane))
    rows = [row for lane in lanes for row in lane.rows]
    event = np.concatenate([np.empty(0, np.int32), *rows])

    start, weight = events.start[event], events.duration[event]
    busy_before = np.zeros(len(event) + 1, np.int64)
    np.cumsum(weight, out=busy_before[1:])
    weight <<= STYLE_BITS
    weight |= events.kind[event]
    weight[events.flagged(Flag.ESTIMATED_START | Flag.ESTIMATED_DURATION)[event]] |= ESTIMATED
    slot = np.full(len(events), NONE, np.int32)
    slot[event] = np.arange(len(event), dtype=np.int32)
    return Layout(
        lanes=np.array([lane.index for lane in lanes], np.int32),
        sections=np.array([lane.section for lane in lanes], np.uint8),
        kinds=np.array([lane.kinds for lane in lanes], np.int64),
        first_row=np.cumsum([0, *(len(lane.rows) for lane in lanes)]),
        first_slot=np.cumsum([0, *map(len, rows)]),
        event=event,
        start=start,
        landmarks=start[:: 1 << _LANDMARK_BITS].copy(),
        weight=weight,
        busy_before=busy_before,
        slot=slot,
    )


def _make_room_for_devices(trace: Trace, lanes: list[_PackedLane]) -> None:
    """Move all but the busiest threads of each rank below its devices."""
    threads = defaultdict(list)
    for lane in lanes:
        if lane.section == Section.HOST:
            threads[trace.lanes[lane.index].rank].append(lane)
    for rank in {trace.lanes[lane.index].rank for lane in lanes if lane.section == Section.DEVICE}:
        threads[rank].sort(
            key=lambda lane: (not lane.leads, -trace.events.duration[lane.rows[0]].sum())
        )
        for lane in threads[rank][_LEADING_THREADS:]:
            lane.section = Section.OTHER_THREADS


def _place(trace: Trace, packed: _PackedLane) -> tuple[object, ...]:
    """A lane's sort key. In a host or device, lanes with steps or executions lead, then copies."""
    lane = trace.lanes[packed.index]
    return (
        lane.rank,
        packed.section,
        _natural(lane.device),
        not packed.leads,
        bool(packed.kinds & ~sum(1 << kind for kind in COPIES)),
        _natural(lane.name),
    )


def _natural(name: str) -> list[tuple[int, str]]:
    """A sort key under which ``stream 7`` comes before ``stream 13``."""
    parts = re.split(r"(\d+)", name.lower())
    return [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)]


def _pack_lane(trace: Trace, index: int, part: slice, bookkeeping: bool) -> _PackedLane:
    events = trace.events
    kind, start = events.kind[part], events.start[part]
    shown = np.ones(len(kind), np.bool_) if bookkeeping else kind != Kind.BOOKKEEPING
    parent: Ints = np.full(len(kind), NONE, np.int32)
    if trace.lanes[index].nests:
        np.maximum(events.parent[part] - part.start, NONE, out=parent, casting="same_kind")
    prefetching = at_or_under(parent, (events.flags[part] & np.uint16(Flag.BACKGROUND)) != 0)
    if not shown.all():
        parent = nearest_above(parent, shown)
    rows = _pack(np.flatnonzero(shown), start, start + events.duration[part], parent)
    section = Section.HOST if trace.lanes[index].device == HOST else Section.DEVICE
    return _PackedLane(
        index,
        [(row + part.start).astype(np.int32) for row in rows],
        section=Section.PREFETCHING if prefetching[shown].all() else section,
        kinds=sum(1 << int(present) for present in np.flatnonzero(np.bincount(kind[shown]))),
    )


def _pack(waiting: Ints, start: Ints, end: Ints, parent: Ints) -> Iterator[Ints]:
    """Yield the rows: each event takes the first one below its parent that has room for it."""
    placed = np.zeros(len(start) + 1, np.bool_)
    placed[NONE] = True
    for _ in range(_ROWS_BY_PASSES):
        if not len(waiting):
            return
        ready = waiting[placed[parent[waiting]]]
        row = ready[_first_come(start[ready], end[ready])]
        yield row
        placed[row] = True
        waiting = waiting[~placed[waiting]]
    if len(waiting):
        depth = _lowest_free_rows(start[waiting], end[waiting])
        by_depth = waiting[np.argsort(depth, kind="stable")]
        yield from np.split(by_depth, np.cumsum(np.bincount(depth))[:-1])


def _first_come(start: Ints, end: Ints) -> Mask:
    """Mark each interval that starts once the last marked one has ended."""
    clear = np.append(True, start[1:] >= np.maximum.accumulate(end)[:-1])
    marked: Mask = clear & np.append(clear[1:], True)
    # Only intervals that overlap another need the walk, and most lanes have none.
    contested = np.flatnonzero(~marked)
    following = np.searchsorted(start[contested], end[contested])
    following_of = np.maximum(following, np.arange(1, len(contested) + 1)).data
    taken = bytearray(len(contested))
    position = 0
    while position < len(taken):
        taken[position] = True
        position = following_of[position]
    marked[contested] = np.frombuffer(taken, np.bool_)
    return marked


def _lowest_free_rows(start: Ints, end: Ints) -> Ints:
    rows = np.empty(len(start), np.int64)
    free: list[int] = []
    occupied: list[tuple[int, int]] = []
    for position, (begins, ends) in enumerate(zip(start.data, end.data, strict=True)):
        while occupied and occupied[0][0] <= begins:
            heapq.heappush(free, heapq.heappop(occupied)[1])
        rows[position] = row = heapq.heappop(free) if free else len(occupied)
        heapq.heappush(occupied, (ends, row))
    return rows
