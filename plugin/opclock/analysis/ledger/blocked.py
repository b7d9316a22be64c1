"""The parts of launches and other runtime calls in which the device blocked them."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import Ints
from opclock.columns.intervals import union_by
from opclock.memo import memoized
from opclock.model.dependencies import DependencyKind
from opclock.model.events import Kind, is_among
from opclock.model.trace import Trace


class Blocked(NamedTuple):
    """In order of event. Those of one event do not overlap."""

    event: Ints
    start: Ints
    end: Ints


@memoized
def blocked_stretches(trace: Trace) -> Blocked:
    """A call waits from its start for earlier work, and for its own copy while that runs."""
    events, edges = trace.events, trace.dependencies
    chosen = edges.kind == DependencyKind.HOST_WAIT
    chosen &= is_among(events.kind[edges.target], (Kind.LAUNCH, Kind.RUNTIME))
    work, call = edges.source[chosen], edges.target[chosen]
    called, began = events.start[call], events.start[work]
    start = np.where(events.cause[work] == call, np.maximum(called, began), called)
    end = np.minimum(called + events.duration[call], began + events.duration[work])
    kept = end > start
    return Blocked(*union_by(call[kept], start[kept], end[kept]))
