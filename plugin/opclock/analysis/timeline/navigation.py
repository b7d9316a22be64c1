"""Ways from one place on the timeline to another."""

from bisect import bisect_left
from typing import Literal

import numpy as np

from opclock.analysis.subset import Subset
from opclock.analysis.timeline.layout import Layout
from opclock.columns.arrays import NONE, Ints, look_up
from opclock.columns.hierarchy import at_or_under
from opclock.columns.intervals import Intervals, union
from opclock.memo import memoized
from opclock.model.events import LAUNCHED_WORK, Events, Kind
from opclock.model.trace import Trace

Direction = Literal["left", "right", "up", "down"]

_OPENING_STEPS = 2
DEVICE_SIDE = (Kind.EXECUTION, *LAUNCHED_WORK)


def recorded(trace: Trace, rank: int | None) -> Intervals:
    """The captures: the stretches of time in which anything was recorded."""
    spans = [(w.start, w.end) for w in trace.windows if rank in (None, w.rank)]
    return union(*np.array(spans, np.int64).reshape(-1, 2).T)


def opening(trace: Trace, subset: Subset) -> tuple[int, int] | None:
    """What to look at first: the chosen step, or else the first steps of the first capture."""
    chosen = np.flatnonzero(subset.holds(trace)).tolist()
    if subset.step is None or not chosen:
        captures, steps = recorded(trace, subset.rank), trace.steps
        if not len(captures.start):
            return None
        of_rank = np.flatnonzero(Subset(rank=subset.rank).holds(trace)).tolist()
        chosen = [at for at in of_rank if steps[at].start < captures.end[0]]
        if not chosen:
            return int(captures.start[0]), int(captures.end[0])
        chosen = [at for at in chosen if steps[at].rank == steps[chosen[0]].rank][:_OPENING_STEPS]
    start, end = step_spans(trace)
    return int(start[chosen].min()), int(end[chosen].max())


@memoized
def step_spans(trace: Trace) -> tuple[Ints, Ints]:
    """Each step's start and end, with the work that a device goes on with after the host left."""
    events = trace.events
    start, end = np.array([(s.start, s.end) for s in trace.steps], np.int64).reshape(-1, 2).T
    work = np.flatnonzero(events.of_kind(*DEVICE_SIDE) & (events.step != NONE))
    np.minimum.at(start, events.step[work], events.start[work])
    np.maximum.at(end, events.step[work], events.start[work] + events.duration[work])
    return start, end


def operators_of(trace: Trace, rows: Ints) -> Ints:
    """The operator that each of these events selects, or NONE. A launch selects its caller."""
    operators = trace.events.op[rows]
    launches = np.flatnonzero((trace.events.kind[rows] == Kind.LAUNCH) & (operators == NONE))
    operators[launches] = look_up(trace.events.op, trace.events.call[rows[launches]])
    return operators


def operator_of(trace: Trace, event: int) -> int:
    return int(operators_of(trace, np.array([event]))[0])


def links(trace: Trace, event: int) -> tuple[Ints, Ints]:
    """What an event launched or was launched by, as sources and targets, by the target's start.

    A target is an execution, or work outside of any: an execution stands for all its work.
    """
    events = trace.events
    if events.kind[event] in DEVICE_SIDE:
        targets = np.array([event])
    elif events.kind[event] in (Kind.STEP, Kind.CONTAINER):
        targets = np.flatnonzero(events.cause == event)
    else:
        targets = _launched_under(events, event)
    sources, targets = arrows_to(events, targets)
    linked = np.unique(targets, return_index=True)[1]
    linked = linked[sources[linked] != NONE]
    order = linked[np.argsort(events.start[targets[linked]], kind="stable")]
    return sources[order], targets[order]


def arrows_to(events: Events, rows: Ints) -> tuple[Ints, Ints]:
    """For each event, both ends of the arrow that leads to it or to its execution.

    The source is NONE where no host event is known to have started it.
    """
    cause = events.cause[rows]
    targets = np.where((cause != NONE) & (events.kind[cause] == Kind.EXECUTION), cause, rows)
    sources = np.where(events.cause[targets] == NONE, events.call[targets], events.cause[targets])
    return np.where(np.isin(events.kind[sources], DEVICE_SIDE), NONE, sources), targets


def _launched_under(events: Events, event: int) -> Ints:
    """The device's side of a host event and of everything beneath it."""
    lane_end = np.searchsorted(events.lane, events.lane[event], "right")
    end = events.start[event] + events.duration[event]
    past = event + int(np.searchsorted(events.start[event:lane_end], end, "right"))
    parent = np.maximum(events.parent[event:past] - event, NONE)
    under = np.zeros(len(events) + 1, np.bool_)
    under[event:past] = at_or_under(parent, np.arange(past - event) == 0)
    found = np.flatnonzero(under[events.cause] | under[events.call])
    return found[np.isin(events.kind[found], DEVICE_SIDE)]


def neighbor(layout: Layout, event: int, direction: Direction) -> int | None:
    """The next event in the same row, or the nearest in time in the row above or below."""
    row, slot = layout.row_of(event), int(layout.slot[event])
    if row is None:
        return None
    if direction in ("left", "right"):
        slots = layout.slots_of(row)
        slot += 1 if direction == "right" else -1
        return int(layout.event[slot]) if slots.start <= slot < slots.stop else None
    row += 1 if direction == "down" else -1
    if not 0 <= row < layout.row_count:
        return None
    slots, time = layout.slots_of(row), layout.start[slot]
    after = slots.start + int(np.searchsorted(layout.start[slots], time))
    near = np.clip([after - 1, after], slots.start, slots.stop - 1)
    start = layout.start[near]
    distance = np.maximum(start - time, time + 1 - start - layout.duration(near))
    return int(layout.event[near[np.argmin(distance)]])


def place_among(trace: Trace, in_order: Ints, time: int) -> int:
    """How many of these events, which are in order of time, start before this time."""
    return bisect_left(range(len(in_order)), time, key=lambda i: trace.events.start[in_order[i]])
