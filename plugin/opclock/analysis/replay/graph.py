"""The run's dependency graph: which instant had to come after which, and how long after.

Its points are instants of threads and tasks. Work is the stretch from a point to the next one of
its track. A wait is such a stretch with no length of its own: an edge says when it ends.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opclock.analysis.collectives.calls import collective_calls
from opclock.analysis.collectives.matching import match_collectives
from opclock.analysis.replay.links import Links, Reason
from opclock.analysis.replay.loader import link_loader
from opclock.analysis.replay.streams import link_tasks
from opclock.analysis.replay.threads import link_threads
from opclock.analysis.replay.tracks import (
    Axis,
    Tracks,
    Work,
    lay_tracks,
    window_at,
    window_bounds,
    windows_of,
)
from opclock.analysis.source.regions import regions
from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    min_by,
    narrowed,
    number_groups,
    occurs,
    ranges,
    run_starts,
)
from opclock.columns.blocks import blocks, concatenated, in_blocks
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

    axis: Axis
    key: Ints
    window: Ints
    """In the narrowest type that holds it."""
    event: Ints
    """Whose work starts at the point, or NONE."""
    kind: Ints
    length: Ints
    """The time that the stretch from this point takes of its own. In 32 bits, if all fit."""
    is_wait: Mask
    first_point: Ints
    """For each track, and then for each lone instant, such as the end of a window."""
    time_less_key: Ints
    """Likewise."""
    edges: Edges
    window_points: Ints
    """A row for each of ``Trace.windows``: the points of its start and its end."""
    step_points: Ints
    """Likewise for the period of each of ``Trace.steps``."""

    @property
    def thread_points(self) -> int:
        """How many of the points are on threads. They are the first."""
        return int(self.first_point[self.axis.thread_count]) if len(self.key) else 0

    def time_of(self, points: Ints) -> Ints:
        """As recorded."""
        tracks = self.first_point
        if points.max(initial=0) < self.thread_points:
            tracks = tracks[: self.axis.thread_count]
        return self.key[points] + self.time_less_key[np.searchsorted(tracks, points, "right") - 1]

    def rank_of(self, points: Ints) -> Ints:
        ranks = [window.rank for window in self.axis.trace.windows]
        return np.array(ranks, np.int32)[self.window[points]]

    def on_rank(self, rank: int) -> Mask:
        windows = windows_of(self.axis.trace, rank)
        marked: Mask = (self.window >= windows.start) & (self.window < windows.stop)
        return marked

    @property
    def inferred_share(self) -> float | None:
        """Of the dependencies between threads, streams and ranks. None if there is none."""
        inferred = self.edges.inferred[self.edges.reason != Reason.SEQUENCE]
        return float(inferred.mean()) if len(inferred) else None


@memoized
def dependency_graph(trace: Trace) -> DependencyGraph:
    # Finding the regions takes much memory, so it comes before anything else is held.
    of_regions, tracks = regions(trace).event, lay_tracks(trace)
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

    source, target, reason, inferred, usual = links.take_edges()
    waits = links.waits()
    source = _out_of_waits(source, waits)
    lone = links.first_lone_key + np.arange(len(links.lone_time))
    key = _distinct_keys(tracks, [*waits, _region_bounds(tracks, of_regions), lone, source, target])
    event, kind = np.full(len(key), NONE, np.int32), np.full(len(key), GAP)
    for work in (tracks.on_threads, tracks.tasks):
        for points, rows in _points_of_work(tracks, work, key):
            event[points], kind[points] = work.event[rows], work.kind[rows]
    axis = tracks.axis()
    del tracks, work

    first_key = np.append(axis.first_key[:-1], lone)
    first_point = _places_among(key, first_key)
    sizes = np.diff(first_point, append=len(key))
    kind[first_point - 1] = NOTHING
    since, until = (np.searchsorted(key, bound) for bound in waits)
    is_wait = occurs(ranges(since, until - since), len(key))
    window = np.append(axis.window, links.lone_window).astype(np.min_scalar_type(len(windows)))
    time_less_key = np.append(axis.start, links.lone_time) - first_key

    track = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    room = target - source
    source, target = _places_among(key, source), _places_among(key, target)
    room += time_less_key[track[target]] - time_less_key[track[source]]
    del track
    is_released = (kind[target - 1] == NOTHING) | (is_wait[target - 1] & ~is_wait[target])
    delay = _delays(room, usual, target, is_released)
    source, target = source.astype(np.int32), target.astype(np.int32)
    return DependencyGraph(
        axis,
        key,
        np.repeat(window, sizes),
        event,
        kind,
        _lengths(key, is_wait | (kind == NOTHING)),
        is_wait,
        first_point,
        time_less_key,
        _with_clock_shifts(Edges(source, target, delay, reason, inferred.astype(np.bool_)), usual),
        np.searchsorted(key, window_keys),
        np.searchsorted(key, step_keys),
    )


def _distinct_keys(tracks: Tracks, instants: list[Ints]) -> Ints:
    """Of the ends of all work, and of these other instants, in order."""

    def parts() -> Iterator[Ints]:
        work = tracks.on_threads
        for block in blocks(len(work.event)):
            start = tracks.key(work.track[block], work.start[block])
            end = start + work.end[block] - work.start[block]
            yield np.append(start, end[end != np.roll(start, -1)])
        yield tracks.first_key[tracks.thread_count : -1]
        yield tracks.first_key[tracks.thread_count + 1 :] - 1
        yield from instants

    most = 2 * len(tracks.on_threads.event) + 2 * len(tracks.tasks.event) + sum(map(len, instants))
    [key] = concatenated(([part] for part in parts()), most)
    key.sort()
    return key[run_starts(key)]


def _places_among(key: Ints, wanted: Ints) -> Ints:
    """Like ``np.searchsorted``. It is faster where those that follow one another lie close."""

    def places(wanted: Ints) -> Ints:
        first, last = np.searchsorted(key, [wanted.min(), wanted.max()])
        found: Ints = first + np.searchsorted(key[first:last], wanted)
        return found

    return in_blocks(places, wanted) if len(wanted) else wanted


def _points_of_work(tracks: Tracks, work: Work, key: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Points at which work goes on, and its rows. Of work that overlaps, the later one counts."""
    for block in blocks(len(work.event)) if len(work.event) else ():
        with_next = slice(block.start, block.stop + 1)
        start = tracks.key(work.track[with_next], work.start[with_next])
        end = start + work.end[with_next] - work.start[with_next]
        limit = end[-1] if block.stop == len(work.event) else start[-1]
        first, stop = np.searchsorted(key, [start[0], limit])
        own = key[first:stop]
        opened = np.bincount(np.searchsorted(own, start), minlength=len(own) + 1)
        row = np.cumsum(opened[: len(own)]) - 1
        working = np.flatnonzero(own < end[row])
        yield first + working, block.start + row[working]


