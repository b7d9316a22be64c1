"""The chain of work that the end of the run waited for, and how much the other work could grow."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.accounts import ACTIVITIES, covered_time
from opclock.analysis.ledger.host_communication import host_collectives
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.schedule import (
    Schedule,
    last_points,
    longest_paths,
    slack_of_stretches,
    unchanged,
)
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, look_up, min_by, occurs, sum_by
from opclock.columns.intervals import Intervals
from opclock.memo import memoized, stored
from opclock.model.events import Kind, is_among
from opclock.model.trace import Trace


class CriticalPath(NamedTuple):
    """Stretches of events: each rank's path in order of time. Those of one path do not overlap."""

    event: Ints
    kind: Ints
    start: Ints
    end: Ints
    rank: Ints
    """Whose end waited for it, and on whose clock its times are. It may have run on another."""
    point: Ints
    """Its point in the dependency graph."""


@stored
def critical_path(trace: Trace) -> CriticalPath:
    return path_in(trace, unchanged(trace))


def path_in(trace: Trace, schedule: Schedule) -> CriticalPath:
    graph, ends = dependency_graph(trace), last_points(trace)
    paths = longest_paths(trace, schedule, list(ends.values()))
    point, start, end = map(np.concatenate, zip(np.zeros((3, 0), np.int64), *paths, strict=True))
    ranks = np.repeat(np.array(list(ends), np.int32), [len(path.point) for path in paths])
    works = graph.event[point] != NONE
    point, start, end, ranks = point[works], start[works], end[works], ranks[works]
    event = graph.event[point]
    kind = np.where(host_collectives(trace)[event], np.uint8(Kind.COLLECTIVE), graph.kind[point])
    return CriticalPath(event, kind, start, end, ranks, point.astype(np.int32))


@memoized
def critical_time_of_calls(trace: Trace) -> Ints:
    """Over ``operator_calls``. A stretch that several ranks waited for counts once."""
    path, calls = critical_path(trace), operator_calls(trace)
    rows = np.unique(path.point, return_index=True)[1] if len(trace.ranks) > 1 else slice(None)
    call = calls.of_events(trace, path.event[rows])
    return sum_by(call[call != NONE], (path.end - path.start)[rows][call != NONE], len(calls))


@stored
def slack_of_calls(trace: Trace) -> Ints:
    """Over ``operator_calls``: how much longer each could take before the run does, or NONE.

    That is the slack of its kernels and copies; for a call that has none, of its time on the host.
    """
    graph, calls = dependency_graph(trace), operator_calls(trace)
    points = np.flatnonzero((graph.event != NONE) & (graph.length > 0))
    call = calls.of_events(trace, graph.event[points])
    on_thread = graph.on_thread[points]
    counts = (call != NONE) & ~(on_thread & occurs(call[~on_thread], len(calls))[call])
    least = min_by(call[counts], slack_of_stretches(trace)[points[counts]], len(calls))
    return np.where(occurs(call[counts], len(calls)), least, NONE)


def lengths_within(path: CriticalPath, times: dict[int, Intervals]) -> Ints:
    """How much of each stretch lies in the given time of the rank that waited for it."""
    lengths = np.zeros(len(path.event), np.int64)
    for rank, time in times.items():
        own = slice(*np.searchsorted(path.rank, [rank, rank + 1]))
        lengths[own] = time.covered(path.start[own], path.end[own])
    return lengths


def by_activity(path: CriticalPath, times: dict[int, Intervals]) -> Ints:
    """The paths' time by the ledger's activities, then their gaps, added up over the ranks."""
    lengths = lengths_within(path, times)
    parts = [lengths[is_among(path.kind, kinds)].sum() for kinds in ACTIVITIES.values()]
    return np.array([*parts, sum(time.total for time in times.values()) - sum(parts)], np.int64)


def by_operator(trace: Trace, path: CriticalPath, times: dict[int, Intervals]) -> Ints:
    """The paths' time for each of ``trace.operators``, added up over the ranks."""
    op = look_up(trace.events.op, trace.events.call[path.event])
    return sum_by(op + 1, lengths_within(path, times), len(trace.operators) + 1)[1:]


def measured_times(trace: Trace, subset: Subset) -> dict[int, Intervals]:
    return {rank: covered_time(trace, subset, rank) for rank in subset.ranks(trace)}
