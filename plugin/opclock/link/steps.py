"""Finds the steps and the recorded windows, and gives each event its step."""

import os
import re
from itertools import pairwise

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up
from opclock.columns.intervals import union
from opclock.link.combine import Part
from opclock.link.periods import are_concurrent, claim_gaps, measure_periods
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Flag, Kind
from opclock.model.operators import Step
from opclock.model.trace import Trace, Window

_COUNTED = (Kind.STEP, Kind.EXECUTION, *HOST_WORK, *LAUNCHED_WORK)
_STEP_IN_NAME = re.compile(r"(?<![a-z])step[-_ ]?(\d{1,15})(?!\d)", re.IGNORECASE)


def find_steps(trace: Trace, parts: list[Part]) -> None:
    counted = _counted(trace)
    first_runs: dict[tuple[str, int, int], Step] = {}
    for part in parts:
        recording = part.recording
        for step in [] if recording.inside_calls else _steps_of(trace, part, counted):
            # One step may hold several session runs, which a capture keeps in a file each.
            first = first_runs.setdefault((recording.capture, step.rank, step.number), step)
            if first is not step and recording.capture and recording.step is not None:
                first.start, first.end = min(first.start, step.start), max(first.end, step.end)
                first.until = first.end
            else:
                trace.steps.append(step)
    trace.steps.sort(key=lambda step: (step.rank, step.start))
    previous: dict[int, int] = {}
    for step in trace.steps:
        if step.number == NONE:
            step.number = previous.get(step.rank, NONE) + 1
        previous[step.rank] = step.number
    if not trace.steps and trace.reported:
        numbers = {row.step for row in trace.reported if row.step is not None}
        if not numbers and any(part.recording.is_one_step for part in parts):
            numbers = {0}
        trace.steps = [Step(number, 0, 0, 0) for number in sorted(numbers)]


def find_device_steps(trace: Trace, parts: list[Part]) -> None:
    """With no host trace, the step numbers that a device gave are all there is."""
    events = trace.events
    extents: dict[tuple[int, int], list[int]] = {}
    for part in parts if not trace.steps else ():
        for row in part.rows.start + np.flatnonzero(events.kind[part.rows] == Kind.EXECUTION):
            number = step_of_execution(trace, part, row)
            if number is not None:
                start = int(events.start[row])
                times = extents.setdefault((part.rank, number), [])
                times += [start, start + int(events.duration[row])]
    if extents:
        steps = [Step(n, min(at), max(at), max(at), rank) for (rank, n), at in extents.items()]
        trace.steps = sorted(steps, key=lambda step: (step.rank, step.start))


def step_of_execution(trace: Trace, part: Part, execution: int) -> int | None:
    """The step number that the device gave this execution, or else its whole recording."""
    number = trace.arguments_of(execution).step_number
    return part.recording.step if number is None else number


def find_windows(trace: Trace, parts: list[Part]) -> None:
    counted = _counted(trace)
    extents: dict[int, list[tuple[int, int]]] = {}
    for step in trace.steps if len(trace.events) else ():
        extents.setdefault(step.rank, []).append((step.start, step.end))
    for part in parts:
        if part.recording.inside_calls and (trace.events.cause[part.rows] != NONE).all():
            # Its executions may lie in several host recordings, with unprofiled gaps between.
            rows = part.rows.start + np.flatnonzero(trace.events.kind[part.rows] == Kind.EXECUTION)
            start = trace.events.start[rows]
            found = list(zip(start, start + trace.events.duration[rows], strict=True))
        else:
            found = [extent] if (extent := _extent(trace, part, counted)) else []
        extents.setdefault(part.rank, []).extend(found)
    for rank, found in sorted(extents.items()):
        merged = union(*np.array(found, np.int64).reshape(-1, 2).T)
        trace.windows += [Window(int(a), int(b), rank) for a, b in zip(*merged, strict=True)]


