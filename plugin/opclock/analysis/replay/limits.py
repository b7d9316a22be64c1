"""Where a replay's time goes, and what its end waits for."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import Ledger, activities_in, as_ledger, split_time
from opclock.analysis.ledger.threads import Pieces
from opclock.analysis.replay.chains import chains_of
from opclock.analysis.replay.critical_path import path_times, paths_in
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.links import Reason
from opclock.analysis.replay.prediction import Periods
from opclock.analysis.replay.schedule import (
    Schedule,
    deciding_edges,
    last_points,
    times_of_points,
    unchanged,
)
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, look_up
from opclock.memo import stored
from opclock.model.events import Kind
from opclock.model.trace import Trace

_USUAL_DELAY_NS = 50_000
"""A longer delay between a dependency and what waited for it has some other cause."""
_NOTABLE_SHARE = 0.2
_WORDS = (
    "the device's kernels",
    "communication",
    "copies to the device",
    "copies to the host",
    "copies on the device",
    "the host's operators",
    "launching",
    "input",
    "the host's waits",
    "the gaps between recorded work",
)
"""For each activity of the ledger, and for idle time."""


class Limit(Struct):
    """The largest part of a critical path."""

    activity: str
    """A field of the ledger."""
    share: float
    operator: str | None
    """The key of the operator that has most of the path, if it has a fifth of it."""
    words: str


def limit_of(trace: Trace, schedule: Schedule, subset: Subset) -> Limit | None:
    times = Periods.of(trace, schedule).times(trace, subset)
    parts, of_operators = path_times(trace, paths_in(trace, schedule, list(times)), times)
    if (whole := int(parts.sum())) <= 0:
        return None
    largest = int(parts.argmax())
    share = int(parts[largest]) / whole
    words = f"{_WORDS[largest]}, with {share:.0%} of the critical path"
    operator = None
    if of_operators.max(initial=0) >= _NOTABLE_SHARE * whole:
        operator = trace.operator_keys[int(of_operators.argmax())]
        words += f"; {operator} has {of_operators.max() / whole:.0%}"
    return Limit(Ledger.__struct_fields__[largest], share, operator, words)


def pieces_in(trace: Trace, schedule: Schedule, time: Ints, rank: int) -> tuple[Ints, Pieces]:
    """A rank's work in a replay, in the form in which the ledger takes it, and its points.

    ``time`` is the schedule's ``times_of_points``.
    """
    graph = dependency_graph(trace)
    works = graph.on_rank(rank) & (graph.event != NONE)
    points = np.flatnonzero(works[:-1] & (time[1:] > time[:-1]))
    start, end, kind = time[points], time[1:][points], graph.kind[points]
    # A launch that now takes longer than its own length is blocked.
    kind[(kind == Kind.LAUNCH) & (end - start > schedule.length[points])] = Kind.WAIT
    return points, Pieces(graph.event[points], kind, start, end)


def ledger_of(trace: Trace, schedule: Schedule, subset: Subset) -> Ledger:
    times, time = Periods.of(trace, schedule).times(trace, subset), times_of_points(trace, schedule)
    totals = []
    for rank, covered in times.items():
        active = activities_in(trace, pieces_in(trace, schedule, time, rank)[1])
        totals.append(split_time(active, *covered).sum(axis=0))
    return as_ledger(trace, np.sum(totals, axis=0), len(times))[1]


@stored
def unexplained_share(trace: Trace) -> float:
    """The share of the critical path in which work started late for no recorded reason.

    The replay keeps those delays as they were, whatever is changed.
    """
    edges, ends = dependency_graph(trace).edges, list(last_points(trace).values())
    is_late = edges.delay > _USUAL_DELAY_NS
    is_late &= ~np.isin(edges.reason, (Reason.SEQUENCE, Reason.COLLECTIVE, Reason.LOADER))
    if not is_late.any():
        return 0.0
    taken = np.concatenate(list(deciding_edges(trace, unchanged(trace), ends)))
    late_ns = look_up(edges.delay * is_late, chains_of(trace).edge[taken], 0).sum()
    wall = sum(window.end - window.start for window in trace.windows)
    return min(int(late_ns) / max(wall, 1), 1.0)
