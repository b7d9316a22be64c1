"""Shrinks the dependency graph to the few places at which a replay must go edge by edge.

Most points only follow the one before them on their track. Such a run of points is a *chain*, and
takes one running sum. Most chains, in turn, lead only to the next, as the kernels of a stream do.
Such a run of chains is a *series*, and takes one running maximum.
"""

import itertools
from array import array
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.columns.arrays import LONG_AGO, NONE, Ints, occurs, run_starts
from opclock.memo import memoized
from opclock.model.trace import Trace

_MOST_TIED = 8


class Series(NamedTuple):
    first: Ints
    """Each one's first chain."""
    of_chain: Ints
    bundles: Ints
    """The first of each run of edges of ``Chains`` that join the same two series."""
    order: Ints
    """Those bundles, each after the ones that it needs."""
    source: Ints
    """The series at their ends, in that order."""
    target: Ints

    @property
    def last(self) -> Ints:
        return np.append(self.first - 1, len(self.of_chain) - 1)[1:]


@dataclass
class Chains:
    first: Ints
    """Each chain's first point."""
    earliest: Ints
    """For each chain: its recorded time if it waits for nothing, and otherwise long ago."""
    source: Ints
    """These five columns are of the edges between chains. Those of a stream or track come last."""
    target: Ints
    leaves_at: Ints
    """The point up to which the source's stretches must have run."""
    delay: Ints
    edge: Ints
    """Index into the graph's edges; NONE where the target only follows the source on its track."""
    by_leaving: Ints
    """Those edges, in order of ``leaves_at``."""
    crossing: int
    """So many edges lead from one series to another. The rest are within one."""
    series: Series

    def of_points(self, points: Ints) -> Ints:
        return np.searchsorted(self.first, points, "right") - 1


@memoized
def chains_of(trace: Trace) -> Chains:
    graph = dependency_graph(trace)
    edges, opens_track = graph.edges, occurs(graph.first_point, len(graph.key))
    first = np.flatnonzero(opens_track | occurs(edges.target, len(opens_track)))
    count, continued = len(first), np.flatnonzero(~opens_track[first]).astype(np.int32)
    of_point = np.repeat(np.arange(count, dtype=np.int32), np.diff(first, append=len(graph.key)))
    source: Ints = np.append(of_point[edges.source], continued - 1)
    target: Ints = np.append(of_point[edges.target], continued)
    del of_point
    time = graph.key[first] + graph.time_less_key[np.cumsum(opens_track[first]) - 1]
    place = _places_in_order(source, target, time)
    # An edge that closes a circle cannot hold, as when clocks disagree. It is left out.
    holds = place[source] < place[target]

    in_line = np.append(edges.reason == Reason.STREAM_ORDER, np.ones(len(continued), np.bool_))
    leads_to_one = np.bincount(source[holds], minlength=count) == 1
    inner = in_line & (target == source + 1) & leads_to_one[source]
    parts = [np.flatnonzero(holds & part) for part in (~in_line, in_line & ~inner, inner)]
    rows, crossing = np.concatenate(parts), len(parts[0]) + len(parts[1])
    source, target = source[rows], target[rows]
    leaves_at = np.append(edges.source, first[continued].astype(np.int32))[rows]
    return Chains(
        first,
        np.where(occurs(target, count), LONG_AGO, time),
        source,
        target,
        leaves_at,
        np.append(edges.delay, np.zeros(len(continued), np.int64))[rows],
        np.where(rows < len(edges.source), rows, NONE).astype(np.int32),
        np.argsort(leaves_at, kind="stable").astype(np.int32),
        crossing,
        _series(source, target, crossing, place),
    )


def _series(source: Ints, target: Ints, crossing: int, place: Ints) -> Series:
    opens = ~occurs(target[crossing:], len(place))
    of_chain = np.cumsum(opens, dtype=np.int32) - 1
    source, target = of_chain[source[:crossing]], of_chain[target[:crossing]]
    bundles = np.flatnonzero(run_starts(source, target))
    source, target = source[bundles], target[bundles]
    # Edges leave a series only from its last chain, so that one's place is the series' own.
    order = np.argsort(place[np.roll(opens, -1)][target], kind="stable")
    return Series(np.flatnonzero(opens), of_chain, bundles, order, source[order], target[order])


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


def _sorted_topologically(source: Ints, target: Ints, by_time: Ints) -> Ints:
    """Kahn's algorithm. Where a circle stops it, it takes the earliest chain that is left."""
    source, target = source[source != target], target[source != target]
    followers = target[np.argsort(source, kind="stable")].data
    bounds = np.append(0, np.cumsum(np.bincount(source, minlength=len(by_time)))).data
    counts = np.bincount(target, minlength=len(by_time))
    pending, order = counts.tolist(), array("q")
    for forced in itertools.chain(np.flatnonzero(counts == 0).data, by_time.data):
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
        order.extend(ready)
    return np.frombuffer(order, np.int64)
