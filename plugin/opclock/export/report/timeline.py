"""The timeline in a report: every event of some stretches of time, so that a gap is a true gap."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GROUPINGS, group_calls
from opclock.analysis.subset import Subset, step_columns
from opclock.analysis.timeline.highlight import Highlight, highlighted
from opclock.analysis.timeline.layout import lay_out
from opclock.analysis.timeline.navigation import (
    DEVICE_SIDE,
    arrows_to,
    opening,
    operators_of,
    recorded,
    step_spans,
)
from opclock.columns.arrays import NONE, Ints
from opclock.columns.hierarchy import nearest_above
from opclock.columns.intervals import Intervals, union
from opclock.model.events import Kind
from opclock.model.recording import Interner
from opclock.model.trace import Trace
from opclock.query.event_facts import Fact, facts_of_events, or_else
from opclock.query.timeline import Outline, RowsQuery, Span, outline

MOST_EVENTS = 100_000


class Stretch(NamedTuple):
    """What the timeline holds."""

    slots: Ints
    spans: Intervals
    steps: list[int]
    is_whole: bool = False
    is_cut: bool = False
    """Whether it ends before its only step does, or with no steps, before the run does."""


class Column(Struct):
    """A dictionary-encoded column: most have few values, so each event has an index into them."""

    values: list[object]
    codes: list[int]


class Opening(Struct):
    step: int | None
    rank: int | None
    span: Span


class RankOutline(Struct):
    rank: int | None
    outline: Outline
    left_out: list[Span]


class Timeline(Struct):
    outlines: list[RankOutline]
    openings: list[Opening]
    columns: dict[str, Column]
    """The events' fields, with events sorted by row and then by start."""
    rising: dict[str, list[int]]
    """Further columns, as the difference from each event to the one before."""


def choose_stretch(trace: Trace, steps: Sequence[int] | None, rank: int | None) -> Stretch:
    """Choose as many of these steps as fit the timeline.

    With no steps named, choose the whole run if it fits, or else its first steps.
    """
    layout = lay_out(trace, False)
    slots = np.flatnonzero(Subset(rank=rank).events(trace)[layout.event])
    start = layout.start[slots]
    end = start + layout.duration(slots)
    numbers = step_numbers(trace, Subset(rank=rank))
    if steps is None and len(slots) <= MOST_EVENTS:
        return Stretch(slots, recorded(trace, rank), numbers, is_whole=True)
    if steps is None:
        steps = step_numbers(trace, Subset(rank=rank, warm_up=False))

    def touched(spans: Intervals) -> Ints:
        return np.flatnonzero(spans.covered(start, np.maximum(end, start + 1)))

    of_steps = _spans_of_steps(trace, rank)

    def spans_of(count: int) -> Intervals:
        bounds = [span for number in steps[:count] for span in of_steps[number].values()]
        return union(*np.array(bounds, np.int64).T)

    # The first step is held even if it is too large.
    further = range(2, len(steps) + 1)
    count = 1 + bisect_right(further, MOST_EVENTS, key=lambda count: len(touched(spans_of(count))))
    kept = list(steps[:count])
    spans = spans_of(count) if kept else recorded(trace, rank)
    held = touched(spans)
    if is_cut := len(held) > MOST_EVENTS:
        last = np.sort(start[held])[MOST_EVENTS]
        before = spans.start < last
        spans = Intervals(spans.start[before], np.minimum(spans.end[before], last))
        held = touched(spans)
    return Stretch(slots[held], spans, kept, is_cut=is_cut)


def _spans_of_steps(trace: Trace, rank: int | None) -> dict[int, dict[int, tuple[int, int]]]:
    """By step number and then by rank: what the timeline opens on."""
    held = Subset(rank=rank).holds(trace)
    columns = (*step_columns(trace)[:2], *step_spans(trace))
    spans: dict[int, dict[int, tuple[int, int]]] = {}
    for number, own, start, end in zip(*(column[held].tolist() for column in columns), strict=True):
        of_ranks = spans.setdefault(number, {})
        first, last = of_ranks.get(own, (start, end))
        of_ranks[own] = min(first, start), max(last, end)
    return spans


def step_numbers(trace: Trace, subset: Subset) -> list[int]:
    return sorted(set(step_columns(trace).number[subset.holds(trace)].tolist()))


