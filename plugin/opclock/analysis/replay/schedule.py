"""Works out when each point of the dependency graph comes, given the length of each stretch.

Most points only follow the one before them on their track. Such a run of points is a *chain*,
and takes one running sum. Only the first point of each chain is worked out edge by edge.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.columns.arrays import NONE, Ints, Mask, look_up, max_by, min_by, occurs, run_starts
from opclock.memo import memoized
from opclock.model.trace import Trace

_NEVER = np.iinfo(np.int64).min // 2
_MOST_TIED = 8


@dataclass
class Chains:
    first: Ints
    """Each chain's first point."""
    of_point: Ints
    earliest: Ints
    """For each chain: its recorded time if it waits for nothing, and otherwise long ago."""
    source: Ints
    """From here on the columns are of the edges between chains, each after those that it needs."""
    target: Ints
    leaves_at: Ints
    """The point up to which the source's stretches must have run."""
    delay: Ints
    edge: Ints
    """Index into the graph's edges; NONE where the target only follows the source on its track."""


class Schedule(NamedTuple):
    time: Ints
    """Of each point."""
    length: Ints
    spare: Ints
    """For each edge of ``Chains``, how much later it could come and not delay its target."""


class Path(NamedTuple):
    """The stretches that one point waited for, in order. Times are on that point's clock."""

    point: Ints
    start: Ints
    end: Ints


@memoized
def chains_of(trace: Trace) -> Chains:
    graph = dependency_graph(trace)
    edges, opens_track = graph.edges, run_starts(graph.track)
    opens = opens_track | occurs(edges.target, len(opens_track))
    first, of_point = np.flatnonzero(opens), np.cumsum(opens, dtype=np.int32) - 1
    continued = np.flatnonzero(~opens_track[first])
    source: Ints = np.append(of_point[edges.source], continued - 1)
    target: Ints = np.append(of_point[edges.target], continued)
    place = _places_in_order(source, target, graph.time[first])
    # An edge that closes a circle cannot hold, as when clocks disagree. It is left out.
    rows = np.flatnonzero(place[source] < place[target])
    rows = rows[np.argsort(place[target[rows]], kind="stable")]
    return Chains(
        first,
        of_point,
        np.where(occurs(target[rows], len(first)), _NEVER, graph.time[first]),
        source[rows],
        target[rows],
        np.append(edges.source, first[continued])[rows],
        np.append(edges.delay, np.zeros(len(continued), np.int64))[rows],
        np.where(rows < len(edges.source), rows, NONE),
    )


def _places_in_order(source: Ints, target: Ints, time: Ints) -> Ints:
    """Each chain's place in a topological order. The order of time is one, if the clocks agree."""
    # Of chains that begin at the same time, each target goes behind its source.
    key = time * _MOST_TIED
    tied = np.flatnonzero((time[source] == time[target]) & (source != target))
    for _ in range(_MOST_TIED - 1):
        np.maximum.at(key, target[tied], key[source[tied]] + 1)
    order = np.argsort(key, kind="stable")
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order))
    if (place[source] > place[target]).any():
        place[_sorted_topologically(source, target, order)] = np.arange(len(order))
    return place


def _sorted_topologically(source: Ints, target: Ints, by_time: Ints) -> list[int]:
    """Kahn's algorithm. Where a circle stops it, it takes the earliest chain that is left."""
    source, target = source[source != target], target[source != target]
    followers = target[np.argsort(source, kind="stable")].tolist()
    bounds = np.append(0, np.cumsum(np.bincount(source, minlength=len(by_time)))).tolist()
    counts = np.bincount(target, minlength=len(by_time))
    pending, order = counts.tolist(), []
    for forced in [*np.flatnonzero(counts == 0).tolist(), *by_time.tolist()]:
        if pending[forced] < 0:
            continue
        ready = [forced]
        pending[forced] = -1
        for chain in ready:
            for follower in followers[bounds[chain] : bounds[chain + 1]]:
                if pending[follower] == 1:
                    pending[follower] = -1
                    ready.append(follower)
                else:
                    pending[follower] -= 1
        order += ready
    return order


def replay(trace: Trace, length: Ints, removed: Mask | None = None) -> Schedule:
    """Start everything as early as its dependencies allow. ``removed`` marks edges to ignore."""
    chains = chains_of(trace)
    elapsed = np.append(0, np.cumsum(length))
    before_chain = elapsed[chains.first]
    weight = elapsed[chains.leaves_at] - before_chain[chains.source] + chains.delay
    if removed is not None:
        weight[look_up(removed, chains.edge, False)] = _NEVER // 2
    began = dependency_graph(trace).time[chains.first]
    # The recorded times need no working out if each already is the latest that its edges give.
    reached = max_by(chains.target, began[chains.source] + weight, len(began), _NEVER)
    if (np.maximum(reached, chains.earliest) != began).any():
        began = _earliest_starts(chains, weight)
    time = (began - before_chain)[chains.of_point] + elapsed[:-1]
    return Schedule(time, length, began[chains.target] - began[chains.source] - weight)


