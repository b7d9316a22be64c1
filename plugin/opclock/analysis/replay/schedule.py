"""Works out when each point of the dependency graph comes, given the length of each stretch."""

from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opclock.analysis.replay.chains import chains_of
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.columns.arrays import LONG_AGO, NONE, Ints, Mask, look_up, ranges
from opclock.columns.blocks import accumulate, sums_before
from opclock.memo import memoized
from opclock.model.trace import Trace


class Schedule(NamedTuple):
    length: Ints
    """For each point."""
    began: Ints
    """For each chain."""
    shift: Ints
    """For each chain: how much later it begins than if all stretches ran end to end."""
    weight: Ints
    """For each edge of ``Chains``, the least time from its source's start to its target's."""


class Path(NamedTuple):
    """The stretches of events that one point waited for, in order and on that point's clock."""

    point: Ints
    start: Ints
    end: Ints


def replay(trace: Trace, length: Ints, removed: Mask | None = None) -> Schedule:
    """Start everything as early as its dependencies allow. ``removed`` marks edges to ignore."""
    chains = chains_of(trace)
    before_chain, elapsed = sums_before(length, chains.first, chains.leaves_at[chains.by_leaving])
    weight = np.empty_like(elapsed)
    weight[chains.by_leaving] = elapsed
    del elapsed
    weight += chains.delay - before_chain[chains.source]
    if removed is not None:
        weight[look_up(removed, chains.edge, False)] = LONG_AGO // 2
    began = _earliest_starts(trace, weight)
    return Schedule(length, began, began - before_chain, weight)


def _along_series(trace: Trace, weight: Ints) -> tuple[Ints, Ints]:
    """A running sum of the weights within series, and the other edges' weights beyond that sum.

    Less that sum, a chain's value is its *level*, which an edge within a series hands on as it is.
    """
    chains = chains_of(trace)
    count = chains.crossing
    ahead = np.zeros(len(chains.first), np.int64)
    ahead[chains.target[count:]] = weight[count:]
    ahead = np.cumsum(ahead)
    return ahead, weight[:count] + ahead[chains.source[:count]] - ahead[chains.target[:count]]


def _raised(level: Ints, source: Ints, target: Ints, rise: Ints) -> Ints:
    """Edge by edge, raise the target's level to at least so far above the source's."""
    levels = level.tolist()
    for one, other, by in zip(source.data, target.data, rise.data, strict=True):
        if (reached := levels[one] + by) > levels[other]:
            levels[other] = reached
    return np.array(levels, np.int64)


def _earliest_starts(trace: Trace, weight: Ints) -> Ints:
    chains = chains_of(trace)
    series, count = chains.series, chains.crossing
    ahead, rise = _along_series(trace, weight)
    level = chains.earliest - ahead
    of_bundle = np.maximum.reduceat(rise, series.bundles)[series.order]
    of_last = _raised(level[series.first], series.source, series.target, of_bundle)
    rise += of_last[series.of_chain[chains.source[:count]]]
    np.maximum.at(level, chains.target[:count], rise)
    # Each series is lifted to begin where the one before ends, so one running maximum serves all.
    lift = np.append(0, np.cumsum(of_last[:-1] - level[series.first[1:]]))[series.of_chain]
    began: Ints = np.maximum.accumulate(level + lift) - lift + ahead
    return began


@memoized
def unchanged(trace: Trace) -> Schedule:
    return replay(trace, dependency_graph(trace).length)


def times_of_points(trace: Trace, schedule: Schedule) -> Ints:
    time = np.zeros(len(schedule.length), np.int64)
    time[1:] = schedule.length[:-1]
    time[chains_of(trace).first] += np.diff(schedule.shift, prepend=0)
    accumulate(np.add, time)
    return time


def _spare(trace: Trace, schedule: Schedule) -> Ints:
    """For each edge of ``Chains``, how much later it could come and not delay its target."""
    chains = chains_of(trace)
    spare: Ints = schedule.began[chains.target] - schedule.began[chains.source] - schedule.weight
    return spare


def last_points(trace: Trace) -> dict[int, int]:
    """The point at which each rank's recording ends."""
    ends = dependency_graph(trace).window_points[:, 1].tolist()
    return {window.rank: end for window, end in zip(trace.windows, ends, strict=True)}


