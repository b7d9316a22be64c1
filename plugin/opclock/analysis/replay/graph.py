"""The run's dependency graph: which instant had to come after which, and how long after.

Its points are instants of threads and tasks. Work is the stretch from a point to the next one of
its track. A wait is such a stretch with no length of its own: an edge says when it ends.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opclock.analysis.collectives.calls import collective_calls
from opclock.analysis.collectives.matching import match_collectives
from opclock.analysis.replay.links import Links, Reason
from opclock.analysis.replay.loader import link_loader
from opclock.analysis.replay.streams import link_tasks
from opclock.analysis.replay.threads import link_threads
from opclock.analysis.replay.tracks import Tracks, lay_tracks, window_at, window_bounds
from opclock.analysis.source.regions import regions
from opclock.columns.arrays import NONE, Ints, Mask, look_up, min_by, number_groups, run_starts
from opclock.columns.intervals import Intervals
from opclock.memo import memoized
from opclock.model.events import Kind
from opclock.model.trace import Trace

GAP = np.uint8(Kind.CONTAINER)
"""The kind of a thread's time outside all recorded work, such as in Python."""
NOTHING = np.uint8(Kind.BOOKKEEPING)
"""The kind of the last point of a track, at which no stretch starts."""


class Edges(NamedTuple):
    """Those between tracks. The order within a track needs none."""

    source: Ints
    target: Ints
    delay: Ints
    """The least time from source to target. Negative where clocks disagree, or work overlaps."""
    reason: Ints
    inferred: Mask


@dataclass
class DependencyGraph:
    """The columns from ``key`` to ``is_wait`` have a row for each point."""

    tracks: Tracks
    key: Ints
    track: Ints
    """Past the last of ``tracks`` for a lone instant, such as the end of a window."""
    window: Ints
    time: Ints
    """As recorded."""
    event: Ints
    """Whose work starts at the point, or NONE."""
    kind: Ints
    length: Ints
    """The time that the stretch from this point takes of its own."""
    is_wait: Mask
    edges: Edges
    window_points: Ints
    """A row for each of ``Trace.windows``: the points of its start and its end."""
    step_points: Ints
    """Likewise for the period of each of ``Trace.steps``."""

    @property
    def on_thread(self) -> Mask:
        marked: Mask = (self.track < self.tracks.thread_count) & (self.kind != NOTHING)
        return marked

    @property
    def rank(self) -> Ints:
        ranks = [window.rank for window in self.tracks.trace.windows]
        return np.array(ranks, np.int32)[self.window]

    @property
    def inferred_share(self) -> float | None:
        """Of the dependencies between threads, streams and ranks. None if there is none."""
        inferred = self.edges.inferred[self.edges.reason != Reason.SEQUENCE]
        return float(inferred.mean()) if len(inferred) else None


@memoized
def dependency_graph(trace: Trace) -> DependencyGraph:
    tracks = lay_tracks(trace)
    links = Links(int(tracks.first_key[-1]))
    windows, (opened, closed) = np.arange(len(trace.windows)), window_bounds(trace)
    window_start = links.add_instants(windows, opened)
    link_tasks(tracks, links, window_start)
    link_threads(tracks, links, window_start)
    link_loader(tracks, links)
    _link_collectives(tracks, links)
    step_keys = _link_steps(tracks, links, window_start)
    window_keys = np.column_stack([window_start, links.add_instants(windows, closed)])
    _link_windows(tracks, links, window_keys)

    source, target, reason, inferred, usual = links.edges()
    waits = links.waits()
    source = _out_of_waits(source, waits)
    work = tracks.on_threads
    work_start, work_end = tracks.key(work.track, work.start), tracks.key(work.track, work.end)
    task_start = tracks.first_key[tracks.thread_count : -1]
    task_end = tracks.first_key[tracks.thread_count + 1 :] - 1
    lone = links.first_lone_key + np.arange(len(links.lone_time))
    bounds = work_start, work_end, task_start, task_end, *waits, _region_bounds(tracks)
    key = np.concatenate([*bounds, lone, source, target])
    key.sort()
    key = key[run_starts(key)]

    first_key = np.append(tracks.first_key[:-1], lone)
    track = _covering(key, first_key)
    time = key + (np.append(tracks.start, links.lone_time) - first_key)[track]
    is_last = np.roll(run_starts(track), -1)
    event, kind = np.full(len(key), NONE, np.int32), np.full(len(key), GAP)
    piece = _covering(key, np.append(work_start, task_start))
    working = np.flatnonzero(key < look_up(np.append(work_end, task_end), piece))
    event[working] = np.append(work.event, tracks.tasks.event)[piece[working]]
    kind[working] = np.append(work.kind, tracks.tasks.kind)[piece[working]]
    kind[is_last] = NOTHING
    is_wait = key < look_up(np.append(waits.end, NONE), _covering(key, waits.start))
    length = np.where(is_last | is_wait, 0, np.roll(time, -1) - time)

    source, target = np.searchsorted(key, source), np.searchsorted(key, target)
    is_released = np.roll(is_last, 1) | (np.roll(is_wait, 1) & ~is_wait)
    delay = _delays(time[target] - time[source], usual, target, is_released)
    return DependencyGraph(
        tracks,
        key,
        track,
        np.append(tracks.window, links.lone_window).astype(np.int32)[track],
        time,
        event,
        kind,
        length,
        is_wait,
        _with_clock_shifts(Edges(source, target, delay, reason, inferred.astype(np.bool_)), usual),
        np.searchsorted(key, window_keys),
        np.searchsorted(key, step_keys),
    )