def _lengths(key: Ints, is_empty: Mask) -> Ints:
    length = np.zeros(len(key), np.int64)
    np.subtract(key[1:], key[:-1], out=length[:-1])
    length *= ~is_empty
    return narrowed(length)


def _region_bounds(tracks: Tracks, rows: Ints) -> Ints:
    """With a point at each, a change can take in just the time that lies within a region."""
    events = tracks.trace.events
    times = np.append(events.start[rows], events.start[rows] + events.duration[rows])
    keys = tracks.key(np.tile(tracks.track_of(rows), 2), times)
    return keys[np.flatnonzero(keys != NONE)]


def _out_of_waits(source: Ints, waits: Intervals) -> Ints:
    """Nothing happens during a wait, so an edge that leaves from within one leaves as it began."""
    if not len(waits.start):
        return source
    wait = np.searchsorted(waits.start, source) - 1
    return np.where((wait != NONE) & (source < waits.end[wait]), waits.start[wait], source)


def _delays(room: Ints, usual: Ints, target: Ints, is_released: Mask) -> Ints:
    """The edge that a point waited for longest keeps its recorded delay; the others the usual."""
    spare = room - usual
    decided = is_released & (spare == min_by(target, spare, int(target.max(initial=0)) + 1)[target])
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
        last = _last_in_steps(trace, work, ended)
        source = tracks.key(work.track[last], work.end[last])
        links.add(source, end_key[trace.events.step[work.event[last]]], Reason.SEQUENCE)
        # A period that follows no other begins after whatever came before it.
        for index in np.flatnonzero(~follows).tolist():
            own = work.within(range(window[index], window[index] + 1))
            if len(before := np.flatnonzero(own.end <= began[index])):
                latest = before[[own.end[before].argmax()]]
                source = tracks.key(own.track[latest], own.end[latest])
                links.add(source, start_key[[index]], Reason.SEQUENCE)
    return np.column_stack([start_key, end_key])


def _last_in_steps(trace: Trace, work: Work, ended: Ints) -> Ints:
    """The rows at which a lane's work for a step stops, of the work that ends within its period."""
    events = trace.events

    def last_of(rows: Ints) -> Ints:
        event = work.event[rows]
        return rows[np.roll(run_starts(events.lane[event], events.step[event]), -1)]

    def in_time(block: slice) -> Ints:
        step = events.step[work.event[block]]
        within: Mask = (step != NONE) & (work.end[block] <= ended[step])
        return int(block.start) + np.flatnonzero(within)

    return last_of(np.concatenate([last_of(in_time(block)) for block in blocks(len(work.event))]))


def _link_windows(tracks: Tracks, links: Links, window_keys: Ints) -> None:
    """A window ends once all its work has, and the rank's next window comes after it."""
    trace, (start_key, end_key) = tracks.trace, window_keys.T
    links.add(start_key, end_key, Reason.SEQUENCE)
    follows = np.flatnonzero(~run_starts(np.array([window.rank for window in trace.windows])))
    links.add(end_key[follows - 1], start_key[follows], Reason.SEQUENCE)
    for work in (tracks.on_threads, tracks.tasks):
        is_last = np.roll(run_starts(work.window, trace.events.lane[work.event]), -1)
        # Work that outlasts what follows it on its lane could also be the last to end.
        is_last[:-1] |= work.end[:-1] > work.end[1:]
        last = np.flatnonzero(is_last)
        source = tracks.key(work.track[last], work.end[last])
        links.add(source, end_key[work.window[last]], Reason.SEQUENCE)
