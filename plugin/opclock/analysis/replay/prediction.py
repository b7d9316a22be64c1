"""Replays a run with some changes, and reads wall time, steps and the next limit off the result."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from opclock.analysis.replay.chains import chains_of
from opclock.analysis.replay.changes import Effect, Scenario, effect_of
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.analysis.replay.schedule import Schedule, replay, unchanged
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Floats, Ints, Mask, narrowed
from opclock.columns.blocks import blocks
from opclock.columns.intervals import Intervals, union
from opclock.model.trace import Trace


class Prediction(NamedTuple):
    schedule: Schedule
    changed: Mask
    """Over the graph's points."""


class Periods(NamedTuple):
    """When each window and each step's period starts and ends, in a row of two."""

    windows: Ints
    steps: Ints

    @classmethod
    def of(cls, trace: Trace, schedule: Schedule) -> "Periods":
        # Each of these points is a lone instant, and so a chain of its own.
        graph, chain = dependency_graph(trace), chains_of(trace).of_points
        return cls(*(schedule.began[chain(at)] for at in (graph.window_points, graph.step_points)))

    def times(self, trace: Trace, subset: Subset) -> dict[int, Intervals]:
        """The stretches of each rank's clock that a subset stands for."""
        if subset.is_of_steps(trace):
            chosen = subset.holds(trace)
            spans, ranks = self.steps[chosen], [step.rank for step in subset.steps(trace)]
        else:
            spans, ranks = self.windows, [window.rank for window in trace.windows]
        return {rank: union(*spans[np.equal(ranks, rank)].T) for rank in subset.ranks(trace)}

    def wall_ns(self, trace: Trace, subset: Subset) -> int:
        """For several ranks, their mean."""
        times = self.times(trace, subset)
        return sum(time.total for time in times.values()) // len(times)


def predict(trace: Trace, scenario: Scenario) -> Prediction:
    return with_effects(trace, (effect_of(trace, one, scenario.peaks) for one in scenario.changes))


def with_effects(trace: Trace, effects: Iterable[Effect]) -> Prediction:
    """Where two changes touch the same stretch, their factors multiply."""
    graph, effects = dependency_graph(trace), list(effects)
    changed = np.zeros(len(graph.key), np.bool_)
    removed = np.zeros(len(graph.edges.source), np.bool_)
    for effect in effects:
        changed |= effect.stretches
        if effect.removed is not None:
            removed |= effect.removed
    if not changed.any() and not removed.any():
        return Prediction(unchanged(trace), changed)
    length, is_faster = graph.length.copy(), np.zeros(len(changed), np.bool_)
    for points, factor in _factors(effects, changed):
        scaled = narrowed(np.rint(graph.length[points] * factor).astype(np.int64))
        length = length.astype(np.promote_types(length.dtype, scaled.dtype), copy=False)
        length[points], is_faster[points] = scaled, factor < 1
    # A change to the waits for input says how long they are, in place of the loader's old pace.
    paced = np.flatnonzero(graph.edges.reason == Reason.LOADER)
    removed[paced] |= is_faster[graph.edges.target[paced] - 1]
    return Prediction(replay(trace, length, removed if removed.any() else None), changed)


def _factors(effects: list[Effect], changed: Mask) -> Iterator[tuple[Ints, Floats]]:
    """The changed points, a block at a time, and the product of each one's factors."""
    left = [np.broadcast_to(one.factor, int(np.count_nonzero(one.stretches))) for one in effects]
    for block in blocks(len(changed)):
        points = block.start + np.flatnonzero(changed[block])
        product = np.ones(len(points))
        for index, effect in enumerate(effects):
            own = effect.stretches[points]
            count = np.count_nonzero(own)
            product[own if count < len(points) else ...] *= left[index][:count]
            left[index] = left[index][count:]
        yield points, product
