"""What each host thread waited for: the device, the operators that it reads, or another thread."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.host_communication import collective_callers, host_collectives
from opclock.analysis.replay.links import Links, Reason
from opclock.analysis.replay.tracks import Tracks, windows_of
from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    latest_before,
    look_up,
    number_groups,
    occurs,
    run_starts,
    sum_by,
)
from opclock.columns.blocks import accumulate, blocks, in_blocks
from opclock.columns.hierarchy import at_or_under
from opclock.columns.intervals import union_by
from opclock.model.dependencies import DependencyKind
from opclock.model.events import HOST_WORK, Events, Flag, Kind, is_among
from opclock.model.operators import HOST

_SHORTEST_PAUSE_NS = 50_000
"""A shorter pause is the interpreter or the executor at work, not a wait."""
_SHORTEST_DEVICE_WAIT_NS = 500_000
"""Where no call shows a wait for the device, a shorter pause could end with its work by chance."""
_WAKE_UP_SHARE = 0.1
"""The device's work explains a pause if it ends within this last share of it."""


class _Pauses(NamedTuple):
    """Stretches in which a thread ran nothing, or was in a wait of unknown cause."""

    thread: Ints
    start: Ints
    end: Ints
    following: Ints
    """The event that ended it."""
    is_call: Mask

    def only(self, chosen: Mask) -> "_Pauses":
        return _Pauses._make(column[chosen] for column in self)


class _Instants(NamedTuple):
    track: Ints
    time: Ints


def link_threads(tracks: Tracks, links: Links, window_start: Ints) -> None:
    threads = np.arange(tracks.thread_count)
    links.add(window_start[tracks.window[threads]], tracks.first_key[threads], Reason.SEQUENCE)
    if not len(threads):
        return
    _link_device_waits(tracks, links)
    pauses = _pauses(tracks, links)
    explained = _link_data(tracks, links, pauses)
    long = (pauses.end - pauses.start > _SHORTEST_PAUSE_NS) | pauses.is_call
    pauses = pauses.only(long & ~explained)
    if not len(pauses.thread):
        return
    is_main, window = _main_threads(tracks), tracks.window[pauses.thread]
    # A rank at a time, since these sort all the work that they are given.
    for rank in tracks.trace.ranks:
        windows = windows_of(tracks.trace, rank)
        part = tracks.within(windows)
        own = pauses.only((window >= windows.start) & (window < windows.stop))
        joins = is_main[own.thread] | own.is_call
        _link_wake_ups(part, links, own.only(~joins))
        _link_joins(part, links, own.only(joins))
        _link_drained_devices(part, links, own)


def _main_threads(tracks: Tracks) -> Mask:
    """The thread that marks the steps; or else the busiest that autograd does not own."""
    events, work, count = tracks.trace.events, tracks.on_threads, tracks.thread_count
    marks_steps = occurs(work.track[work.kind == Kind.STEP], count)
    window = tracks.window[:count]
    if np.isin(window, window[marks_steps]).all():
        return marks_steps
    serves = at_or_under(events.parent, events.flagged(Flag.BACKWARD))
    serves = serves | host_collectives(tracks.trace)
    busy = np.zeros(count, np.int64)
    for block in blocks(len(work.event)):
        own_ns = (work.end[block] - work.start[block]) * ~serves[work.event[block]]
        busy += sum_by(work.track[block], own_ns, count)
    order = np.lexsort((-busy, ~marks_steps, window))
    return marks_steps | occurs(order[run_starts(window[order])], count)


def _wait_for(
    tracks: Tracks,
    links: Links,
    awaited: _Instants,
    waiting: tuple[Ints, Ints, Ints],
    reason: Reason,
    inferred: bool | Mask = True,
) -> None:
    """Within each stretch (thread, start, end), the time up to the awaited instant is a wait."""
    thread, start, end = waiting
    thread = np.where(awaited.track == NONE, NONE, thread)
    links.add_waits(tracks.key(thread, start), tracks.key(thread, np.minimum(awaited.time, end)))
    # Where there was no need to wait, a change could make one: it then lies inside the stretch.
    release = tracks.key(thread, np.minimum(np.maximum(awaited.time, start + 1), end))
    links.add(tracks.key(*awaited), release, reason, inferred)


def _link_device_waits(tracks: Tracks, links: Links) -> None:
    """A call waits from its start for earlier work, and for its own copy while that runs."""
    events, edges = tracks.trace.events, tracks.trace.dependencies
    rows = np.flatnonzero(edges.kind == DependencyKind.HOST_WAIT)
    staged = _staged_copies(events)
    work = np.append(edges.source[rows], staged)
    call = np.append(edges.target[rows], events.cause[staged])
    inferred = np.append(edges.inferred[rows], np.ones(len(staged), np.bool_))
    task, thread = tracks.track_of(work), tracks.track_of(call)
    known = (thread < tracks.thread_count) & (tracks.window[task] == tracks.window[thread])
    called, began = events.start[call], events.start[work]
    returned = called + events.duration[call]
    start = np.where(events.cause[work] == call, np.clip(began, called, returned), called)
    ended = np.minimum(began + events.duration[work], returned)
    awaited = _Instants(np.where(known, task, NONE), ended)
    _wait_for(tracks, links, awaited, (thread, start, returned), Reason.HOST_WAIT, inferred)


