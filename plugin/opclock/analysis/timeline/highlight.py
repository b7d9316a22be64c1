"""Sets of events that the timeline makes stand out, and steps through in order of time."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.kernels.launches import KINDS, short_kernel_names
from opclock.analysis.operators.grouping import GROUPINGS
from opclock.analysis.operators.selection import selected_events
from opclock.analysis.replay.critical_path import critical_events
from opclock.analysis.subset import Subset
from opclock.analysis.timeline.layout import lay_out
from opclock.analysis.timeline.navigation import operators_of
from opclock.columns.arrays import NONE, Ints, Mask
from opclock.memo import memoized
from opclock.model.events import Kind
from opclock.model.search import search_words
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
    """Mark the events that have each word in their own name, or in their operator's key or type."""
    events, short = trace.events, short_kernel_names(trace)
    names = [f"{name}\n{short.get(name, '')}".casefold() for name in trace.strings]
    keys = zip(trace.operator_keys, trace.operators, strict=True)
    operators = [f"{key}\n{operator.type}".casefold() for key, operator in keys]
    rows = np.arange(len(events), dtype=np.int32)
    for word in search_words(text):
        in_name = np.array([word in name for name in names], np.bool_)
        in_operator = np.array([*(word in operator for operator in operators), False])
        rows = rows[in_name[events.name[rows]] | in_operator[operators_of(trace, rows)]]
    found = np.zeros(len(events), np.bool_)
    found[rows] = True
    return found


def _of_kinds(trace: Trace, names: str) -> Mask:
    try:
        return trace.events.of_kind(*(Kind[name.upper()] for name in names.split(",")))
    except KeyError as error:
        raise ValueError(f"no such kind of event: {error}") from None


def _on_critical_path(trace: Trace, _: str) -> Mask:
    return critical_events(trace)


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
def occurrences(trace: Trace, highlight: Highlight, bookkeeping: bool, step: int | None) -> Ints:
    """The highlighted events of one step or of all, by start and then from top to bottom."""
    layout = lay_out(trace, bookkeeping)
    slots = highlighted(trace, highlight, bookkeeping).slots
    if step is not None:
        slots = slots[Subset(step).events(trace)[layout.event[slots]]]
    return layout.event[slots[np.argsort(layout.start[slots], kind="stable")]]