def _earliest_starts(chains: Chains, weight: Ints) -> Ints:
    times = chains.earliest.tolist()
    edges = zip(chains.source.data, chains.target.data, weight.data, strict=True)
    for source, target, after in edges:
        if (reached := times[source] + after) > times[target]:
            times[target] = reached
    return np.array(times, np.int64)


@memoized
def unchanged(trace: Trace) -> Schedule:
    return replay(trace, dependency_graph(trace).length)


def last_points(trace: Trace) -> dict[int, int]:
    """The point at which each rank's recording ends."""
    ends = dependency_graph(trace).window_points[:, 1].tolist()
    return {window.rank: end for window, end in zip(trace.windows, ends, strict=True)}


def deciding_edges(trace: Trace, schedule: Schedule, ends: list[int]) -> Iterator[Ints]:
    """For each of these points, the edges of ``Chains`` that lead to it and came last."""
    chains = chains_of(trace)
    deciding = np.full(len(chains.first), NONE)
    # Of edges that came at once, the later ones in this order win: those on the same track.
    tight = np.flatnonzero(schedule.spare == 0)
    tight = tight[np.argsort(_preference(trace, chains.edge[tight]), kind="stable")]
    deciding[chains.target[tight]] = tight
    before = deciding[chains.source].data
    for end in ends:
        walked, edge = array("q"), int(deciding[chains.of_point[end]])
        while edge != NONE:
            walked.append(edge)
            edge = before[edge]
        yield np.frombuffer(walked, np.int64)[::-1]


def longest_paths(trace: Trace, schedule: Schedule, ends: list[int]) -> list[Path]:
    graph, chains, paths = dependency_graph(trace), chains_of(trace), []
    for end, taken in zip(ends, deciding_edges(trace, schedule, ends), strict=True):
        first = chains.first[chains.source[taken]]
        edges = chains.edge[taken]
        reason = look_up(graph.edges.reason, edges, Reason.SEQUENCE)
        loads = reason == Reason.LOADER
        counts = chains.leaves_at[taken] - first + loads
        point = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
        shift = np.cumsum((chains.delay[taken] * (reason == Reason.COLLECTIVE))[::-1])[::-1]
        start, length = schedule.time[point] + np.repeat(shift, counts), schedule.length[point]
        # A loader's pace is one more stretch, which counts under the wait for its batch.
        loading = np.cumsum(counts)[loads] - 1
        point[loading] = graph.edges.target[edges[loads]] - 1
        length[loading] = chains.delay[taken[loads]]
        stop = start + length
        # Where work overlaps, each stretch counts until the one that waited for it begins.
        bounds = np.minimum.accumulate(np.append(start, schedule.time[end])[::-1])[::-1]
        start, stop = bounds[:-1], np.minimum(stop, bounds[1:])
        kept = stop > start
        paths.append(Path(point[kept], start[kept], stop[kept]))
    return paths


def _preference(trace: Trace, edge: Ints) -> Ints:
    reason = look_up(dependency_graph(trace).edges.reason, edge, Reason.SEQUENCE)
    return np.where(edge == NONE, np.uint8(2), reason == Reason.STREAM_ORDER)


def slack_of_stretches(trace: Trace) -> Ints:
    """For each point, how much longer its stretch could take before a rank ends later."""
    chains, schedule = chains_of(trace), unchanged(trace)
    count = len(chains.first)
    most = np.iinfo(np.int64).max // (count + 1)
    slack = [most] * count
    for end in last_points(trace).values():
        slack[chains.of_point[end]] = 0
    backwards = (column[::-1].tolist() for column in (chains.source, chains.target, schedule.spare))
    for source, target, spare in zip(*backwards, strict=True):
        if (allowed := slack[target] + spare) < slack[source]:
            slack[source] = allowed
    # A stretch delays every edge that leaves its chain after it.
    of_edge = np.array(slack, np.int64)[chains.target] + schedule.spare
    inside = chains.leaves_at > chains.first[chains.source]
    leaving = min_by(chains.leaves_at[inside] - 1, of_edge[inside], len(chains.of_point))
    apart = chains.of_point.astype(np.int64) * most
    least: Ints = np.minimum.accumulate((np.minimum(leaving, most - 1) + apart)[::-1])[::-1] - apart
    return least
