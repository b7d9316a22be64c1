"""Completes the operator table with each operator's layer and phase."""

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import look_up
from opclock.model.trace import Trace
from opclock.readers.tensorflow.layers import placed_by_name


def describe_operators(trace: Trace) -> None:
    """Drop the operators that nothing points at, and give the rest their scope and phase.

    Where a reader states neither, the names are those of a TensorFlow graph, as in the reports of
    a device that runs part of one. They are read here because that takes all of a run's files.
    """
    used = np.zeros(len(trace.operators) + 1, np.bool_)
    used[trace.events.op] = True
    used[[row.op for row in trace.reported]] = True
    kept = [operator for operator, is_used in zip(trace.operators, used, strict=False) if is_used]
    new_index = (np.cumsum(used[:-1]) - 1).astype(np.int32)
    if len(kept) < len(trace.operators):
        trace.events.op = look_up(new_index, trace.events.op)
        trace.reported = [replace(row, op=int(new_index[row.op])) for row in trace.reported]
    trace.operators = placed_by_name(kept)
