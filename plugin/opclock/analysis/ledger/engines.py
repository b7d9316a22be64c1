"""How much of the time each engine or stream of a device was computing."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import covered_time
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Ints
from opclock.columns.intervals import busy_by
from opclock.model.events import KERNELS, Kind
from opclock.model.recording import Interner
from opclock.model.trace import Trace


class Engine(Struct):
    device: str
    name: str
    rank: int
    busy_ns: int
    """The time spent computing. Waits on a semaphore are left out."""
    wait_ns: int
    utilisation: float | None
    """Busy time, as a share of the time in which its device was executing."""


def engine_use(trace: Trace, work: Ints, executing_ns: dict[tuple[int, str], int]) -> list[Engine]:
    """The busy and waiting time of each engine that ran the ``work`` events.

    ``executing_ns`` is by rank and device.
    """
    events = trace.events
    work = work[events.of_kind(*KERNELS)[work]]
    stalled = events.kind[work] == Kind.STALL
    busy, waiting = (
        busy_by(
            events.lane[rows],
            events.start[rows],
            events.start[rows] + events.duration[rows],
            len(trace.lanes),
        )
        for rows in (work[~stalled], work[stalled])
    )
    engines = []
    for index in np.unique(events.lane[work]).tolist():
        lane, busy_ns = trace.lanes[index], int(busy[index])
        whole = executing_ns.get((lane.rank, lane.device))
        share = min(busy_ns / whole, 1.0) if whole else None
        engines.append(
            Engine(lane.device, lane.name, lane.rank, busy_ns, int(waiting[index]), share)
        )
    return sorted(engines, key=lambda engine: (engine.rank, engine.device, engine.name))


def executing_time(trace: Trace, lane: Ints, start: Ints, end: Ints) -> dict[tuple[int, str], int]:
    """The busy time of the given executions, by rank and device."""
    places: Interner[tuple[int, str]] = Interner()
    place = np.array([places[known.rank, known.device] for known in trace.lanes], np.int32)
    return dict(zip(places, busy_by(place[lane], start, end, len(places)).tolist(), strict=True))


def engines(trace: Trace, subset: Subset) -> list[Engine]:
    """The use of each engine over the whole subset.

    A device that marks no executions is measured against wall time.
    """
    events = trace.events
    chosen = subset.events(trace)
    executions = np.flatnonzero(chosen & (events.kind == Kind.EXECUTION))
    start = events.start[executions]
    marked = executing_time(
        trace, events.lane[executions], start, start + events.duration[executions]
    )
    executing = {
        place: time or covered_time(trace, subset, place[0]).total for place, time in marked.items()
    }
    return engine_use(trace, np.flatnonzero(chosen), executing)
