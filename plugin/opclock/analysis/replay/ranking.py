"""What each change would save by itself, beside what simple multiplication suggests."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.efficiency.roofs import GivenPeaks
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.replay.changes import NAMED_CHANGES, Change, Scenario, effect_of, knows_roofs
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.prediction import Periods, Prediction, predict, with_effects
from opclock.analysis.replay.selections import ACTIVITIES, calls_of_events, selected_stretches
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, latest_before, look_up, occurs, run_starts, sum_by
from opclock.columns.blocks import blocks
from opclock.memo import stored
from opclock.model.trace import Trace

_TYPES_TRIED = 10
_LEAST_SHARE = 0.005


class Outcome(NamedTuple):
    """What is kept of a replay: enough to answer for any steps and ranks."""

    periods: Periods
    times: Ints
    """For each step and then each window: the time of what was changed, and how much less it is."""
    is_empty: bool
    """The change touched nothing."""

    @classmethod
    def of(cls, trace: Trace, prediction: Prediction) -> "Outcome":
        graph, steps = dependency_graph(trace), trace.steps
        spans = [(one.rank, one.start - one.lead_ns, one.until) for one in steps]
        rank, since, until = np.array(spans, np.int64).reshape(-1, 3).T
        # The first row is for what ran in no step.
        times = np.zeros((2, 1 + len(steps) + len(trace.windows)), np.int64)
        for block in blocks(len(graph.key)):
            points = block.start + np.flatnonzero(prediction.changed[block])
            event, window = graph.event[points], graph.window[points]
            step = look_up(trace.events.step, event)
            if steps and len(gaps := np.flatnonzero(event == NONE)):
                time = graph.time_of(points[gaps])
                found = latest_before(rank, since, graph.rank_of(points[gaps]), time)
                step[gaps] = np.where(time < until[found], found, NONE)
            first = np.flatnonzero(run_starts(step, window))
            rows = np.append(step[first] + 1, window[first].astype(np.int64) + 1 + len(steps))
            length = graph.length[points].astype(np.int64)
            less = length - prediction.schedule.length[points]
            for sums, column in zip(times, (length, less), strict=True):
                np.add.at(sums, rows, np.tile(np.add.reduceat(column, first), 2))
        periods = Periods.of(trace, prediction.schedule)
        return cls(periods, times[:, 1:].T.copy(), not prediction.changed.any())

    def changed_ns(self, trace: Trace, subset: Subset) -> tuple[int, int]:
        """The two ``times`` within a subset. For several ranks, their mean."""
        of_steps = subset.is_of_steps(trace)
        steps = subset.holds(trace) & of_steps
        windows = [not of_steps and subset.rank in (None, one.rank) for one in trace.windows]
        whole, less = self.times[np.append(steps, np.array(windows, np.bool_))].sum(axis=0) // len(
            subset.ranks(trace)
        )
        return int(whole), int(less)


@stored
def halving(trace: Trace) -> list[tuple[Change, Outcome]]:
    """What halving each activity does, and each of the operator types that take longest."""
    changes = [Change(what, 0.5) for what in _candidates(trace)]
    return [(one, Outcome.of(trace, predict(trace, Scenario((one,))))) for one in changes]


@stored
def named_outcomes(trace: Trace, peaks: GivenPeaks) -> list[tuple[Change, Outcome]]:
    """What each named change does, of those that apply to the run."""
    outcomes = []
    for change in map(Change, NAMED_CHANGES):
        if change.what != "roof" or knows_roofs(trace, peaks):
            effect = effect_of(trace, change, peaks)
            if effect.removed is not None or effect.stretches.any():
                outcomes.append((change, Outcome.of(trace, with_effects(trace, [effect]))))
    return outcomes


def _candidates(trace: Trace) -> list[str]:
    graph = dependency_graph(trace)
    least = _LEAST_SHARE * sum(window.end - window.start for window in trace.windows)
    sums = ((graph.length * selected_stretches(trace, what)).sum() for what in ACTIVITIES)
    activities = [what for what, time in zip(ACTIVITIES, sums, strict=True) if time > least]
    # Beside a device, a type's time is that of its kernels. Input and collectives have their rows.
    counted = selected_stretches(trace, "kernels")
    on_host = selected_stretches(trace, "host") & (graph.event != NONE)
    events = trace.events
    launching = occurs(events.call[graph.event[counted]], len(events))
    while (outer := occurs(events.parent[launching], len(events)) & ~launching).any():
        launching |= outer
    counted |= on_host & ~look_up(look_up(launching, events.call, False), graph.event, False)
    keys, of_call = group_calls(trace, "type")
    of_event, times = look_up(of_call, calls_of_events(trace)), np.zeros(len(keys), np.int64)
    for block in blocks(len(counted)):
        points = block.start + np.flatnonzero(counted[block])
        times += sum_by(of_event[graph.event[points]] + 1, graph.length[points], len(keys) + 1)[1:]
    largest = np.argsort(-times, kind="stable")[:_TYPES_TRIED]
    return [*activities, *(f"type:{keys[row]}" for row in largest if times[row] > least)]
