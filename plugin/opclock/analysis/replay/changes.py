"""Changes to a run, as factors on the stretches of its dependency graph and edges to remove."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from opclock.analysis.collectives.table import arrivals
from opclock.analysis.efficiency.counts import call_counts, has_tensors
from opclock.analysis.efficiency.limits import call_limits
from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks
from opclock.analysis.efficiency.sums import LATENCY_NS
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.replay.graph import GAP, dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.analysis.replay.selections import selected_stretches
from opclock.analysis.subset import WHOLE_RUN
from opclock.columns.arrays import (
    NONE,
    Floats,
    Ints,
    Mask,
    latest_before,
    look_up,
    max_by,
    min_by,
    number_groups,
    occurs,
    sum_by,
)
from opclock.columns.hierarchy import nearest, nearest_above
from opclock.columns.intervals import union
from opclock.model.errors import QueryError
from opclock.model.events import HOST_WORK, KERNELS, LAUNCHED_WORK, Kind, is_among
from opclock.model.launches import launch_of
from opclock.model.trace import Trace

_LARGEST_FACTOR = 1000
_LONGEST_DISPATCH_NS = 1_000_000
"""Host time that launches nothing and lasts longer is real work, which no graph would replace."""


class Change(NamedTuple):
    what: str
    factor: float | None = None
    """None: ``what`` is a named change."""

    def __str__(self) -> str:
        return self.what if self.factor is None else f"{self.what}={self.factor:g}"


class Scenario(NamedTuple):
    changes: tuple[Change, ...]
    peaks: GivenPeaks = NOT_GIVEN


class Effect(NamedTuple):
    factor: Floats
    """For each point of the graph. NaN where the change does not touch it."""
    removed: Mask | None = None
    """For each edge."""


def parse_changes(scales: Iterable[str], named: Iterable[str]) -> tuple[Change, ...]:
    changes = []
    for text in scales:
        what, _, written = text.rpartition("=")
        try:
            factor = float(written)
        except ValueError:
            factor = math.nan
        if not what or not 0 <= factor <= _LARGEST_FACTOR:
            raise QueryError(
                f"cannot scale {text!r}: write WHAT=FACTOR with a factor from 0 to "
                f"{_LARGEST_FACTOR}, such as kernel:gemm=0.5 for twice as fast"
            )
        changes.append(Change(what, factor))
    return (*changes, *map(Change, named))


def effect_of(trace: Trace, change: Change, peaks: GivenPeaks = NOT_GIVEN) -> Effect:
    if change.factor is not None:
        return scaled(selected_stretches(trace, change.what), change.factor)
    name, colon, what = change.what.partition(":")
    if name == "roof":
        return _at_roof(trace, selected_stretches(trace, what) if colon else None, peaks)
    if name == "no-sync":
        return _without_syncs(trace, what if colon else None)
    if change.what not in _WITHOUT_ARGUMENT:
        raise QueryError(
            f"there is no change {change.what!r}: choose one of {', '.join(_WITHOUT_ARGUMENT)}, "
            "no-sync[:OPERATOR] or roof[:WHAT]"
        )
    return _WITHOUT_ARGUMENT[name](trace)


def scaled(stretches: Mask, factor: float | Floats) -> Effect:
    return Effect(np.where(stretches, factor, np.nan))


def without_events(trace: Trace, rows: Ints) -> Effect:
    """These events take no time, nor does anything on their threads while they last."""
    graph, events = dependency_graph(trace), trace.events
    track, start = graph.tracks.track_of(rows), events.start[rows]
    gone = union(
        *(graph.tracks.key(track, time) for time in (start, start + events.duration[rows]))
    )
    covered = gone.covered(graph.key, graph.key + graph.length)
    return scaled(covered > 0, 1 - covered / np.maximum(graph.length, 1))


def scaled_events(trace: Trace, rows: Ints, factors: Floats) -> Effect:
    """Each of these events' own time is multiplied by its factor."""
    of_event = np.full(len(trace.events) + 1, np.nan)
    of_event[rows] = factors
    return Effect(of_event[dependency_graph(trace).event])


def scaled_counts(trace: Trace, rows: Ints, factors: Floats) -> Effect:
    """The time that each of these rows of ``CallCounts`` stands for is multiplied by its factor."""
    graph, counts = dependency_graph(trace), call_counts(trace)
    of_row = np.full(len(counts.call) + 1, np.nan)
    of_row[rows] = factors
    points = np.flatnonzero(graph.event != NONE)
    row = look_up(counts.counted_under, operator_calls(trace).of_events(trace, graph.event[points]))
    computes = np.where(
        np.append(counts.on_device, False)[row],
        graph.kind[points] == Kind.KERNEL,
        is_among(graph.kind[points], (Kind.OPERATOR, Kind.INNER_CPU)),
    )
    factor = np.full(len(graph.key), np.nan)
    factor[points[computes]] = of_row[row[computes]]
    return Effect(factor)


