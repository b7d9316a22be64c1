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
from opclock.analysis.replay.graph import GAP, dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.analysis.replay.selections import calls_of_events, selected_stretches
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
    places_of,
    ranges,
    sum_by,
)
from opclock.columns.blocks import blocks, in_blocks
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
    stretches: Mask
    """For each point of the graph, whether the change touches it."""
    factor: float | Floats
    """One for all of those points, or one for each."""
    removed: Mask | None = None
    """For each edge."""

    def within(self, stretches: Mask) -> "Effect":
        """The same factors, on these stretches alone."""
        kept = stretches[self.stretches]
        return Effect(self.stretches & stretches, np.broadcast_to(self.factor, len(kept))[kept])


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
        return Effect(selected_stretches(trace, change.what), change.factor)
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


def without_events(trace: Trace, rows: Ints) -> Effect:
    """These events take no time, nor does anything on their threads while they last."""
    graph, events = dependency_graph(trace), trace.events
    track, start = graph.axis.track_of(rows), events.start[rows]
    gone = union(*(graph.axis.key(track, time) for time in (start, start + events.duration[rows])))
    first = np.maximum(np.searchsorted(graph.key, gone.start, "right") - 1, 0)
    touched = occurs(ranges(first, np.searchsorted(graph.key, gone.end) - first), len(graph.key))
    key, length = graph.key[touched], graph.length[touched]
    covered = gone.covered(key, key + length)
    touched[np.flatnonzero(touched)] = covered > 0
    return Effect(touched, 1 - covered[covered > 0] / length[covered > 0])


def scaled_events(trace: Trace, rows: Ints, factors: Floats) -> Effect:
    """Each of these events' own time is multiplied by its factor."""
    row_of_event = np.full(len(trace.events), NONE, np.int32)
    row_of_event[rows] = np.arange(len(rows))
    return _by_row(look_up(row_of_event, dependency_graph(trace).event), factors)


def scaled_counts(trace: Trace, rows: Ints, factors: Floats) -> Effect:
    """The time that each of these rows of ``CallCounts`` stands for is multiplied by its factor."""
    graph, counts = dependency_graph(trace), call_counts(trace)
    of_row = np.full(len(counts.call), np.nan)
    of_row[rows] = factors
    row = look_up(look_up(counts.counted_under, calls_of_events(trace)), graph.event)
    computes = np.where(
        look_up(counts.on_device, row, False),
        graph.kind == Kind.KERNEL,
        is_among(graph.kind, (Kind.OPERATOR, Kind.INNER_CPU)),
    )
    row[~computes] = NONE
    return _by_row(row, of_row)


def _by_row(row: Ints, factors: Floats) -> Effect:
    """Each point takes its row's factor, unless the row is NONE or the factor NaN."""
    touched = look_up(~np.isnan(factors), row, False)
    return Effect(touched, factors[row[touched]])


def _as_cuda_graph(trace: Trace) -> Effect:
    """From a step's first launch of a kernel to its last, the host dispatches nothing."""
    graph, events = dependency_graph(trace), trace.events
    on_gpu = np.array([lane.device.startswith("GPU") for lane in trace.lanes], np.bool_)
    launch = launch_of(events, np.flatnonzero(events.of_kind(*KERNELS) & on_gpu[events.lane]))
    launch = launch[look_up(events.kind, launch, 0) == Kind.LAUNCH]
    # A launch of several kernels is a graph's already.
    singles = np.flatnonzero(np.bincount(launch, minlength=1) == 1)
    if not len(singles):
        return Effect(np.zeros(len(graph.key), np.bool_), 0)
    rank, called = trace.rank_of(singles), events.start[singles]
    step, first = number_groups(rank, events.step[singles])
    since = min_by(step, called, len(first))
    until = max_by(step, called + events.duration[singles], len(first), int(called.min()))
    is_work = events.of_kind(*HOST_WORK)
    outermost = nearest(events.parent, is_work & (nearest_above(events.parent, is_work) == NONE))
    computes = (events.duration > _LONGEST_DISPATCH_NS) & ~occurs(outermost[launch], len(events))
    stays = look_up(computes, outermost, False)
    stays |= occurs(launch, len(events)) & ~occurs(singles, len(events))

    captured = is_among(graph.kind, (Kind.OPERATOR, Kind.LAUNCH))
    captured |= (graph.kind == GAP) & (graph.length <= _LONGEST_DISPATCH_NS)
    captured[graph.thread_points :] = False
    captured &= ~look_up(stays, graph.event, False)
    for block in blocks(graph.thread_points):
        points = block.start + np.flatnonzero(captured[block])
        time = graph.time_of(points)
        around = latest_before(rank[first], since, graph.rank_of(points), time)
        captured[points] = (around != NONE) & (time < until[around])
    return Effect(captured, 0)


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
    return Effect(waits, 0, removed)


def _prefetched(trace: Trace) -> Effect:
    return Effect(selected_stretches(trace, "input"), 0)


def _with_hidden_copies(trace: Trace) -> Effect:
    """As much of the copying as the kernels leave time for takes no time."""
    graph = dependency_graph(trace)
    copies = is_among(graph.kind, (Kind.H2D, Kind.D2H))
    computing = int(graph.length[graph.kind == Kind.KERNEL].sum())
    # The two directions have an engine each.
    copying = max(int(graph.length[graph.kind == kind].sum()) for kind in (Kind.H2D, Kind.D2H))
    return Effect(copies, max(1 - computing / max(copying, 1), 0))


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
    return effect if within is None else effect.within(within)


def straggler_of(trace: Trace) -> int | None:
    """The rank that the others wait for longest in matched collectives."""
    late = arrivals(trace, WHOLE_RUN) if len(trace.ranks) > 1 else []
    return late[0].rank if late and late[0].awaited_ns else None


def _without_straggler(trace: Trace) -> Effect:
    """Each of its operators, and the time between them, is no slower than on the median rank."""
    graph, events = dependency_graph(trace), trace.events
    if (straggler := straggler_of(trace)) is None:
        return Effect(np.zeros(len(graph.key), np.bool_), 1)
    op_of_event, kinds = look_up(events.op, events.call), len(Kind)
    group = in_blocks(
        lambda event, kind: (look_up(op_of_event, event) + 1) * kinds + kind,
        graph.event,
        graph.kind,
    )
    used = occurs(group, (len(trace.operators) + 1) * kinds)
    group, ranks = places_of(used)[group], trace.ranks
    times = np.zeros((len(ranks), np.count_nonzero(used)), np.int64)
    for index, rank in enumerate(ranks):
        on_rank = graph.on_rank(rank)
        times[index] = sum_by(group[on_rank], graph.length[on_rank], times.shape[1])
    own = times[ranks.index(straggler)]
    usual = np.median(np.delete(times, ranks.index(straggler), axis=0), axis=0)
    factor = usual / np.maximum(own, 1)
    slower = graph.on_rank(straggler) & (factor < 1)[group]
    slower &= ~selected_stretches(trace, "communication")
    return Effect(slower, factor[group[slower]])


_WITHOUT_ARGUMENT: dict[str, Callable[[Trace], Effect]] = {
    "cuda-graph": _as_cuda_graph,
    "prefetch": _prefetched,
    "hide-copies": _with_hidden_copies,
    "no-straggler": _without_straggler,
}
NAMED_CHANGES = (*_WITHOUT_ARGUMENT, "no-sync", "roof")
