"""Collectives that run on host threads, as with gloo and MPI."""

import numpy as np

from opclock.columns.arrays import NONE, Mask, look_up, occurs
from opclock.columns.hierarchy import nearest_above
from opclock.memo import memoized
from opclock.model.collectives import lasts_for_its_collective
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.operators import HOST
from opclock.model.trace import Trace


@memoized
def host_collectives(trace: Trace) -> Mask:
    """Mark the host events during which a collective's data moves."""
    events = trace.events
    marked = events.flagged(Flag.COMMUNICATES) & events.of_kind(Kind.OPERATOR, Kind.INNER_CPU)
    if not marked.any():
        return marked
    on_host = np.array(
        [lasts_for_its_collective(op) and op.device in ("", HOST) for op in trace.operators]
    )
    on_host &= ~occurs(events.op[events.kind == Kind.COLLECTIVE], len(on_host))
    marked &= look_up(on_host, events.op, False)
    return marked


@memoized
def collective_callers(trace: Trace) -> Mask:
    """Mark collective calls, and the operators that made them.

    While a collective runs on the backend's thread, such an operator is only waiting for it.
    """
    events = trace.events
    is_host_work = events.of_kind(*HOST_WORK)
    calls = events.flagged(Flag.COMMUNICATES) & is_host_work
    callers = nearest_above(events.parent, is_host_work)[calls]
    calls[callers[callers != NONE]] = True
    return calls
