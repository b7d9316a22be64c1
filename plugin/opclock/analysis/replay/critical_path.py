"""The chain of work that the end of the run waited for, and how much the other work could grow."""

from collections.abc import Iterable, Iterator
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
from opclock.analysis.replay.selections import calls_of_events
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, look_up
from opclock.columns.blocks import blocks
from opclock.columns.intervals import Intervals
from opclock.memo import stored
from opclock.model.events import Kind
from opclock.model.trace import Trace


class CriticalPath(NamedTuple):
    """The stretches of events that one rank's end waited for, in order. They do not overlap."""

    rank: int
    """Its times are on this rank's clock. A stretch may have run on another."""
    event: Ints
    kind: Ints
    start: Ints
    end: Ints
    point: Ints
    """Its point in the dependency graph."""


class PathTimes(NamedTuple):
    """Added up over the ranks."""

    by_activity: Ints
    """For each of the ledger's activities, and then for the gaps."""
    by_operator: Ints
    """For each of ``trace.operators``."""


def critical_paths(trace: Trace, ranks: list[int]) -> Iterator[CriticalPath]:
    """They are not kept: each may be as long as all the work of its rank."""
    return paths_in(trace, unchanged(trace), ranks)


def paths_in(trace: Trace, schedule: Schedule, ranks: list[int]) -> Iterator[CriticalPath]:
    graph = dependency_graph(trace)
    ends = {rank: end for rank, end in last_points(trace).items() if rank in ranks}
    for rank, path in zip(ends, longest_paths(trace, schedule, list(ends.values())), strict=True):
        event, kind = graph.event[path.point], graph.kind[path.point]
        kind[host_collectives(trace)[event]] = Kind.COLLECTIVE
        yield CriticalPath(rank, event, kind, path.start, path.end, path.point)


@stored
def critical_events(trace: Trace) -> Mask:
    marked = np.zeros(len(trace.events), np.bool_)
    for path in critical_paths(trace, trace.ranks):
        marked[path.event] = True
    return marked


@stored
def critical_time_of_calls(trace: Trace) -> Ints:
    """Over ``operator_calls``. A stretch that several ranks waited for counts once."""
    calls = operator_calls(trace)
    times = np.zeros(len(calls) + 1, np.int64)
    seen = np.zeros(len(dependency_graph(trace).key), np.bool_)
    for path in critical_paths(trace, trace.ranks):
        rows: Ints | slice = slice(None)
        if len(trace.ranks) > 1:
            point, first = np.unique(path.point, return_index=True)
            rows = first[~seen[point]]
            seen[point] = True
        call = calls.of_events(trace, path.event[rows])
        np.add.at(times, call, (path.end - path.start)[rows])
    return times[:-1]


@stored
def slack_of_calls(trace: Trace) -> Ints:
    """Over ``operator_calls``: how much longer each could take before the run does, or NONE.

    That is the slack of its kernels and copies; for a call that has none, of its time on the host.
    """
    graph, slack = dependency_graph(trace), slack_of_stretches(trace)
    of_event, nothing = calls_of_events(trace), np.iinfo(np.int64).max

    def least_between(first: int, stop: int) -> Ints:
        least = np.full(len(operator_calls(trace)) + 1, nothing)
        works = (graph.event[first:stop] != NONE) & (graph.length[first:stop] > 0)
        for block in blocks(len(works)):
            points = first + block.start + np.flatnonzero(works[block])
            np.minimum.at(least, of_event[graph.event[points]], slack[points])
        return least[:-1]

    least = least_between(graph.thread_points, len(slack))
    np.copyto(least, least_between(0, graph.thread_points), where=least == nothing)
    least[least == nothing] = NONE
    return least


def path_times(
    trace: Trace, paths: Iterable[CriticalPath], times: dict[int, Intervals]
) -> PathTimes:
    """Of each path, what lies in the given time of its rank."""
    events = trace.events
    of_kind, of_op = np.zeros(len(Kind), np.int64), np.zeros(len(trace.operators) + 1, np.int64)
    for path in paths:
        for block in blocks(len(path.event)):
            lengths = times[path.rank].covered(path.start[block], path.end[block])
            np.add.at(of_kind, path.kind[block], lengths)
            np.add.at(of_op, look_up(events.op, events.call[path.event[block]]), lengths)
    parts = [of_kind[list(kinds)].sum() for kinds in ACTIVITIES.values()]
    gaps = sum(time.total for time in times.values()) - sum(parts)
    return PathTimes(np.array([*parts, gaps], np.int64), of_op[:-1])


def measured_times(trace: Trace, subset: Subset) -> dict[int, Intervals]:
    return {rank: covered_time(trace, subset, rank) for rank in subset.ranks(trace)}
