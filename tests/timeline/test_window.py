from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opclock.analysis.timeline import window as timeline_window
from opclock.analysis.timeline.layout import ESTIMATED, HIGHLIGHTED, MERGED, lay_out
from opclock.model.events import Events, Flag, Kind
from opclock.model.operators import Lane
from opclock.model.trace import Trace
from opclock.query.timeline import ProbeQuery, WindowQuery, probe, window
from timeline.sketch import events, sketch


def events_in(trace, row, start, end):
    """By brute force, as (duration, kind, start)."""
    layout, columns = lay_out(trace, True), trace.events
    return [
        (int(columns.duration[event]), int(columns.kind[event]), int(columns.start[event]))
        for event in range(len(columns))
        if layout.row_of(event) == row
        and columns.start[event] < end
        and (columns.start[event] >= start or columns.end[event] > start)
    ]


def expected_cell(touching, left, pixel_ns, shortest_bar):
    small = [kind for duration, kind, _ in touching if duration < shortest_bar]
    if not small:
        return 0, 0
    longest, kind, _ = max(touching)
    style = kind | MERGED * (len(small) > 1) | HIGHLIGHTED * (Kind.LAUNCH in small)
    busy = sum(min(at + length, left + pixel_ns) - max(at, left) for length, _, at in touching)
    length_level = max(n for n in range(16) if n == 0 or longest * 2 ** (15 - n) >= pixel_ns)
    return style, length_level << 4 | max(round(busy * (15 / pixel_ns)), 1)


@settings(deadline=None, max_examples=250)
@given(events, st.integers(-20, 220), st.integers(1, 40), st.integers(1, 20), st.integers(1, 20))
def test_window_agrees_with_brute_force(rows, start, pixel_ns, pixels, max_bars):
    trace = sketch(rows)
    all_rows = tuple(range(lay_out(trace, True).row_count))
    place = {"rows": all_rows, "start": start, "pixel_ns": pixel_ns, "pixels": pixels}
    with patch.object(timeline_window, "MAX_BARS", max_bars):
        answer = window(trace, WindowQuery(**place, bookkeeping=True, by="kind", key="launch"))

    inside = [events_in(trace, row, start, start + pixel_ns * pixels) for row in all_rows]
    lengths = sorted((event[0] for row in inside for event in row), reverse=True)
    shortest_bar = max(pixel_ns, lengths[max_bars] + 1 if len(lengths) > max_bars else 0)
    for row, drawn in enumerate(answer.rows):
        assert list(zip(drawn.duration, drawn.style, drawn.start, strict=True)) == [
            (duration, kind | HIGHLIGHTED * (kind == Kind.LAUNCH), at - start)
            for duration, kind, at in inside[row]
            if duration >= shortest_bar
        ]
        cells = zip(drawn.cell_style, drawn.cell_level, strict=True)
        cells = dict(enumerate(cells, drawn.first_cell))
        for pixel in range(pixels):
            left = start + pixel * pixel_ns
            touching = events_in(trace, row, left, left + pixel_ns)
            assert cells.get(pixel, (0, 0)) == expected_cell(touching, left, pixel_ns, shortest_bar)


@settings(deadline=None)
@given(events, st.integers(-20, 220), st.integers(1, 80))
def test_probe_finds_the_longest_event_and_counts_the_rest(rows, start, length):
    trace = sketch(rows)
    for row in range(lay_out(trace, True).row_count):
        touching = events_in(trace, row, start, start + length)
        found = probe(trace, ProbeQuery(row=row, start=start, end=start + length, bookkeeping=True))
        assert found.count == len(touching)
        longest = found.event and found.event.end - found.event.start
        assert longest == max((event[0] for event in touching), default=None)


def test_searching_long_rows_agrees_with_numpy():
    lengths = [1, 31, 32, 33, 100, 5, 64, 257]
    rows = [(lane, i // 2 * 3, 0, Kind.KERNEL) for lane, n in enumerate(lengths) for i in range(n)]
    layout = lay_out(sketch(rows, [Lane(str(n), nests=False) for n in lengths]), True)
    times = np.arange(-2, 400)
    for slots in map(layout.slots_of, range(len(lengths))):
        expected = slots.start + np.searchsorted(layout.start[slots], times)
        assert layout.first_from(slots, times).tolist() == expected.tolist()


def test_bars_carry_their_names_and_estimates():
    rows = [(0, 0, 50, Kind.OPERATOR), (0, 60, 2, Kind.OPERATOR), (1, 10, 20, Kind.KERNEL)]
    trace = sketch(rows, flags=[0, 0, Flag.ESTIMATED_START])
    trace.strings[3] = "start" + "x" * 2000 + "end"
    answer = window(trace, WindowQuery(rows=(1, 0), start=0, pixel_ns=1, pixels=100))
    stream, thread = answer.rows
    assert list(stream.style) == [Kind.KERNEL | ESTIMATED]
    assert answer.labels[stream.label[0]] == f"start{'x' * 95}…{'x' * 97}end"
    assert (answer.labels[thread.label[0]], thread.label[1]) == ("e0", -1)


def test_the_fullest_window_stays_under_a_megabyte():
    """The most cells and bars, with long names that all differ, and times of many digits."""
    rows, pixels, pixel_ns = 85, 2000, 10**9
    wide = np.arange(105) * 19 * pixel_ns + pixel_ns
    start = np.sort(np.concatenate([wide, wide - 2, wide - 1]))
    duration = np.tile([1, 1, 18 * pixel_ns], len(wide))
    count = rows * len(start)
    columns = Events.of(
        count,
        start=np.tile(start, rows),
        duration=np.tile(duration, rows),
        lane=np.repeat(np.arange(rows), len(start)),
        name=np.arange(count),
    )
    names = [f"{index}{'é' * 300}" for index in range(count)]
    trace = Trace(columns, names, [Lane(str(row)) for row in range(rows)], [])
    query = WindowQuery(rows=tuple(range(rows)), start=0, pixel_ns=pixel_ns, pixels=pixels)
    assert 700_000 < len(msgspec.json.encode(window(trace, query))) < 1_000_000


@pytest.mark.parametrize(
    "wrong",
    [
        {"rows": (1,)},
        {"rows": (-1,)},
        {"rows": ()},
        {"pixels": 0},
        {"pixels": 10**6},
        {"pixel_ns": 0},
        {"pixel_ns": 2**60},
        {"start": 10**30},
        {"by": "colour"},
        {"by": "kind", "key": "teapot"},
    ],
)
def test_bad_parameters_are_refused(wrong):
    query = WindowQuery(**{"rows": (0,), "start": 0, "pixel_ns": 1, "pixels": 1, **wrong})
    with pytest.raises(ValueError, match=r"row|range|must be|no such"):
        window(sketch([(0, 0, 5, Kind.OPERATOR)]), query)
