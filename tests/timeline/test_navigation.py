import numpy as np
import pytest

from opclock.memo import Results
from opclock.model.events import Events, Kind
from opclock.model.operators import ReportedTime, Step
from opclock.model.trace import Trace, Window
from opclock.query import timeline
from opclock.query.filters import Filter
from opclock.query.timeline import EventQuery, LocateQuery, RowsQuery, Span, WalkQuery
from timeline.sketch import event_named, sketch


@pytest.fixture
def trace():
    """An operator whose child launches two kernels, then a call that runs a program."""
    return sketch(
        [
            (0, 0, 50, Kind.OPERATOR),
            (0, 5, 40, Kind.OPERATOR),
            (0, 10, 5, Kind.LAUNCH),
            (0, 50, 50, Kind.WAIT),
            (0, 100, 5, Kind.BOOKKEEPING),
            (1, 20, 10, Kind.KERNEL),
            (1, 30, 10, Kind.KERNEL),
            (1, 60, 30, Kind.EXECUTION),
            (1, 65, 10, Kind.KERNEL),
        ],
        cause=[-1, -1, -1, -1, -1, 2, 2, 3, 7],
        call=[0, 1, 1, 3, -1, 1, 1, -1, 8],
    )


@pytest.mark.parametrize(
    ("event", "arrows"),
    [
        (0, [(2, 5), (2, 6)]),
        (1, [(2, 5), (2, 6)]),
        (2, [(2, 5), (2, 6)]),
        (6, [(2, 6)]),
        (3, [(3, 7)]),
        (7, [(3, 7)]),
        (8, [(3, 7)]),
        (4, []),
        (99, []),
    ],
)
def test_links_join_the_host_to_what_it_launched(trace, event, arrows):
    answer = timeline.linked(trace, EventQuery(event=event))
    assert [(link.source.event, link.target.event) for link in answer.links] == arrows
    assert answer.launched == (5 <= event <= 8)


def test_a_kernel_without_a_launch_links_to_its_operator():
    trace = sketch([(0, 0, 5, Kind.OPERATOR), (1, 9, 5, Kind.KERNEL)], call=[0, 0])
    for event in (0, 1):
        (link,) = timeline.linked(trace, EventQuery(event=event)).links
        assert (link.source.event, link.target.event) == (0, 1)


@pytest.mark.parametrize(
    ("event", "direction", "reached"),
    [(0, "right", 3), (0, "left", None), (3, "right", None), (0, "up", None), (0, "down", 1),
     (2, "down", 5), (8, "up", 7), (8, "down", None), (4, "left", None)],
)  # fmt: skip
def test_walking(trace, event, direction, reached):
    found = timeline.walk(trace, WalkQuery(event=event, direction=direction)).event
    assert (found and found.event) == reached


def test_search_steps_through_matches_in_order_of_time_and_wraps(trace):
    for index in (3, 4, 5, 8):
        trace.strings[index + 1] = f"a MatMul {index}"

    def locate(**more):
        found = timeline.locate(trace, LocateQuery(by="text", key="matmul", **more))
        return found.event.event, found.position, found.count, found.hidden

    assert locate() == (event_named(trace, "a MatMul 5"), 0, 3, 1)
    assert locate(time=21) == (3, 1, 3, 1)
    assert locate(time=21, move="previous") == (5, 0, 3, 1)
    assert locate(event=3, move="next") == (8, 2, 3, 1)
    assert locate(event=8, move="next") == (5, 0, 3, 1)
    assert locate(event=5, move="previous", bookkeeping=True) == (4, 3, 4, 0)
    assert timeline.locate(trace, LocateQuery(by="text", key="absent")).event is None


def test_it_opens_on_the_first_steps_with_their_device_work_and_never_across_a_gap(trace):
    def opens(**filters):
        trace.results = Results()
        return timeline.opening_span(trace, Filter(**filters)).span

    trace.windows = [Window(0, 105), Window(10**9, 10**9 + 50)]
    assert opens() == Span(0, 105)
    trace.steps = [Step(7, 0, 15, 15), Step(8, 10**9, 10**9 + 50, 10**9 + 50)]
    trace.events.step = np.array([0, 0, 0, -1, -1, 0, 0, -1, -1])
    assert opens() == opens(step=7) == opens(step=1234) == Span(0, 40)
    assert opens(step=8) == Span(10**9, 10**9 + 50)


def test_a_report_without_timestamps_has_no_lanes():
    trace = Trace(Events.of(0), [""], [], [], reported=[ReportedTime(0, total_ns=5)])
    answer = timeline.outline(trace, RowsQuery())
    assert (answer.lanes, answer.report_only) == ([], True)
    assert timeline.opening_span(trace, Filter()).span is None