def _staged_copies(events: Events) -> Ints:
    """Copies whose call feeds them piece by piece, and so returns only shortly before they end."""
    rows = np.flatnonzero(events.of_kind(Kind.H2D, Kind.D2H) & (events.cause != NONE))
    call = events.cause[rows]
    returned = events.start[call] + events.duration[call]
    together = returned - np.maximum(events.start[rows], events.start[call])
    staged = (events.kind[call] == Kind.LAUNCH) & (together > _SHORTEST_PAUSE_NS)
    staged &= 2 * np.minimum(together, events.duration[rows]) > np.maximum(
        together, events.duration[rows]
    )
    return rows[np.flatnonzero(staged)]


def _pauses(tracks: Tracks, links: Links) -> _Pauses:
    trace, work, edges = tracks.trace, tracks.on_threads, tracks.trace.dependencies
    reached = tracks.key(work.track, work.end)
    accumulate(np.maximum, reached)
    # Only a wait for an operator's input is told from its cause, however short it is.
    shortest = 0 if (edges.kind == DependencyKind.DATA).any() else _SHORTEST_PAUSE_NS

    def rest_before(track: Ints, start: Ints, reached: Ints) -> Ints:
        rest: Ints = tracks.key(track, start) - np.maximum(reached, tracks.first_key[track])
        return rest

    rests = in_blocks(
        lambda *row: rest_before(*row) > shortest, work.track[1:], work.start[1:], reached[:-1]
    )
    gaps = np.flatnonzero(np.append(work.start[0] - tracks.start[0] > shortest, rests))
    rest = rest_before(work.track[gaps], work.start[gaps], look_up(reached, gaps - 1))

    has_cause = occurs(edges.target[edges.kind == DependencyKind.HOST_WAIT], len(trace.events))
    may_wait = (work.kind == Kind.WAIT) & ~has_cause[work.event]
    if (on_host := host_collectives(trace)).any():
        callers = (collective_callers(trace) & ~on_host)[work.event]
        may_wait |= callers & (work.end - work.start > _SHORTEST_PAUSE_NS)
    calls = np.flatnonzero(may_wait)
    start, end = (tracks.key(work.track[calls], time[calls]) for time in (work.start, work.end))
    # An offload call's own work explains it, and the rest of it is the call's own time.
    calls = calls[links.waits().covered(start - 1, end + 1) == 0]
    rows = np.append(gaps, calls)
    return _Pauses(
        work.track[rows],
        np.append(work.start[gaps] - rest, work.start[calls]),
        np.append(work.start[gaps], work.end[calls]),
        work.event[rows],
        np.arange(len(rows)) >= len(gaps),
    )


def _link_data(tracks: Tracks, links: Links, pauses: _Pauses) -> Mask:
    """An executor starts an operator once its inputs are there. Marks the pauses that explains."""
    events, edges = tracks.trace.events, tracks.trace.dependencies
    rows = np.flatnonzero(edges.kind == DependencyKind.DATA)
    source, target = edges.source[rows], edges.target[rows]
    producer, reader = tracks.track_of(source), tracks.track_of(target)
    began = events.start[target]
    ended = events.start[source] + events.duration[source]
    pause_before = np.full(len(events) if len(rows) else 0, NONE, np.int32)
    if len(rows):
        pause_before[pauses.following[~pauses.is_call]] = np.flatnonzero(~pauses.is_call)
    pause = pause_before[target]
    since = np.where(pause == NONE, began, look_up(np.append(pauses.start, 0), pause))
    crosses = (producer != reader) & (tracks.window[producer] == tracks.window[reader])
    awaited = _Instants(np.where(crosses, producer, NONE), ended)
    _wait_for(tracks, links, awaited, (reader, since, began), Reason.DATA, edges.inferred[rows])
    return occurs(pause[(awaited.track != NONE) & (ended > since)], len(pauses.thread))


def _last_before(tracks: Tracks, among: _Instants, pauses: _Pauses) -> Ints:
    """For each pause, the last of these instants that lies within it, or NONE."""
    if not len(among.time) or not len(pauses.thread):
        return np.full(len(pauses.thread), NONE)
    window = tracks.window
    found = latest_before(window[among.track], among.time, window[pauses.thread], pauses.end)
    inside = (found != NONE) & (among.time[found] >= pauses.start)
    return np.where(inside & (among.track[found] != pauses.thread), found, NONE)


