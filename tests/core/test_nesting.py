"""Nesting, where a profiler's ends are not quite right."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from opclock.columns.nesting import Nest
from opclock.model.events import Kind
from timeline.sketch import event_named, sketch

US = 1000
OPERATOR, FRAME, REGION = Kind.OPERATOR, Kind.BOOKKEEPING, Kind.CONTAINER


def nested(*rows):
    """From (start, end, kind) in microseconds: each one's parent and end, and the diagnostics."""
    trace = sketch([(0, start * US, (end - start) * US, kind) for start, end, kind in rows])
    events = [event_named(trace, f"e{number}") for number in range(len(rows))]
    parents = [events.index(row) if row >= 0 else None for row in trace.events.parent[events]]
    codes = {diagnostic.code: diagnostic.count for diagnostic in trace.diagnostics}
    return parents, (trace.events.end[events] // US).tolist(), codes


def test_children_that_barely_outlast_their_parent_are_cut_to_its_end():
    assert nested((0, 100, OPERATOR), (20, 101, OPERATOR), (30, 101, OPERATOR)) == (
        [None, 0, 1], [100, 100, 100], {"child_outlasts_parent": 2},
    )  # fmt: skip


def test_overlapping_siblings_stay_as_they_are():
    rows = (0, 100, OPERATOR), (99, 101, OPERATOR), (100, 200, OPERATOR), (150, 210, OPERATOR)
    assert nested(*rows) == ([None] * 4, [100, 101, 200, 210], {})


def test_unclosed_frames_do_not_hide_the_operator_that_they_began_in():
    frames = (0, 9000, FRAME), (200, 9000, FRAME), (210, 9000, FRAME)
    operators = (100, 1100, OPERATOR), (300, 900, OPERATOR), (2000, 2100, OPERATOR)
    assert nested(*frames, *operators) == (
        [None, 3, 1, 0, 2, 0], [9000, 1100, 1100, 1100, 900, 2100], {"frame_not_closed": 2},
    )  # fmt: skip


def test_the_frames_that_open_and_close_a_region_are_no_fault():
    rows = (0, 12, FRAME), (10, 100, REGION), (20, 90, OPERATOR), (95, 101, FRAME)
    assert nested(*rows, (110, 120, OPERATOR)) == (
        [None, None, 1, None, None], [12, 100, 90, 101, 120], {},
    )  # fmt: skip


intervals = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 30), st.integers(0, 30)))


@given(intervals, intervals)
def test_the_innermost_interval_is_the_last_to_start_of_those_that_hold_it(spans, asked):
    def columns(rows):
        line, start, length = np.array(rows, np.int64).reshape(-1, 3).T
        return line, start, start + length

    found = Nest(*columns(spans)).innermost(*columns(asked))
    for (line, start, length), position in zip(asked, found, strict=True):
        holding = [
            (begin, -extent, number)
            for number, (its_line, begin, extent) in enumerate(spans)
            if its_line == line and begin <= start and start + length <= begin + extent
        ]
        assert position == max(holding, default=[-1])[-1]