def deciding_edges(trace: Trace, schedule: Schedule, ends: list[int]) -> Iterator[Ints]:
    """For each of these points, the edges of ``Chains`` that lead to it and came last."""
    chains = chains_of(trace)
    own = np.arange(len(chains.first), dtype=np.int32)
    deciding = np.full(len(own), NONE, np.int32)
    # Of edges that came at once, the later ones win: those on the same stream or track.
    tight = np.flatnonzero(_spare(trace, schedule) == 0)
    deciding[chains.target[tight]] = tight
    before = look_up(chains.source, deciding)
    # The walk takes chains that each waited for the one before in a single stride.
    entry = np.maximum.accumulate(np.where(before == own - 1, 0, own))
    came_from = before[entry].data
    del own, tight, before
    for chain in chains.of_points(np.array(ends, np.int64)).tolist():
        walked = array("q")
        while chain != NONE:
            walked.append(chain)
            chain = came_from[chain]
        last = np.frombuffer(walked, np.int64)[::-1]
        yield deciding[ranges(entry[last], last - entry[last] + 1)[1:]]


def longest_paths(trace: Trace, schedule: Schedule, ends: list[int]) -> Iterator[Path]:
    ended = schedule.began[chains_of(trace).of_points(np.array(ends, np.int64))]
    for time, taken in zip(ended.tolist(), deciding_edges(trace, schedule, ends), strict=True):
        yield _path_along(trace, schedule, taken, time)


def _path_along(trace: Trace, schedule: Schedule, taken: Ints, ended: int) -> Path:
    graph, chains = dependency_graph(trace), chains_of(trace)
    first, edges = chains.first[chains.source[taken]], chains.edge[taken]
    reason = look_up(graph.edges.reason, edges, Reason.SEQUENCE)
    loads = reason == Reason.LOADER
    counts = chains.leaves_at[taken] - first + loads
    point = ranges(first, counts)
    shift = np.cumsum((chains.delay[taken] * (reason == Reason.COLLECTIVE))[::-1])[::-1]
    length = schedule.length[point]
    start = np.append(0, np.cumsum(length, dtype=np.int64))
    shift += schedule.began[chains.source[taken]] - start[np.cumsum(counts) - counts]
    start = start[:-1] + np.repeat(shift, counts)
    stop = start + length
    # A loader's pace is one more stretch, which counts under the wait for its batch.
    loading = np.cumsum(counts)[loads] - 1
    point[loading] = graph.edges.target[edges[loads]] - 1
    stop[loading] = start[loading] + chains.delay[taken[loads]]
    # Where work overlaps, each stretch counts until the one that waited for it begins.
    accumulate(np.minimum, np.minimum(start, ended, out=start)[::-1])
    np.minimum(stop, np.append(start[1:], ended), out=stop)
    kept = (stop > start) & (graph.event[point] != NONE)
    # One column at a time, so that the memory does not double.
    point = point[kept].astype(np.int32)
    start = start[kept]
    return Path(point, start, stop[kept])


def slack_of_stretches(trace: Trace) -> Ints:
    """For each point, how much longer its stretch could take before a rank ends later."""
    chains, spare = chains_of(trace), _spare(trace, unchanged(trace))
    series, count = chains.series, len(chains.first)
    most = np.iinfo(np.int64).max // (count + 1)
    ahead, rise = _along_series(trace, spare)
    slack = np.full(len(series.first), most)
    slack[series.of_chain[chains.of_points(np.array([*last_points(trace).values()], int))]] = 0
    # The least of some sums is the greatest of their negatives, here from the end backwards.
    of_bundle = np.minimum.reduceat(rise, series.bundles)[series.order]
    backwards = series.target[::-1], series.source[::-1], -of_bundle[::-1]
    level = -_raised(-slack - ahead[series.last], *backwards)
    of_edge = np.minimum((level[series.of_chain] - ahead)[chains.target] + spare, most - 1)

    # A stretch delays every edge that leaves its chain after it.
    inside = np.flatnonzero(chains.leaves_at > chains.first[chains.source])
    apart = np.arange(count) * most
    sizes = np.diff(chains.first, append=len(dependency_graph(trace).key))
    least = np.repeat(apart + most - 1, sizes)
    leaving = of_edge[inside] + apart[chains.source[inside]]
    np.minimum.at(least, chains.leaves_at[inside] - 1, leaving)
    accumulate(np.minimum, least[::-1])
    least %= most
    return least