def _link_wake_ups(tracks: Tracks, links: Links, pauses: _Pauses) -> None:
    """A helper thread rests until it is given work, so it goes on from what happened last.

    A thread that runs collectives goes on from the last call that asked for one.
    """
    if not len(pauses.thread):
        return
    trace, work = tracks.trace, tracks.on_threads
    # Work that starts at the very end of a pause may be the paused thread's own.
    starts = _Instants(work.track, work.start + 1)
    edges = _Instants(np.tile(work.track, 2), np.append(starts.time, work.end))
    found = _last_before(tracks, edges, pauses)
    time = edges.time[found] - (found < len(work.track))
    awaited = _Instants(look_up(edges.track, found), time)

    on_host = host_collectives(trace)
    if on_host[pauses.following].any():
        calls = np.flatnonzero(trace.events.flags[work.event] & Flag.COMMUNICATES)
        event = work.event[calls]
        calls = calls[is_among(trace.events.kind[event], HOST_WORK) & ~on_host[event]]
        found = _last_before(tracks, _Instants(work.track[calls], work.start[calls]), pauses)
        rows = np.flatnonzero(on_host[pauses.following] & (found != NONE))
        awaited.track[rows] = work.track[calls[found[rows]]]
        awaited.time[rows] = work.start[calls[found[rows]]]
    _wait_for(tracks, links, awaited, pauses[:3], Reason.HAND_OVER)


def _link_joins(tracks: Tracks, links: Links, pauses: _Pauses) -> None:
    """The main thread waits for the other threads whose work ends during one of its pauses.

    That work must have begun within the pause, or have lasted for most of it. Otherwise the pause
    is the thread's own time, such as Python code.
    """
    if not len(pauses.thread):
        return
    ends, began = _bursts(tracks)
    last = _last_before(tracks, ends, pauses)
    if (last == NONE).all():
        return
    ended = ends.time[last]
    waits = (began[last] >= pauses.start) | (ended - pauses.start >= pauses.end - ended)
    pauses = pauses.only((last != NONE) & (waits | pauses.is_call))
    if not len(pauses.thread):
        return
    window = tracks.window
    pause = latest_before(window[pauses.thread], pauses.start, window[ends.track], ends.time - 1)
    inside = (pause != NONE) & (ends.time <= pauses.end[pause])
    rows = np.flatnonzero(inside & (ends.track != pauses.thread[pause]))[::-1]
    rows = rows[number_groups(pause[rows], ends.track[rows])[1]]
    awaited, pause = _Instants(ends.track[rows], ends.time[rows]), pause[rows]
    waiting = pauses.thread[pause], pauses.start[pause], pauses.end[pause]
    _wait_for(tracks, links, awaited, waiting, Reason.HAND_OVER)


def _bursts(tracks: Tracks) -> tuple[_Instants, Ints]:
    """The end of each run of work on a thread, or of a task on the host, and when it began."""
    trace, work, tasks = tracks.trace, tracks.on_threads, tracks.tasks
    rows = np.flatnonzero((work.kind != Kind.WAIT) & (work.kind != Kind.STEP))
    track, start, end = work.track[rows], work.start[rows], work.end[rows]
    opens = run_starts(track)
    opens[1:] |= start[1:] - end[:-1] > _SHORTEST_PAUSE_NS
    opens[1:] |= host_collectives(trace)[work.event[rows[:-1]]]
    closes = np.roll(opens, -1)
    is_host = np.array([lane.device == HOST for lane in trace.lanes], np.bool_)
    beside = is_host[trace.events.lane[tasks.event]]
    ends = _Instants(
        np.append(track[closes], tasks.track[beside]), np.append(end[closes], tasks.end[beside])
    )
    return ends, np.append(start[opens], tasks.start[beside])


def _link_drained_devices(tracks: Tracks, links: Links, pauses: _Pauses) -> None:
    """A long pause that ends just after the device ran out of work was a wait for the device."""
    tasks = tracks.tasks
    length = pauses.end - pauses.start
    pauses = pauses.only((length > _SHORTEST_DEVICE_WAIT_NS) | pauses.is_call)
    if not len(tasks.event) or not len(pauses.thread):
        return
    last = _last_before(tracks, _Instants(tasks.track, tasks.end), pauses)
    ended = tasks.end[last]
    window, _, idle_from = union_by(tasks.window, tasks.start, tasks.end)
    drained = idle_from[latest_before(window, idle_from, tasks.window[last], ended)] == ended
    prompt = pauses.end - ended <= _WAKE_UP_SHARE * (pauses.end - pauses.start)
    waits = (last != NONE) & (pauses.is_call | (drained & prompt))
    awaited = _Instants(np.where(waits, tasks.track[last], NONE), ended)
    _wait_for(tracks, links, awaited, pauses[:3], Reason.HOST_WAIT)
