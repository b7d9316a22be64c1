"""Finds the forward operators that activation checkpointing runs again in the backward pass.

No mark says so, and on the autograd thread a trace may not name modules either. But a backward
event computes its gradients with autograd off, so the operators in it that have sequence numbers
stand out. They are recomputation if they repeat, name by name, the operators around its forward
operator.
"""

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.columns.hierarchy import at_or_under, nearest, nearest_above
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace


def recomputed_operators(trace: Trace, backward: Ints, forward: Ints) -> tuple[Ints, Ints]:
    """Return the outermost recomputed operators, and the calls that they repeat.

    ``backward`` and ``forward`` pair the backward events with their forward operators.
    """
    events = trace.events
    nothing: Ints = np.zeros(0, np.int64)
    if not len(backward):
        return nothing, nothing
    is_operator = (events.op != NONE) & (events.kind == Kind.OPERATOR)
    is_backward = events.flagged(Flag.BACKWARD)
    is_call = is_operator & ~events.flagged(Flag.SAVES_TENSOR)
    is_tracked = is_call & ~is_backward & (events.sequence != NONE)
    if not (is_tracked & at_or_under(events.parent, is_backward)).any():
        return nothing, nothing
    caller = nearest_above(events.parent, is_operator)
    hosts = np.intersect1d(caller[is_tracked], backward)
    if not len(hosts):
        return nothing, nothing

    calls = _CallsByCaller(np.flatnonzero(is_call), caller)
    outermost = nearest(events.parent, is_operator & (caller == NONE))
    original = np.full(len(events), NONE, np.int64)
    original[backward] = forward
    repeats, originals = [nothing], [nothing]
    for host in hosts.tolist():
        inside = calls.of(host)
        first, last = np.flatnonzero(is_tracked[inside])[[0, -1]]
        # With `create_graph=True` the gradients are tracked too, so nothing untracked follows.
        if last == len(inside) - 1:
            continue
        repeated = inside[first : last + 1]
        names = events.name[repeated]
        # A reentrant checkpoint is one forward operator, which holds all that is repeated.
        found = _find(names, calls.of(original[host]), events.name)
        # Otherwise the backward event is that of one of the repeated operators.
        anchor = outermost[original[host]]
        if found is None and anchor != NONE:
            found = _find(names, calls.around(anchor, len(names) - 1), events.name)
        if found is not None:
            repeats.append(repeated)
            originals.append(found)
    return np.concatenate(repeats), np.concatenate(originals)


class _CallsByCaller:
    def __init__(self, rows: Ints, caller: Ints) -> None:
        self._rows = rows[np.argsort(caller[rows], kind="stable")]
        self._callers = caller[self._rows].astype(np.int64)
        self._outermost = self.of(NONE)

    def of(self, caller: int) -> Ints:
        """The operators that it calls itself, in order."""
        first, stop = np.searchsorted(self._callers, [caller, caller + 1])
        return self._rows[first:stop]

    def around(self, row: int, reach: int) -> Ints:
        """An outermost operator, with up to ``reach`` others on each side."""
        position = int(np.searchsorted(self._outermost, row))
        return self._outermost[max(position - reach, 0) : position + reach + 1]


def _find(names: Ints, rows: Ints, name_of: Ints) -> Ints | None:
    """The first stretch of rows that has these names.

    Recomputation stops at the last operator that saved a tensor, whose gradient is needed first.
    So of the stretches that hold that operator, the first is the likeliest.
    """
    found = name_of[rows]
    for start in np.flatnonzero(found[: max(len(found) - len(names) + 1, 0)] == names[0]):
        if np.array_equal(found[start : start + len(names)], names):
            return rows[start : start + len(names)]
    return None