def _region_bounds(tracks: Tracks) -> Ints:
    """With a point at each, a change can take in just the time that lies within a region."""
    events, rows = tracks.trace.events, regions(tracks.trace).event
    times = np.append(events.start[rows], events.start[rows] + events.duration[rows])
    keys = tracks.key(np.tile(tracks.track_of(rows), 2), times)
    return keys[np.flatnonzero(keys != NONE)]


def _covering(key: Ints, starts: Ints) -> Ints:
    """For each of the sorted keys, the last of the sorted ``starts`` at or before it, or NONE."""
    opened = np.bincount(np.searchsorted(key, starts), minlength=len(key))
    return np.cumsum(opened, dtype=np.int32) - 1


def _out_of_waits(source: Ints, waits: Intervals) -> Ints:
    """Nothing happens during a wait, so an edge that leaves from within one leaves as it began."""
    if not len(waits.start):
        return source
    wait = np.searchsorted(waits.start, source) - 1
    return np.where((wait != NONE) & (source < waits.end[wait]), waits.start[wait], source)


def _delays(room: Ints, usual: Ints, target: Ints, is_released: Mask) -> Ints:
    """The edge that a point waited for longest keeps its recorded delay; the others the usual."""
    spare = room - usual
    decided = is_released[target] & (spare == min_by(target, spare, len(is_released))[target])
    return np.where(decided, room, np.minimum(usual, room))


def _with_clock_shifts(edges: Edges, usual: Ints) -> Edges:
    """A collective's edges carry only the difference between two ranks' clocks."""
    return edges._replace(delay=np.where(edges.reason == Reason.COLLECTIVE, usual, edges.delay))


def _link_collectives(tracks: Tracks, links: Links) -> None:
    """Each rank's part waits until the last has arrived. That needs no common clock."""
    trace, events = tracks.trace, tracks.trace.events
    if len(trace.ranks) < 2 and not (events.kind == Kind.COLLECTIVE).any():
        return
    calls, matches = collective_calls(trace), match_collectives(trace)
    track = tracks.track_of(calls.event)
    if not len(rows := np.flatnonzero((matches.match != NONE) & (track != NONE))):
        return
    waited = np.minimum(matches.waiting_ns[rows], events.duration[calls.event[rows]])
    track, arrived = track[rows], calls.start[rows]
    collective, first = number_groups(matches.match[rows])
    complete = arrived + waited
    meeting = links.add_instants(tracks.window[track[first]], complete[first])[collective]
    shift = complete - complete[first][collective]
    arrival, release = tracks.key(track, arrived), tracks.key(track, complete)
    # The last rank does not wait, but might after a change: its transfer begins an instant later.
    release = np.where(waited == 0, tracks.key(track, complete + 1), release)
    links.add(arrival, meeting, Reason.COLLECTIVE, True, -shift)
    links.add(meeting, release, Reason.COLLECTIVE, True, shift + (waited == 0))
    links.add_waits(arrival, release)


def _link_steps(tracks: Tracks, links: Links, window_start: Ints) -> Ints:
    """A step's period ends once its work on every lane has. Returns the keys of both its ends."""
    trace = tracks.trace
    if not trace.steps or not trace.windows:
        return np.zeros((0, 2), np.int64)
    began, ended = np.array([step.period for step in trace.steps], np.int64).T
    rank = np.array([step.rank for step in trace.steps])
    window = np.maximum(window_at(trace, rank, np.array([step.start for step in trace.steps])), 0)
    end_key = links.add_instants(window, ended)
    follows = ~run_starts(window) & (began == np.roll(ended, 1))
    start_key = np.roll(end_key, 1)
    start_key[~follows] = links.add_instants(window[~follows], began[~follows])
    links.add(window_start[window[~follows]], start_key[~follows], Reason.SEQUENCE)
    links.add(start_key, end_key, Reason.SEQUENCE)
    for work in (tracks.on_threads, tracks.tasks):
        step = trace.events.step[work.event]
        rows = np.flatnonzero((step != NONE) & (work.end <= ended[step]))
        lane = trace.events.lane[work.event[rows]]
        last = rows[np.roll(run_starts(lane, step[rows]), -1)]
        source = tracks.key(work.track[last], work.end[last])
        links.add(source, end_key[step[last]], Reason.SEQUENCE)
        # A period that follows no other begins after whatever came before it.
        for index in np.flatnonzero(~follows).tolist():
            since, until = np.searchsorted(work.window, [window[index], window[index] + 1])
            before = since + np.flatnonzero(work.end[since:until] <= began[index])
            if len(before):
                latest = before[[work.end[before].argmax()]]
                source = tracks.key(work.track[latest], work.end[latest])
                links.add(source, start_key[[index]], Reason.SEQUENCE)
    return np.column_stack([start_key, end_key])


def _link_windows(tracks: Tracks, links: Links, window_keys: Ints) -> None:
    """A window ends once all its work has, and the rank's next window comes after it."""
    trace, (start_key, end_key) = tracks.trace, window_keys.T
    links.add(start_key, end_key, Reason.SEQUENCE)
    follows = np.flatnonzero(~run_starts(np.array([window.rank for window in trace.windows])))
    links.add(end_key[follows - 1], start_key[follows], Reason.SEQUENCE)
    for work in (tracks.on_threads, tracks.tasks):
        is_last = np.roll(run_starts(work.window, trace.events.lane[work.event]), -1)
        # Work that outlasts what follows it on its lane could also be the last to end.
        last = np.flatnonzero(is_last | (work.end > np.roll(work.end, -1)))
        source = tracks.key(work.track[last], work.end[last])
        links.add(source, end_key[work.window[last]], Reason.SEQUENCE)
