"""Marks collective calls, and the kernels that communicate although their names do not say so."""

import numpy as np

from opclock.columns.arrays import look_up
from opclock.model.collectives import is_collective_operator
from opclock.model.events import HOST_WORK, KERNELS, Flag, Kind
from opclock.model.trace import Trace


def mark_communication(trace: Trace) -> None:
    """Only a collective's own kernels count: an operator beneath it, such as a cast, computes."""
    events = trace.events
    is_collective = np.array(list(map(is_collective_operator, trace.operators)), np.bool_)
    is_recorded = np.array([bool(known.collective) for known in trace.arguments], np.bool_)
    if not is_collective.any() and not is_recorded.any():
        return
    marked = look_up(is_collective, events.op, False) | is_recorded[events.arguments]
    marked &= events.of_kind(*HOST_WORK, *KERNELS, Kind.INNER_CPU)
    events.flags = np.where(marked, events.flags | np.uint16(Flag.COMMUNICATES), events.flags)
    events.kind = np.where(
        marked & events.of_kind(Kind.KERNEL), np.uint8(Kind.COLLECTIVE), events.kind
    )
