"""When Python code itself runs: the stretches in which a frame is a thread's innermost event."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.source.enclosing import parents, parents_among
from opclock.analysis.source.stacks import stacks
from opclock.columns.arrays import Ints, Mask, look_up, places_of
from opclock.columns.hierarchy import nearest
from opclock.columns.intervals import without_children
from opclock.memo import memoized, stored
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.trace import Trace

_RUNS_AUTOGRAD = "<built-in method run_backward "
"""Its time is the engine's, or a wait for the engine's threads."""


class Stretches(NamedTuple):
    event: Ints
    start: Ints
    end: Ints


def innermost(trace: Trace, wanted: Mask, others: Mask | None = None) -> Stretches:
    """The stretches of the wanted events in which none of those or the others runs within them."""
    events = trace.events
    marked = wanted if others is None else wanted | others
    rows, children = np.flatnonzero(wanted), np.flatnonzero(marked)
    if not len(rows):
        return Stretches(rows, rows, rows)
    # Not by ``parent``: a module's mark begins inside the frame that opens it, and would hide that
    # frame from the frames that it calls afterwards.
    around = parents_among(trace, children)
    is_held = look_up(wanted, around, False)
    children, around = children[is_held], around[is_held]
    start, began = events.start[rows], events.start[children]
    index, start, end = without_children(
        start,
        start + events.duration[rows],
        places_of(wanted)[around],
        began,
        began + events.duration[children],
    )
    kept = end > start
    return Stretches(rows[index[kept]], start[kept], end[kept])


@memoized
def is_users_frame(trace: Trace) -> Mask:
    return _frames_among(trace, ~stacks(trace).is_library)


def _frames_among(trace: Trace, frames: Mask) -> Mask:
    """Mark the calls of these of ``Stacks.frames``."""
    tree = stacks(trace)
    marked: Mask = trace.events.flagged(Flag.FRAME) & frames.any()
    marked[marked] = frames[tree.frame][tree.of_event[marked]]
    return marked


@stored
def python_stretches(trace: Trace) -> Stretches:
    """Library frames that an operator calls, as a loader does to wait, are that operator's time."""
    events, tree = trace.events, stacks(trace)
    is_frame, is_users = events.flagged(Flag.FRAME), is_users_frame(trace)
    runs_autograd = np.array([name.startswith(_RUNS_AUTOGRAD) for name in tree.frames], np.bool_)
    is_native = events.of_kind(*HOST_WORK, Kind.RUNTIME)
    is_native |= (events.kind == Kind.BOOKKEEPING) & ~is_frame
    is_native |= _frames_among(trace, runs_autograd)
    is_python, inside = is_frame.copy(), nearest(parents(trace), is_native | is_users)
    is_python[is_frame] = ~look_up(is_native, inside[is_frame], False)
    return innermost(trace, is_python, is_frame | is_native)
