"""Infers, from a graph's edges, which call of an executor read the result of which other."""

from collections import defaultdict

import numpy as np

from opclock.columns.arrays import NONE, latest_before, look_up, number_groups
from opclock.model.dependencies import DependencyKind
from opclock.model.events import HOST_WORK
from opclock.model.graph import MergedGraph
from opclock.model.trace import Trace


def add_data_dependencies(trace: Trace) -> None:
    """A call reads from its source's latest call that ended before it began, in the same step."""
    events = trace.events
    calls = np.flatnonzero(events.of_kind(*HOST_WORK) & (events.op != NONE))
    has_calls = np.bincount(events.op[calls], minlength=len(trace.operators)) > 0
    pairs = _operator_pairs(trace.graph, set(np.flatnonzero(has_calls).tolist()))
    if not pairs:
        return
    reader, source = np.array(sorted(pairs), np.int64).T
    # Repeat each call once for each operator that it reads.
    first = np.searchsorted(reader, events.op[calls])
    count = np.searchsorted(reader, events.op[calls], "right") - first
    target = np.repeat(np.arange(len(calls)), count)
    wanted = source[np.arange(len(target)) + np.repeat(first - np.cumsum(count) + count, count)]
    period, _ = number_groups(trace.rank_of(calls), events.step[calls])
    width = len(trace.operators)
    found = latest_before(
        period * width + events.op[calls],
        events.start[calls] + events.duration[calls],
        period[target] * width + wanted,
        events.start[calls[target]],
    )
    # Two calls of no length at one instant could each be taken for the other's source.
    found[events.start[calls[found]] == events.start[calls[target]]] = NONE
    trace.dependencies.add(look_up(calls, found), calls[target], DependencyKind.DATA, inferred=True)


def _operator_pairs(graph: MergedGraph, timed: set[int]) -> set[tuple[int, int]]:
    """Each reader with each of its sources. Edges lead on through nodes that were not timed."""
    sources: dict[int, list[int]] = defaultdict(list)
    for edge in graph.edges:
        sources[edge.target].append(edge.source)
    ops = [timed.intersection(merged.ops) if merged.call is None else () for merged in graph.nodes]
    pairs: set[tuple[int, int]] = set()
    for index, readers in enumerate(ops):
        pending = list(sources[index]) if readers else []
        seen = {index, *pending}
        while pending:
            node = pending.pop()
            pairs.update((reader, source) for reader in readers for source in ops[node])
            if not ops[node]:
                pending += (further := set(sources[node]) - seen)
                seen |= further
    return pairs
