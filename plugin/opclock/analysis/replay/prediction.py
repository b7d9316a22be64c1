"""Replays a run with some changes, and reads wall time, steps and the next limit off the result."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from opclock.analysis.replay.changes import Effect, Scenario, effect_of
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.analysis.replay.schedule import Schedule, replay, unchanged
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Ints, Mask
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
    def of(cls, trace: Trace, time: Ints) -> "Periods":
        graph = dependency_graph(trace)
        return cls(time[graph.window_points], time[graph.step_points])

    def times(self, trace: Trace, subset: Subset) -> dict[int, Intervals]:
        """The stretches of each rank's clock that a subset stands for."""
        if subset.is_of_steps(trace):
            chosen = np.array(subset.holds(trace), np.bool_)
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
    graph = dependency_graph(trace)
    factors, changed = np.ones(len(graph.key)), np.zeros(len(graph.key), np.bool_)
    removed = np.zeros(len(graph.edges.source), np.bool_)
    for effect in effects:
        touched = ~np.isnan(effect.factor)
        np.multiply(factors, effect.factor, out=factors, where=touched)
        changed |= touched
        if effect.removed is not None:
            removed |= effect.removed
    # A change to the waits for input says how long they are, in place of the loader's old pace.
    paced = np.flatnonzero(graph.edges.reason == Reason.LOADER)
    removed[paced] |= factors[graph.edges.target[paced] - 1] < 1
    if not changed.any() and not removed.any():
        return Prediction(unchanged(trace), changed)
    length = np.rint(graph.length * factors).astype(np.int64)
    return Prediction(replay(trace, length, removed if removed.any() else None), changed)
