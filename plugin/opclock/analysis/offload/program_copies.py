"""Copies between host and device that a compiled program makes itself, while it executes."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.offload.executions import find_offloads
from opclock.analysis.subset import Subset
from opclock.columns.arrays import look_up, number_groups
from opclock.columns.intervals import busy_by
from opclock.model.events import KERNELS, Kind
from opclock.model.trace import Trace


class ProgramCopies(NamedTuple):
    """Totals over all executions of one call, on all devices."""

    exposed_ns: int
    """How long a copy ran and no kernel of the same execution did."""
    bytes: int
    """Of the copies whose size is known."""


def program_copies(trace: Trace, subset: Subset) -> dict[str, ProgramCopies]:
    """By the key of the offload call."""
    events, offloads = trace.events, find_offloads(trace)
    work, call = offloads.work, offloads.event[offloads.work_call]
    is_copy = events.of_kind(Kind.H2D, Kind.D2H)
    cause = events.cause[work]
    chosen = look_up(events.kind, cause, 0) == Kind.EXECUTION
    # The copies before and after an execution are the call's inputs and outputs.
    since_start = events.start[work] + events.duration[work] // 2 - events.start[cause]
    chosen &= (since_start >= 0) & (since_start <= events.duration[cause])
    chosen &= (is_copy | events.of_kind(*KERNELS))[work]
    chosen &= subset.selects(trace, events.step[call], trace.rank_of(call))
    work, op = work[chosen], events.op[call[chosen]]
    found = {}
    for copying in np.unique(op[is_copy[work]]).tolist():
        rows = work[op == copying]
        execution, first = number_groups(events.cause[rows])
        start, end, kernels = events.start[rows], events.end[rows], ~is_copy[rows]
        working = busy_by(execution, start, end, len(first))
        computing = busy_by(execution[kernels], start[kernels], end[kernels], len(first))
        size = int(np.maximum(events.value[rows[~kernels]], 0).sum())
        found[trace.operator_keys[copying]] = ProgramCopies(int((working - computing).sum()), size)
    return found