def _as_cuda_graph(trace: Trace) -> Effect:
    """From a step's first launch of a kernel to its last, the host dispatches nothing."""
    graph, events = dependency_graph(trace), trace.events
    launch = launch_of(events, np.flatnonzero(events.of_kind(*KERNELS)))
    launch = launch[look_up(events.kind, launch, 0) == Kind.LAUNCH]
    # A launch of several kernels is a graph's already.
    singles = np.flatnonzero(np.bincount(launch, minlength=1) == 1)
    if not len(singles):
        return scaled(np.zeros(len(graph.key), np.bool_), 0)
    rank, called = trace.rank_of(singles), events.start[singles]
    step, first = number_groups(rank, events.step[singles])
    since = min_by(step, called, len(first))
    until = max_by(step, called + events.duration[singles], len(first), int(called.min()))
    around = latest_before(rank[first], since, graph.rank, graph.time)
    captured = graph.on_thread & (around != NONE) & (graph.time < until[around])
    captured &= is_among(graph.kind, (Kind.OPERATOR, Kind.LAUNCH, Kind(int(GAP))))
    captured &= ~look_up(
        occurs(launch, len(events)) & ~occurs(singles, len(events)), graph.event, 0
    )

    is_work = events.of_kind(*HOST_WORK)
    outermost = nearest(events.parent, is_work & (nearest_above(events.parent, is_work) == NONE))
    computes = (events.duration > _LONGEST_DISPATCH_NS) & ~occurs(outermost[launch], len(events))
    captured &= ~look_up(computes, look_up(outermost, graph.event), False)
    captured &= (graph.kind != GAP) | (graph.length <= _LONGEST_DISPATCH_NS)
    return scaled(captured, 0)


def _without_syncs(trace: Trace, operator: str | None) -> Effect:
    """The host no longer waits in mid-step; or, with an ``operator``, in any call of that."""
    graph, events = dependency_graph(trace), trace.events
    edges = graph.edges
    rows = np.flatnonzero(edges.reason == Reason.HOST_WAIT)
    call = graph.event[edges.target[rows] - 1]
    rows, call = rows[call != NONE], call[call != NONE]
    if operator is None:
        launch = launch_of(events, np.flatnonzero(events.of_kind(*KERNELS)))
        launch = launch[launch != NONE]
        step = number_groups(
            trace.rank_of(np.append(call, launch)), events.step[np.append(call, launch)]
        )[0]
        last = max_by(step[len(call) :], events.start[launch], len(step), np.iinfo(np.int64).min)
        chosen = events.start[call] < last[step[: len(call)]]
        # A launch into a full queue is no synchronisation that the program asks for.
        chosen &= ~occurs(launch, len(events))[call]
    else:
        is_named = np.array([operator in (op.name, op.type) for op in trace.operators], np.bool_)
        if not is_named.any():
            raise QueryError(f"the run has no operator {operator!r}")
        heads = look_up(is_named, events.op, False) & ~events.of_kind(*LAUNCHED_WORK)
        chosen = nearest(events.parent, heads)[call] != NONE
    waits = graph.is_wait & look_up(occurs(call[chosen], len(events)), graph.event, False)
    removed = occurs(rows[chosen], len(edges.source)) if chosen.any() else None
    return Effect(scaled(waits, 0).factor, removed)


def _prefetched(trace: Trace) -> Effect:
    return scaled(selected_stretches(trace, "input"), 0)


def _with_hidden_copies(trace: Trace) -> Effect:
    """As much of the copying as the kernels leave time for takes no time."""
    graph = dependency_graph(trace)
    copies = is_among(graph.kind, (Kind.H2D, Kind.D2H))
    computing = int(graph.length[graph.kind == Kind.KERNEL].sum())
    # The two directions have an engine each.
    copying = max(int(graph.length[graph.kind == kind].sum()) for kind in (Kind.H2D, Kind.D2H))
    return scaled(copies, max(1 - computing / max(copying, 1), 0))


def knows_roofs(trace: Trace, peaks: GivenPeaks) -> bool:
    return has_tensors(trace) and not np.isnan(call_limits(trace, peaks).roof_ns).all()


def _at_roof(trace: Trace, within: Mask | None, peaks: GivenPeaks) -> Effect:
    if not knows_roofs(trace, peaks):
        raise QueryError(
            "no roof is known: give the device's peak FLOP/s and bandwidth"
            if has_tensors(trace)
            else "no roof is known: the run recorded no shapes to count FLOPs from"
        )
    counts, roof_ns = call_counts(trace), call_limits(trace, peaks).roof_ns
    least = np.maximum(roof_ns, LATENCY_NS * counts.repeats)
    kept = np.minimum(least / np.maximum(counts.time_ns, 1), 1)
    effect = scaled_counts(trace, np.arange(len(kept)), kept)
    return effect if within is None else scaled(within, effect.factor)


def straggler_of(trace: Trace) -> int | None:
    """The rank that the others wait for longest in matched collectives."""
    late = arrivals(trace, WHOLE_RUN) if len(trace.ranks) > 1 else []
    return late[0].rank if late and late[0].awaited_ns else None


def _without_straggler(trace: Trace) -> Effect:
    """Each of its operators, and the time between them, is no slower than on the median rank."""
    graph, events = dependency_graph(trace), trace.events
    if (straggler := straggler_of(trace)) is None:
        return scaled(np.zeros(len(graph.key), np.bool_), 1)
    op: Ints = look_up(events.op, look_up(events.call, graph.event))
    group, first = number_groups(op, graph.kind)
    rank, ranks = graph.rank, trace.ranks
    cell = np.searchsorted(ranks, rank) * len(first) + group
    times = sum_by(cell, graph.length, len(ranks) * len(first)).reshape(len(ranks), -1)
    own = times[ranks.index(straggler)]
    usual = np.median(np.delete(times, ranks.index(straggler), axis=0), axis=0)
    factor = (usual / np.maximum(own, 1))[group]
    slower = (rank == straggler) & (factor < 1) & ~selected_stretches(trace, "communication")
    return scaled(slower, factor)


_WITHOUT_ARGUMENT: dict[str, Callable[[Trace], Effect]] = {
    "cuda-graph": _as_cuda_graph,
    "prefetch": _prefetched,
    "hide-copies": _with_hidden_copies,
    "no-straggler": _without_straggler,
}
NAMED_CHANGES = (*_WITHOUT_ARGUMENT, "no-sync", "roof")