def assign_steps(trace: Trace) -> None:
    """Work counts under the step that launched it, even if it runs during a later one."""
    events = trace.events
    if not trace.steps or not len(events):
        return
    claim_gaps(trace)
    step = np.full(len(events), NONE, np.int32)
    ranks = trace.ranks
    rank_of = trace.rank_of() if len(ranks) > 1 else None
    for rank in ranks:
        indexes = [index for index, found in enumerate(trace.steps) if found.rank == rank]
        rows = slice(None) if rank_of is None else rank_of == rank
        step[rows] = _steps_at(trace, indexes, events.start[rows])
        if are_concurrent([trace.steps[index] for index in indexes]):
            for lane in {trace.steps[index].lane for index in indexes} - {NONE}:
                rows = events.lane == lane
                on_lane = [index for index in indexes if trace.steps[index].lane == lane]
                own = _steps_at(trace, on_lane, events.start[rows])
                step[rows] = np.where(own == NONE, step[rows], own)
    for kinds in ((Kind.EXECUTION,), (*LAUNCHED_WORK, Kind.DEVICE_NOTE)):
        _inherit(step, events.of_kind(*kinds), events.cause)
    _inherit(step, events.of_kind(*LAUNCHED_WORK), events.call)
    events.step = step
    measure_periods(trace)


def _steps_at(trace: Trace, indexes: list[int], times: Ints) -> Ints:
    """For each time, the latest of these steps to have begun, or NONE if all have ended."""
    steps = [trace.steps[index] for index in indexes]
    starts = np.array([step.start - step.lead_ns for step in steps], np.int64)
    untils = np.maximum.accumulate(np.array([step.until for step in steps], np.int64))
    latest = np.searchsorted(starts, times, "right") - 1
    inside = times <= look_up(untils, latest)
    return np.where(inside, look_up(np.array(indexes, np.int32), latest), NONE)


def _inherit(step: Ints, heirs: Mask, origin: Ints) -> None:
    rows = np.flatnonzero(heirs & (origin != NONE))
    step[rows] = step[origin[rows]]


def _counted(trace: Trace) -> Mask:
    return trace.events.of_kind(*_COUNTED) & ~trace.events.flagged(Flag.BACKGROUND)


def _extent(trace: Trace, part: Part, counted: Mask) -> tuple[int, int] | None:
    """From a recording's first work or step mark to its last."""
    start, duration = trace.events.start[part.rows], trace.events.duration[part.rows]
    if not len(start):
        return None
    rows = counted[part.rows] if counted[part.rows].any() else slice(None)
    return int(start[rows].min()), int((start[rows] + duration[rows]).max())


def _steps_of(trace: Trace, part: Part, counted: Mask) -> list[Step]:
    events, recording = trace.events, part.recording
    marks = part.rows.start + np.flatnonzero(events.kind[part.rows] == Kind.STEP)
    steps: list[Step] = []
    reached: dict[int, int] = {}
    for mark in marks[np.lexsort((-events.duration[marks], events.start[marks]))]:
        given, start = trace.arguments_of(mark).step_number, int(events.start[mark])
        number = NONE if given is None else given
        end = start + int(events.duration[mark])
        # Marks with no number are calls, such as a session's runs. Threads make them side by side.
        lane = int(events.lane[mark]) if number == NONE else NONE
        # Two tools may mark the same step: the outer mark stands for both.
        if lane not in reached or end > reached[lane]:
            reached[lane] = end
            count = recording.steps_per_mark.get(number, 1)
            steps.append(Step(number, start, end, end, part.rank, count, lane=lane))
    # A pause counts under the step that ended last before it.
    latest = None
    for step, following in pairwise(steps):
        latest = latest if latest and latest.end > step.end else step
        latest.until = max(latest.end, following.start)
    if not steps and recording.is_one_step and (extent := _extent(trace, part, counted)):
        named = _STEP_IN_NAME.search(os.path.basename(recording.path))
        number = recording.step if recording.step is not None else int(named[1]) if named else NONE
        steps.append(Step(number, *extent, extent[1], part.rank))
    return steps
