import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opclock.analysis.timeline.layout import lay_out
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane, Step
from opclock.query.timeline import RowsQuery, outline
from timeline.sketch import events, sketch

OP = Kind.OPERATOR


def rows_of(trace, bookkeeping=False):
    layout = lay_out(trace, bookkeeping)
    return [layout.row_of(event) for event in range(len(trace.events))]


@settings(deadline=None, max_examples=200)
@given(events, st.booleans())
def test_each_shown_event_takes_the_first_free_row_below_its_parent(rows, bookkeeping):
    trace = sketch(rows)
    columns = trace.events
    expected, below, row_ends = {}, {-1: 0}, [[], []]
    for event, lane in enumerate(columns.lane):
        depth = below[event] = below[columns.parent[event]]
        if columns.kind[event] == Kind.BOOKKEEPING and not bookkeeping:
            continue
        ends = row_ends[lane]
        while depth < len(ends) and ends[depth] > columns.start[event]:
            depth += 1
        ends[depth : depth + 1] = [columns.end[event]]
        below[event] = depth + 1
        expected[event] = depth + lane * len(row_ends[0])
    assert rows_of(trace, bookkeeping) == [expected.get(event) for event in range(len(columns))]


def test_hidden_bookkeeping_leaves_no_empty_row_or_lane():
    rows = [(0, 0, 100, OP), (0, 5, 90, Kind.BOOKKEEPING), (0, 10, 5, OP)]
    trace = sketch([*rows, (1, 0, 1, Kind.BOOKKEEPING)])
    assert rows_of(trace) == [0, None, 1, None]
    assert rows_of(trace, bookkeeping=True) == [0, 1, 2, 3]
    assert [lane.name for lane in outline(trace, RowsQuery()).lanes] == ["thread"]


@pytest.mark.parametrize("lane", [0, 1])
def test_very_deep_lanes_use_their_rows_again(lane):
    tower = [(depth, 1000 - 2 * depth) for depth in range(200)]
    trace = sketch([(lane, at + start, length, OP) for at in (0, 1000) for start, length in tower])
    assert rows_of(trace) == [*range(200)] * 2


def test_lanes_go_by_rank_then_host_devices_and_prefetching():
    lanes = {
        Lane("other rank", rank=1): OP,
        Lane("prefetch"): OP,
        Lane("stream 13", "GPU:2"): Kind.KERNEL,
        Lane("stream 7", "GPU:10"): Kind.KERNEL,
        Lane("stream 7", "GPU:2"): Kind.KERNEL,
        Lane("stream 20", "GPU:2"): Kind.H2D,
        Lane("a worker"): OP,
        Lane("main"): Kind.STEP,
    }
    rows = [(index, 0, 10, kind) for index, kind in enumerate(lanes.values())]
    flags = [0, Flag.BACKGROUND, 0, 0, 0, 0, 0, 0, 0]
    trace = sketch([*rows, (1, 2, 3, OP)], list(lanes), flags=flags)
    assert [(lane.device, lane.name) for lane in outline(trace, RowsQuery()).lanes] == [
        ("CPU", "main"),
        ("CPU", "a worker"),
        ("GPU:2", "stream 20"),
        ("GPU:2", "stream 7"),
        ("GPU:2", "stream 13"),
        ("GPU:10", "stream 7"),
        ("CPU", "prefetch"),
        ("CPU", "other rank"),
    ]
    (only,) = outline(trace, RowsQuery(rank=1)).lanes
    assert (only.name, only.first_row) == ("other rank", 8)


def test_only_the_busiest_threads_go_above_a_device():
    threads = [Lane(f"thread {index}") for index in range(8)]
    rows = [(index, 0, 1 + index, OP) for index in range(8)]
    trace = sketch([*rows, (8, 0, 1, Kind.KERNEL)], [*threads, Lane("stream", "GPU:0")])
    assert [(lane.section, lane.name) for lane in outline(trace, RowsQuery()).lanes[5:]] == [
        ("host", "thread 7"),
        ("device", "stream"),
        ("other_threads", "thread 0"),
        ("other_threads", "thread 1"),
    ]
    assert {lane.section for lane in outline(sketch(rows, threads), RowsQuery()).lanes} == {"host"}


def test_a_lane_of_step_marks_is_not_shown_twice():
    trace = sketch([(0, 0, 9, Kind.STEP), (1, 0, 9, Kind.KERNEL)])
    trace.steps = [Step(1, 0, 9, 9)]
    answer = outline(trace, RowsQuery())
    assert ([lane.name for lane in answer.lanes], len(answer.steps)) == (["stream"], 1)
