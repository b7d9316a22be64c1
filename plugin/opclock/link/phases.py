"""Finds the phase of each host event from the marks around it, and from their order."""

from enum import IntEnum

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up
from opclock.columns.hierarchy import at_or_under, nearest, nearest_above
from opclock.model.events import Flag, Kind
from opclock.model.operators import Phase
from opclock.model.trace import Trace


class Marked(IntEnum):
    """Where marks are nested, the later of these wins."""

    NOTHING = 0
    OPTIMIZER = 1
    CLIPPING = 2
    BACKWARD = 3
    INPUT = 4


PHASES: tuple[Phase | None, ...] = (None, "optimizer", "optimizer", "backward", "input")
"""Indexed by ``Marked``."""


def mark_phases(trace: Trace, has_gradient: Mask) -> Ints:
    """Return each event's ``Marked``. ``has_gradient``: the operators that backward events name."""
    events = trace.events
    in_backward = at_or_under(events.parent, events.flagged(Flag.BACKWARD))
    in_optimizer = at_or_under(events.parent, events.flagged(Flag.OPTIMIZER))
    may_have_closure = (in_optimizer & (has_gradient | (events.kind == Kind.SCOPE))).any()
    phase = np.zeros(len(events), np.int8)
    if may_have_closure or (in_optimizer.any() and events.flagged(Flag.MAY_CLIP).any()):
        is_forward = _known_forward(trace, has_gradient) & ~in_backward
        order = _Order(trace, is_forward)
        in_closure = _in_closure(trace, order, in_optimizer & ~in_backward)
        in_optimizer = in_optimizer & ~in_closure
        phase[_in_clipping(trace, order, ~is_forward)] = Marked.CLIPPING
    phase[in_optimizer] = Marked.OPTIMIZER
    phase[in_backward] = Marked.BACKWARD
    prepares_input = events.flagged(Flag.BACKGROUND) | (events.kind == Kind.INPUT)
    phase[at_or_under(events.parent, prepares_input)] = Marked.INPUT
    return phase


def _known_forward(trace: Trace, has_gradient: Mask) -> Mask:
    """Mark what runs inside a module, or inside an operator of which a part has a gradient."""
    events = trace.events
    is_operator = events.op != NONE
    is_outermost = is_operator & (nearest_above(events.parent, is_operator) == NONE)
    outermost = nearest(events.parent, is_outermost)[has_gradient & is_operator]
    is_forward = events.kind == Kind.SCOPE
    is_forward[outermost] = True
    return at_or_under(events.parent, is_forward)


class _Order:
    """Searches a row's own thread, or for the backward pass all threads of its process."""

    def __init__(self, trace: Trace, is_forward: Mask) -> None:
        self._start = trace.events.start
        self._lane = trace.events.lane
        self._rank = trace.rank_of()
        self.forward = np.flatnonzero(is_forward)
        self.backward = np.flatnonzero(trace.events.flagged(Flag.BACKWARD))

    def previous(self, among: Ints, rows: Ints) -> Ints:
        """For each row, the last start among these up to its own, or a very early time."""
        return self._search(among, rows, 1)

    def following(self, among: Ints, rows: Ints) -> Ints:
        """For each row, the first start among these from its own on, or a very late time."""
        return -self._search(among, rows, -1)

    def _search(self, among: Ints, rows: Ints, direction: int) -> Ints:
        never = -np.iinfo(np.int64).max
        if not len(among) or not len(rows):
            return np.full(len(rows), never)
        group = self._rank if among is self.backward else self._lane
        times = direction * self._start[among]
        found = latest_before(group[among], times, group[rows], direction * self._start[rows])
        return look_up(times, found, never)


def _in_closure(trace: Trace, order: _Order, candidates: Mask) -> Mask:
    """``optimizer.step(closure)`` runs whole forward and backward passes inside its own mark.

    The first forward pass lasts from the mark's start to the backward pass. L-BFGS calls the
    closure again after updates of its own, and those passes begin with their first known operator.
    """
    events = trace.events
    rows = np.flatnonzero(candidates)
    mark = nearest(events.parent, events.flagged(Flag.OPTIMIZER))[rows]
    begins, ends = events.start[mark], events.start[mark] + events.duration[mark]
    last_forward = order.previous(order.forward, rows)
    last_backward = order.previous(order.backward, rows)
    has_closure = order.following(order.forward, mark) < ends
    in_forward_pass = (last_backward < begins) | (last_forward > last_backward)
    in_closure = np.zeros(len(events), np.bool_)
    in_closure[rows] = (
        has_closure & in_forward_pass & (order.following(order.backward, rows) < ends)
    )
    # A closure may only evaluate the model, as for a line search.
    modules = nearest(events.parent, events.kind == Kind.SCOPE)[rows]
    in_closure[rows] |= (modules != NONE) & (modules > mark)
    return in_closure


def _in_clipping(trace: Trace, order: _Order, candidates: Mask) -> Mask:
    """Clipping has no mark: it lasts from its first typical operator to the optimizer's mark."""
    events = trace.events
    is_typical = events.flagged(Flag.MAY_CLIP) & candidates
    in_clipping = np.zeros(len(events), np.bool_)
    if not is_typical.any():
        return in_clipping
    rows = np.flatnonzero(candidates & (events.op != NONE))
    marks = np.flatnonzero(events.flagged(Flag.OPTIMIZER))
    last_backward = order.previous(order.backward, rows)
    next_mark = order.following(marks, rows)
    in_clipping[rows] = (
        (order.previous(np.flatnonzero(is_typical), rows) > last_backward)
        & (last_backward > order.previous(order.forward, rows))
        & (last_backward > order.previous(marks, rows))
        & (next_mark < order.following(order.forward, rows))
        & (next_mark < order.following(order.backward, rows))
    )
    return in_clipping