def timeline(trace: Trace, stretch: Stretch, rank: int | None) -> Timeline:
    layout, events, slots = lay_out(trace, False), trace.events, stretch.slots
    rows = layout.event[slots]
    operators = operators_of(trace, rows)
    critical = highlighted(trace, Highlight("critical", ""), False).slots
    facts = facts_of_events(trace, rows) | {
        "row": Fact(np.searchsorted(layout.first_slot, slots, "right") - 1, int),
        "style": Fact(layout.weight[slots].astype(np.uint8), int),
        "key": Fact(operators, or_else("", trace.operator_keys.__getitem__)),
        "type": Fact(operators, or_else("", lambda op: trace.operators[op].type)),
        "critical": Fact(np.isin(slots, critical).astype(np.uint8), bool),
        **_groups(trace, rows),
    }
    source, target = _arrows(trace, rows)
    rising = {
        "event": rows,
        "start_ns": facts.pop("start_ns").keys,
        "parent": nearest_above(events.parent, layout.slot != NONE)[rows],
        "cause_event": facts.pop("cause_event").keys,
        "source": source,
        "target": target,
    }
    ranks = [None, *Subset(rank=rank).ranks(trace)]
    return Timeline(
        outlines=[_outline(trace, stretch, shown_rank, rank) for shown_rank in ranks],
        openings=list(_openings(trace, stretch, ranks, rank)),
        columns={name: _column(fact) for name, fact in facts.items()},
        rising={name: np.diff(values, prepend=0).tolist() for name, values in rising.items()},
    )


def _column(fact: Fact) -> Column:
    keys, of_event = np.unique(fact.keys, return_inverse=True)
    distinct: Interner[object] = Interner()
    codes = np.array([distinct[fact.value_of(key)] for key in keys.tolist()], np.int32)
    return Column(list(distinct), codes[of_event].tolist())


def _groups(trace: Trace, rows: Ints) -> dict[str, Fact]:
    """For each grouping, the row of the operator table whose selection highlights each event."""
    events = trace.events
    counts = (events.op[rows] != NONE) | (events.kind[rows] == Kind.LAUNCH)
    call = np.where(counts, operator_calls(trace).of_events(trace, rows), NONE)
    return {
        f"by_{by}": Fact(np.append(of_call, NONE)[call], or_else(None, keys.__getitem__))
        for by in GROUPINGS
        for keys, of_call in [group_calls(trace, by)]
    }


def _arrows(trace: Trace, rows: Ints) -> tuple[Ints, Ints]:
    """Like ``arrows_to``. Work with no arrow is its own target, and a host event has none."""
    on_device = trace.events.of_kind(*DEVICE_SIDE)[rows]
    source, target = arrows_to(trace.events, rows)
    target = np.where(source == NONE, rows, target)
    return np.where(on_device, source, NONE), np.where(on_device, target, NONE)


def _outline(trace: Trace, stretch: Stretch, rank: int | None, only: int | None) -> RankOutline:
    rank_drawn = only if rank is None else rank
    whole = outline(trace, RowsQuery(rank=rank_drawn))
    captures = recorded(trace, rank_drawn)
    held = _within(captures, stretch.spans)
    numbers = set(stretch.steps)
    steps = [step for step in whole.steps if step.number in numbers]
    return RankOutline(
        rank,
        replace(whole, steps=steps, captures=held, has_bookkeeping=False),
        _within(captures, _between(stretch.spans)),
    )


def _between(spans: Intervals) -> Intervals:
    limits = np.iinfo(np.int64)
    return Intervals(np.append(limits.min, spans.end), np.append(spans.start, limits.max))


def _within(spans: Intervals, others: Intervals) -> list[Span]:
    """Return the intersection of two sets of intervals."""
    bounds = list(zip(others.start.tolist(), others.end.tolist(), strict=True))
    return [
        Span(max(other_start, start), min(other_end, end))
        for start, end in zip(spans.start.tolist(), spans.end.tolist(), strict=True)
        for other_start, other_end in bounds[_overlapping(bounds, start, end)]
    ]


def _overlapping(bounds: list[tuple[int, int]], start: int, end: int) -> slice:
    """Of disjoint intervals in order."""
    return slice(
        bisect_right(bounds, start, key=itemgetter(1)), bisect_left(bounds, end, key=itemgetter(0))
    )


def _openings(
    trace: Trace, stretch: Stretch, ranks: list[int | None], only: int | None
) -> Iterable[Opening]:
    bounds = list(zip(stretch.spans.start.tolist(), stretch.spans.end.tolist(), strict=True))

    def held_part(start: int, end: int) -> Span | None:
        found = _overlapping(bounds, start, end)
        if found.start >= found.stop:
            return None
        return Span(max(bounds[found.start][0], start), min(bounds[found.stop - 1][1], end))

    for rank in ranks:
        drawn = only if rank is None else rank
        of_steps, first = _spans_of_steps(trace, drawn), opening(trace, Subset(rank=drawn))
        held: dict[int | None, Span | None] = {None: held_part(*first) if first else None}
        for number in stretch.steps:
            if number in of_steps:
                starts, ends = zip(*of_steps[number].values(), strict=True)
                held[number] = held_part(min(starts), max(ends))
            else:
                held[number] = held[None]
        if stretch.steps and stretch.steps != sorted(of_steps):
            held[None] = held[stretch.steps[0]]
        yield from (Opening(number, rank, span) for number, span in held.items() if span)
