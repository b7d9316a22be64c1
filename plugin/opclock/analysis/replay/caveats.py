"""What a reader must know before trusting a prediction."""

import numpy as np

from opclock.analysis.collectives.calls import collective_calls
from opclock.analysis.collectives.matching import match_collectives
from opclock.analysis.ledger.gaps import events_with_lost_work
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.limits import unexplained_share
from opclock.analysis.replay.links import Reason
from opclock.analysis.replay.prediction import Periods, Prediction
from opclock.columns.arrays import NONE
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace

_NOTABLE_SHARE = 0.05


def caveats_of_run(trace: Trace) -> list[str]:
    notes = []
    if (share := unexplained_share(trace)) >= _NOTABLE_SHARE:
        notes.append(
            f"For {share:.0%} of the critical path, work started late for no recorded reason. The "
            "replay keeps those delays as they were."
        )
    if lost := len(events_with_lost_work(trace)):
        notes.append(
            f"This rests on partial data: the kernels of {lost:,} calls were not recorded."
        )
    if trace.events.flagged(Flag.ESTIMATED_DURATION | Flag.ESTIMATED_START).any():
        notes.append("Some of the times that were replayed are estimates themselves.")
    calls = collective_calls(trace)
    unmatched = int(calls.duration[match_collectives(trace).match == NONE].sum())
    wall = sum(window.end - window.start for window in trace.windows)
    if unmatched >= _NOTABLE_SHARE * wall > 0:
        notes.append(
            "Some collectives were not matched across ranks. They keep their time, though part of "
            "it may be waiting for a rank that the change would also affect."
        )
    return notes


def caveats_of_change(trace: Trace, prediction: Prediction, asked: list[str]) -> list[str]:
    """``asked`` names the changes, and what is scaled."""
    graph, notes = dependency_graph(trace), []
    length = prediction.schedule.length
    is_input = graph.kind == Kind.INPUT
    hidden = int(graph.length[is_input].sum() - length[is_input].sum())
    windows = Periods.of(trace, prediction.schedule).windows
    wall = max(int(np.diff(windows).sum()), 1)
    if hidden > 0:
        notes.append(
            "If the input gets faster by moving to workers or threads, they compete with the "
            "program for cores and memory, which a replay does not know. Expect a smaller saving."
        )
    if "prefetch" in asked and hidden > wall:
        notes.append(
            f"Loading takes longer than the rest, so hiding it needs {-(-hidden // wall)} workers "
            "or more."
        )
    if not hidden and prediction.changed.any() and (graph.edges.reason == Reason.LOADER).any():
        notes.append(
            "The program waits for a loader that works in the background. The replay takes it to "
            "deliver no sooner than it did, and no wait for it to get shorter."
        )
    if any(what.startswith("function:") for what in asked):
        is_training = any(operator.phase == "backward" for operator in trace.operators)
        notes.append(
            "Only the operators that a function calls are scaled, not its own Python time"
            + (" or their backward pass. scope:NAME has both passes." if is_training else ".")
        )
    if "cuda-graph" in asked:
        notes.append(
            "A graph needs fixed shapes and no synchronisation within it. Its own launch is not "
            "counted, and some of the host time that it saves is the profiler's."
        )
    return notes
