"""Step time is the period, and the same figure in every view."""

from itertools import pairwise

import numpy as np
import pytest

from built import Built, by_name, codes
from opclock.analysis.plan.measured import step_and_outside
from opclock.analysis.subset import Subset
from opclock.link.repetition import find_cuts
from opclock.model.events import Kind
from opclock.query.filters import Filter
from opclock.query.run_info import run_info

MS = 1_000_000


def loader_loop(wait, steps=4, before=False, after=False):
    """Marks of 10 ms with a wait between them, and maybe before the first or after the last."""
    built = Built()
    for number in range(steps):
        start = wait + number * (10 * MS + wait)
        if number or before:
            built.op("fetch", start - wait, start, Kind.INPUT)
        built.step(number, start, start + 10 * MS)
        built.op("mm", start, start + 10 * MS)
    if after:
        end = start + 10 * MS + before
        built.op("fetch", end, end + wait, Kind.INPUT)
    return built.run()


def running_ahead(kernel, backlog=0, waits_in_last=False):
    """The host needs 2 ms for a step, and the device what its one kernel takes."""
    built, free = Built(), backlog
    for number in range(5):
        start = number * 2 * MS
        built.op("mm", start, start + 10)
        began = max(free, start + 10)
        free = began + kernel
        built.launch(start + 1, start + 9, (began, free))
        built.step(number, start, free if waits_in_last and number == 4 else start + 2 * MS)
    return built.run()


def step_times(run):
    """The mean that the header, the Overview, Compare and Plan give."""
    trace = run._trace
    planned = np.zeros(len(trace.graph.nodes) + 1, np.bool_)
    return [
        np.mean([step.span_ns for step in run_info(trace, Filter()).steps]),
        np.mean([step["step_ns"] for step in run.overview()["steps"]]),
        run.compare(run, warm_up=True)["step"]["base_ns"],
        step_and_outside(trace, Subset(rank=0, per_step=True), planned)[0],
    ]


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize(("before", "after"), [(True, False), (False, True), (True, True)])
def test_every_step_holds_one_wait_for_input(steps, before, after):
    run = loader_loop(20 * MS, steps, before, after)
    assert step_times(run) == [30 * MS] * 4
    assert [step["ledger"]["input_ns"] for step in run.overview()["steps"]] == [20 * MS] * steps
    assert by_name(run.ops(per_step=True))["fetch"]["total_ns"] == 20 * MS
    assert run.summary(step=0)["wall_ns"] == 30 * MS
    assert not codes(run.summary())


def test_a_last_wait_that_was_not_recorded_is_estimated_and_says_so():
    run = loader_loop(20 * MS)
    assert step_times(run) == [30 * MS] * 4
    assert codes(run.summary()) == {"last_gap_estimated": 1}
    marked = [step.estimated for step in run_info(run._trace, Filter()).steps]
    assert marked == [False, False, False, True]


def test_a_slower_loader_fails_the_gate():
    result = loader_loop(MS).compare(loader_loop(20 * MS), fail_above="5%")
    assert (result["step"]["change_ns"], result["gate"]["verdict"]) == (19 * MS, "fail")


@pytest.mark.parametrize("backlog", [0, 70 * MS])
@pytest.mark.parametrize("waits_in_last", [False, True])
def test_a_host_that_runs_ahead_finishes_a_step_when_the_device_does(backlog, waits_in_last):
    run = running_ahead(10 * MS, backlog, waits_in_last)
    assert step_times(run) == pytest.approx([10 * MS] * 4, abs=10)
    for step in run.overview()["steps"]:
        assert step["wall_ns"] == pytest.approx(10 * MS, abs=10)
        assert step["ledger"]["device_compute_ns"] == 10 * MS


def test_device_work_that_overlaps_the_next_steps_input_counts_once():
    built = Built()
    for number in range(4):
        start = number * 10 * MS
        built.step(number, start, start + 10 * MS)
        built.op("fetch", start, start + 6 * MS, Kind.INPUT)
        built.op("mm", start + 6 * MS, start + 10 * MS)
        built.launch(start + 6 * MS, start + 7 * MS, (start + 7 * MS, start + 13 * MS))
    assert step_times(built.run()) == [10 * MS] * 4


def test_a_device_that_keeps_up_leaves_the_hosts_period():
    assert step_times(running_ahead(MS)) == [2 * MS] * 4


def test_time_between_recordings_is_no_part_of_a_step():
    first, second = Built("first", origin_ns=0), Built("second", origin_ns=1000 * MS)
    for number, built in enumerate((first, second)):
        built.step(number, 0, MS)
        built.op("mm", 0, MS)
    assert step_times(first.run(second)) == [MS] * 4


def test_runs_on_several_threads_are_steps_of_their_own():
    built = Built()
    for thread, start, end in [("a", 0, 800), ("b", 100, 300), ("b", 300, 600), ("b", 900, 1200)]:
        built.event("run", start, end, Kind.STEP, thread)
        built.op("mm", start, start + 50, lane=thread)
        built.op("relu", start + 150, end, lane=thread)
    run = built.run()
    assert codes(run.summary()) == {"steps_concurrent": 4}
    assert step_times(run) == pytest.approx([300] * 4, abs=1)
    relu = [by_name(run.ops(step=number))["relu"]["total_ns"] for number in range(4)]
    assert relu == [650, 50, 150, 150]


@pytest.mark.parametrize(
    ("calls", "steps"),
    [
        ("eaMbaMbhs" + "eacbacbhs" * 4, ["eaMbaMbhs"] + ["eacbacbhs"] * 4),
        ("xyz" + "eabMabhs" + "eababhs" * 3, ["eabMabhs"] + ["eababhs"] * 3),
        ("xy" + "abcd" * 3 + "abc", ["abcd"] * 3),
        ("abcd" * 3 + "abc", ["abcd"] * 3),
    ],
)
def test_a_first_pass_that_differs_does_not_move_the_cuts(calls, steps):
    cuts = find_cuts(np.array(list(map(ord, calls))))
    assert [calls[start:end] for start, end in pairwise(cuts)] == steps
