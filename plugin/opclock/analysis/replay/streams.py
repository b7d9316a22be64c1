"""What each task waited for: its launch, the work ahead of it, and other streams."""

import re

import numpy as np

from opclock.analysis.replay.links import Links, Reason
from opclock.analysis.replay.tracks import Tracks
from opclock.columns.arrays import (
    LONG_AGO,
    NONE,
    Ints,
    Mask,
    latest_before,
    look_up,
    max_by,
    min_by,
    number_groups,
    occurs,
    run_starts,
)
from opclock.model.dependencies import DependencyKind
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.launches import launch_of, named

_BACK_TO_BACK_NS = 3_000
_ASSUMED_GAP_NS = 1_000
"""Between two kernels, in a run in which none was queued behind another; less if they are tiny."""
_LONGEST_USUAL_GAP_NS = 10_000
_LONGEST_USUAL_LATENCY_NS = 50_000
_HELD_UP_NS = 5_000
"""A kernel that starts this much later than usual was waiting for something."""
_CLOCK_ERROR_NS = 10_000
_WAITS_FOR_EVENT = re.compile("StreamWaitEvent")


def link_tasks(tracks: Tracks, links: Links, window_start: Ints) -> None:
    """``window_start`` has the key of each window's start."""
    tasks = tracks.tasks
    if not len(tasks.event):
        return
    queue = np.cumsum(run_starts(tasks.window, tracks.trace.events.lane[tasks.event])) - 1
    start_key = tracks.first_key[tasks.track]
    end_key = start_key + tasks.end - tasks.start

    ahead = _work_ahead(tracks, queue)
    free_at = look_up(tasks.end, ahead, LONG_AGO)
    call, by_name, thread = _launches(tracks)
    launched_at = _launch_times(tracks, call, free_at)
    queued = (ahead != NONE) & (launched_at + _LONGEST_USUAL_LATENCY_NS < free_at)
    assumed = min(_ASSUMED_GAP_NS, int(np.median(tasks.end - tasks.start)) // 10)
    gap = max(_usual((tasks.start - free_at)[queued], _LONGEST_USUAL_GAP_NS, assumed), 0)
    starved = (call != NONE) & (launched_at > free_at)
    latency = _usual((tasks.start - launched_at)[starved], _LONGEST_USUAL_LATENCY_NS)

    # A task that overlaps the one ahead waits only until that one has come as far.
    followed = tracks.key(look_up(tasks.track, ahead), tasks.start)
    links.add(followed, start_key, Reason.STREAM_ORDER, usual_ns=gap)
    links.add(tracks.key(thread, launched_at), start_key, Reason.LAUNCH, by_name, latency)
    links.add(window_start[tasks.window[ahead == NONE]], start_key[ahead == NONE], Reason.SEQUENCE)

    ready = np.maximum(free_at + gap, launched_at + latency)
    source, target, inferred = _stream_waits(tracks, queue, call, thread)
    links.add(end_key[source], start_key[target], Reason.STREAM_WAIT, inferred, gap)
    ready = np.maximum(ready, max_by(target, tasks.end[source] + gap, len(ready), LONG_AGO))
    _link_late_starts(tracks, links, ready, call == NONE, gap)
    _link_blocking_calls(tracks, links, queue, call, thread)


def _usual(delays: Ints, longest: int, assumed: int = 0) -> int:
    delays = delays[delays <= longest]
    return int(np.median(delays)) if len(delays) else assumed


def _work_ahead(tracks: Tracks, queue: Ints) -> Ints:
    """The task before each on its lane. Consecutive kernels may overlap, as on recent GPUs."""
    start, end = tracks.tasks.start, tracks.tasks.end
    ahead = np.where(run_starts(queue), NONE, np.arange(len(queue)) - 1)
    # Where one task lies within another, the lane is no queue: take the last that had ended.
    if (inside := (ahead != NONE) & (end[ahead] > end)).any():
        rows = np.flatnonzero(occurs(queue[inside], int(queue[-1]) + 1)[queue])
        ended = look_up(rows, latest_before(queue[rows], end[rows], queue[rows], start[rows]))
        follows = (ahead[rows] != NONE) & ~inside[rows] & (end[ahead[rows]] > look_up(end, ended))
        ahead[rows] = np.where(follows, ahead[rows], np.where(ended < rows, ended, NONE))
    return ahead


def _launches(tracks: Tracks) -> tuple[Ints, Mask, Ints]:
    """Each task's host call, whether only its operator's name led to it, and the call's track."""
    events, work = tracks.trace.events, tracks.tasks.event
    launch, operator = launch_of(events, work), events.call[work]
    by_name = (launch == NONE) & look_up(events.of_kind(*HOST_WORK), operator, False)
    call = np.where(by_name, operator, launch)
    thread = tracks.track_of(call)
    known = (thread != NONE) & (thread != tracks.tasks.track)
    known &= tracks.window[thread] == tracks.tasks.window
    return np.where(known, call, NONE), by_name, np.where(known, thread, NONE)


def _launch_times(tracks: Tracks, call: Ints, free_at: Ints) -> Ints:
    """When each task was handed over: as its call returned, or earlier if it started earlier."""
    events, start = tracks.trace.events, tracks.tasks.start
    called = events.start[call]
    returned = called + events.duration[call]
    # Work that starts during its call, right behind other work, may have been there all along.
    during = np.where(start - free_at > _BACK_TO_BACK_NS, np.maximum(start, called), called)
    handed = np.where(call == NONE, LONG_AGO, np.where(returned <= start, returned, during))
    # An offload call hands a program over whole, so its later work waits for its earlier work.
    rows = np.flatnonzero((call != NONE) & (events.flags[call] & Flag.OFFLOAD != 0))
    program, first = number_groups(call[rows], events.cause[tracks.tasks.event[rows]])
    began = np.maximum(min_by(program, start[rows], len(first))[program], called[rows])
    handed[rows] = np.minimum(handed[rows], began)
    return handed


def _stream_waits(tracks: Tracks, queue: Ints, call: Ints, thread: Ints) -> tuple[Ints, Ints, Mask]:
    """Pairs of tasks on different streams, and whether each pair is inferred."""
    edges = tracks.trace.dependencies
    rows = np.flatnonzero(edges.kind == DependencyKind.STREAM_WAIT)
    source, target = tracks.task_of[edges.source[rows]], tracks.task_of[edges.target[rows]]
    known = (source != NONE) & (target != NONE)
    pairs = [(source[known], target[known])]
    window = tracks.tasks.window
    unrecorded = ~np.isin(window, window[target[known]]) & (call != NONE)
    if queue[-1] > 0 and len(launched := np.flatnonzero(unrecorded)):
        pairs += _unrecorded_waits(tracks, launched, queue, call, thread)
    source, target = (np.concatenate(column) for column in zip(*pairs, strict=True))
    inferred = np.ones(len(source), np.bool_)
    inferred[: known.sum()] = edges.inferred[rows[known]]
    return source, target, inferred


def _unrecorded_waits(
    tracks: Tracks, launched: Ints, queue: Ints, call: Ints, thread: Ints
) -> list[tuple[Ints, Ints]]:
    """Waits that the trace implies, whether or not they held anything up.

    A collective waits for the work that its thread launched before it. The first work that a
    thread launches after ``cudaStreamWaitEvent`` waits for another stream: of the work that was
    launched before that call, for the last that had ended when it started.
    """
    trace, events, tasks = tracks.trace, tracks.trace.events, tracks.tasks
    called = events.start[call]
    communicates = tasks.kind[launched] == Kind.COLLECTIVE
    collectives, others = launched[communicates], launched[~communicates]
    pairs = []
    if len(collectives) and len(others):
        found = latest_before(
            thread[others], called[others], thread[collectives], called[collectives]
        )
        before = look_up(others, found)
        waits = (before != NONE) & (queue[before] != queue[collectives])
        waits &= tasks.end[before] <= tasks.start[collectives]
        pairs.append((before[waits], collectives[waits]))

    calls = np.flatnonzero(events.kind == Kind.RUNTIME)
    calls = calls[named(trace, calls, _WAITS_FOR_EVENT)]
    if not len(calls):
        return pairs
    asked = events.start[calls]
    # Negated times turn the latest launch before a call into the first after it.
    backwards = launched[::-1]
    found = latest_before(thread[backwards], -called[backwards], tracks.track_of(calls), -asked)
    target, asked = backwards[found[found != NONE]], asked[found != NONE]
    source = np.full(len(target), NONE)
    for stream in np.split(launched, np.flatnonzero(run_starts(queue[launched]))[1:]):
        rows = np.flatnonzero(
            (tasks.window[target] == tasks.window[stream[0]]) & (queue[target] != queue[stream[0]])
        )
        issued = np.searchsorted(np.maximum.accumulate(called[stream]), asked[rows])
        ends = np.maximum.accumulate(tasks.end[stream])
        ended = np.searchsorted(ends, tasks.start[target[rows]], "right")
        last = look_up(stream, np.minimum(issued, ended) - 1)
        later = look_up(tasks.end, last, LONG_AGO) > look_up(tasks.end, source[rows], LONG_AGO)
        source[rows[later]] = last[later]
    source, target = source[source != NONE], target[source != NONE]
    # A stream that has waited for some work need not wait for it again.
    first = number_groups(source, queue[target])[1]
    return [*pairs, (source[first], target[first])]


def _link_late_starts(
    tracks: Tracks, links: Links, ready: Ints, unlaunched: Mask, gap: int
) -> None:
    """A task that starts late, just after other work ended, is taken to have waited for that.

    With no recorded launch, that work may be the host's.
    """
    tasks, host = tracks.tasks, tracks.on_threads
    held_up = min(_HELD_UP_NS, int(np.median(tasks.end - tasks.start)) // 2)
    late = np.flatnonzero(tasks.start - ready > held_up)
    if not len(late):
        return
    start = tasks.start[late]
    source = latest_before(tasks.window, tasks.end, tasks.window[late], start)
    ended = look_up(tasks.end, source, LONG_AGO)
    explains = (source != NONE) & (source != late) & (2 * (start - ended) < start - ready[late])
    source_key = tracks.key(tasks.track[source], ended)
    target_key = tracks.first_key[tasks.track[late]]
    links.add(source_key[explains], target_key[explains], Reason.STREAM_WAIT, True, gap)

    since = np.maximum(ready[late], np.where(explains, ended, LONG_AGO))
    asks = unlaunched[late] & (start - since > _LONGEST_USUAL_LATENCY_NS)
    if asks.any() and len(host.event):
        found = latest_before(host.window, host.start, tasks.window[late[asks]], start[asks])
        time = np.where(host.end[found] <= start[asks], host.end[found], host.start[found])
        thread = np.where((found != NONE) & (time > since[asks]), host.track[found], NONE)
        links.add(tracks.key(thread, time), target_key[asks], Reason.LAUNCH, True)


def _link_blocking_calls(
    tracks: Tracks, links: Links, queue: Ints, call: Ints, thread: Ints
) -> None:
    """An offload call waits from the first to the last work of each program that it runs."""
    events, tasks = tracks.trace.events, tracks.tasks
    blocks = (events.kind[call] == Kind.WAIT) | (events.flags[call] & Flag.OFFLOAD != 0)
    blocks |= tasks.kind == Kind.INNER_CPU
    rows = np.flatnonzero(blocks & (call != NONE))
    returned = events.start[call[rows]] + events.duration[call[rows]]
    program, first = number_groups(call[rows], events.cause[tasks.event[rows]])
    ended = max_by(program, tasks.end[rows], len(first), LONG_AGO)
    began = min_by(program, tasks.start[rows], len(first))
    # A call that returns before its program has ended did not wait for it.
    waits = (ended <= returned[first] + _CLOCK_ERROR_NS) & (began < returned[first])
    began = np.maximum(began, events.start[call[rows[first]]])
    own_thread = np.where(waits, thread[rows[first]], NONE)
    release = tracks.key(own_thread, np.minimum(ended, returned[first]))
    links.add_waits(tracks.key(own_thread, began), release)
    order = np.argsort(-tasks.end[rows], kind="stable")
    last = order[number_groups(program[order], queue[rows[order]])[1]]
    source = tracks.key(tasks.track[rows[last]], tasks.end[rows[last]])
    links.add(source, release[program[last]], Reason.OFFLOAD)
