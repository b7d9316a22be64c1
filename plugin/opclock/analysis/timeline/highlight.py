"""Sets of events that the timeline makes stand out, and steps through in order of time."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.kernels.launches import KINDS
from opclock.analysis.operators.grouping import GROUPINGS
from opclock.analysis.operators.selection import selected_events
from opclock.analysis.replay.critical_path import critical_path
from opclock.analysis.subset import Subset
from opclock.analysis.timeline.layout import lay_out
from opclock.columns.arrays import NONE, Ints, Mask
from opclock.memo import memoized
from opclock.model.events import Kind
from opclock.model.trace import Trace


class Highlight(NamedTuple):
    """``by`` is a grouping of the operator table, or one of ``_OTHER_SETS``."""

    by: str
    key: str
    rank: int | None = None


class Highlighted(NamedTuple):
    slots: Ints
    """In order."""
    hidden: int
    """How many more are bookkeeping that is not shown."""


def _containing(trace: Trace, text: str) -> Mask:
    """Mark the events whose own name, or whose operator's name or type, holds the text."""
    text = text.casefold()
    names = np.array([text in name.casefold() for name in trace.strings], np.bool_)
    operators = [text in f"{op.name}\n{op.type}".casefold() for op in trace.operators]
    events = trace.events
    by_operator = np.array([*operators, False])[events.op]
    launches = events.of_kind(Kind.LAUNCH) & np.append(by_operator, False)[events.call]
    found: Mask = names[events.name] | by_operator | launches
    return found


def _of_kinds(trace: Trace, names: str) -> Mask:
    try:
        return trace.events.of_kind(*(Kind[name.upper()] for name in names.split(",")))
    except KeyError as error:
        raise ValueError(f"no such kind of event: {error}") from None


def _on_critical_path(trace: Trace, _: str) -> Mask:
    marked = np.zeros(len(trace.events), np.bool_)
    marked[critical_path(trace).event] = True
    return marked


_OTHER_SETS = {"text": _containing, "kind": _of_kinds, "critical": _on_critical_path}


@memoized
def highlighted(trace: Trace, highlight: Highlight, bookkeeping: bool) -> Highlighted:
    by, key, rank = highlight
    # A kind is one of the operator table's, or else those of events that the legend lists.
    if by in _OTHER_SETS and not (by == "kind" and key in KINDS):
        marked = _OTHER_SETS[by](trace, key)
    elif by in GROUPINGS:
        marked = selected_events(trace, by, key)
    else:
        raise ValueError(f"by must be one of: {', '.join([*GROUPINGS, *_OTHER_SETS])}")
    if rank is not None:
        marked = marked & Subset(rank=rank).events(trace)
    slots = np.sort(lay_out(trace, bookkeeping).slot[marked])
    hidden = int(np.count_nonzero(slots == NONE))
    # The type of the window's own indexes, or each of its searches would convert the whole array.
    return Highlighted(slots[hidden:].astype(np.intp), hidden)


@memoized
def occurrences(trace: Trace, highlight: Highlight, bookkeeping: bool) -> Ints:
    """The highlighted events, by start and then from top to bottom."""
    layout = lay_out(trace, bookkeeping)
    slots = highlighted(trace, highlight, bookkeeping).slots
    return layout.event[slots[np.argsort(layout.start[slots], kind="stable")]]
