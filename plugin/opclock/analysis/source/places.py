"""Names the region or function in which the main thread spends some time, or makes some calls."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import activities, covered_time
from opclock.analysis.source.enclosing import on_main_thread
from opclock.analysis.source.own_time import Stretches, innermost, is_users_frame
from opclock.analysis.source.regions import is_region
from opclock.analysis.source.stacks import has_source, user_frames
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, sum_by
from opclock.columns.intervals import Intervals, join, without
from opclock.memo import memoized, stored
from opclock.model.events import Flag
from opclock.model.trace import Trace

PlaceKind = Literal["region", "function"]


class Place(Struct):
    kind: PlaceKind
    name: str
    time_ns: int
    """For several ranks, their mean."""


@stored
def idle_places(trace: Trace, subset: Subset) -> list[Place]:
    """The ledger's idle time by innermost region, then by the user's innermost function."""
    if not trace.windows or not trace.events.flagged(Flag.FRAME | Flag.REGION).any():
        return []
    idle = idle_time(trace, subset)
    return [*places(trace, "region", idle), *places(trace, "function", idle)]


def idle_time(trace: Trace, subset: Subset) -> dict[int, Intervals]:
    """By rank: when no operator, kernel, copy or wait ran."""
    return {
        rank: without(
            covered_time(trace, subset, rank), join(*activities(trace, rank, None).values())
        )
        for rank in subset.ranks(trace)
    }


def places(trace: Trace, kind: PlaceKind, during: Mapping[int, Intervals]) -> list[Place]:
    """Where the main thread was during each rank's intervals. Largest first."""
    stretches = main_stretches(trace, kind)
    return places_of_stretches(
        trace, kind, stretches, overlap(trace, stretches, during), len(during)
    )


def places_of_stretches(
    trace: Trace, kind: PlaceKind, stretches: Stretches, times: Ints, ranks: int
) -> list[Place]:
    sums = sum_by(trace.events.name[stretches.event], times, len(trace.strings)) // ranks
    largest = np.argsort(-sums, kind="stable")[: np.count_nonzero(sums)]
    return [Place(kind, trace.strings[name], int(sums[name])) for name in largest.tolist()]


def overlap(trace: Trace, stretches: Stretches, during: Mapping[int, Intervals]) -> Ints:
    """How much of each stretch lies in the intervals of its rank."""
    times, ranks = np.zeros(len(stretches.event), np.int64), trace.rank_of(stretches.event)
    for rank, intervals in during.items():
        own = ranks == rank
        times[own] = intervals.covered(stretches.start[own], stretches.end[own])
    return times


@memoized
def main_stretches(trace: Trace, kind: PlaceKind) -> Stretches:
    """When each region, or each of the user's functions, was the main thread's innermost."""
    if not trace.events.flagged(Flag.REGION if kind == "region" else Flag.FRAME).any():
        return Stretches(*np.zeros((3, 0), np.int64))
    marked = is_region(trace) if kind == "region" else is_users_frame(trace)
    return innermost(trace, marked & on_main_thread(trace))


def call_sites(trace: Trace, rows: Ints, weights: Ints) -> list[tuple[str, int]]:
    """The user's frames that these events were called from, with their weights. Largest first."""
    if not has_source(trace):
        return []
    names, of_event = user_frames(trace)
    frame = of_event[rows]
    known = frame != NONE
    sums = sum_by(frame[known], weights[known], len(names))
    used = np.unique(frame[known])
    return [(names[index], int(sums[index])) for index in used[np.argsort(-sums[used])].tolist()]
