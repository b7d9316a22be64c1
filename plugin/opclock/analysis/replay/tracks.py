"""Lays a run's work out on tracks, so that one integer names an instant of a thread or a task.

A track is a host thread within one recorded window, or one task: a kernel, a copy, or other work
that is not on a thread. The tracks lie end to end on one axis, and a *key* is a place on it.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.blocked import blocked_stretches
from opclock.analysis.ledger.threads import Pieces, lanes_of, pieces_on
from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, match, run_starts
from opclock.columns.blocks import concatenated, in_blocks
from opclock.model.events import Flag, Kind
from opclock.model.operators import HOST
from opclock.model.trace import Trace


class Work(NamedTuple):
    """Stretches of events, by window, lane and start."""

    event: Ints
    kind: Ints
    start: Ints
    end: Ints
    window: Ints
    track: Ints

    def within(self, windows: range) -> "Work":
        bounds = np.array([windows.start, windows.stop], self.window.dtype)
        first, stop = np.searchsorted(self.window, bounds)
        return Work._make(column[first:stop] for column in self)


@dataclass
class Axis:
    """Where each track lies."""

    trace: Trace
    thread_lane: Ints
    """For each thread. The threads are the first tracks, and the tasks follow."""
    window: Ints
    start: Ints
    end: Ints
    first_key: Ints
    """For each track, and then the first key that none of them uses."""
    task_of: Ints
    """For each event, its place among the tasks, or NONE."""

    @property
    def thread_count(self) -> int:
        return len(self.thread_lane)

    def key(self, track: Ints, time: Ints) -> Ints:
        """NONE where the track is. A time beyond the track stands for its nearer end."""
        if not len(self.start):
            return np.full(len(track), NONE)
        return in_blocks(self._key, track, time)

    def _key(self, track: Ints, time: Ints) -> Ints:
        track = track.astype(np.intp, copy=False)
        first = self.start[track]
        keys = self.first_key[track] + np.clip(time, first, self.end[track]) - first
        return np.where(track == NONE, NONE, keys)

    def track_of(self, rows: Ints) -> Ints:
        """The track of each event, or NONE if the replay leaves it out."""
        trace, lanes = self.trace, len(self.trace.lanes)
        task = look_up(self.task_of, rows)
        track = task + self.thread_count
        others = rows[task == NONE]
        window = window_at(trace, trace.rank_of(others), trace.events.start[others])
        threads = self.window[: self.thread_count].astype(np.int64) * lanes + self.thread_lane
        found = match(threads, window * lanes + trace.events.lane[others])
        track[task == NONE] = np.where(others == NONE, NONE, found)
        return track


@dataclass
class Tracks(Axis):
    """With the work on them, which is needed only until the graph is built."""

    on_threads: Work
    """The host's work less its children, and an empty stretch at each end of a step's mark."""
    tasks: Work

    def within(self, windows: range) -> "Tracks":
        """The same tracks, with the work of only these windows."""
        return replace(
            self, on_threads=self.on_threads.within(windows), tasks=self.tasks.within(windows)
        )

    def axis(self) -> Axis:
        return Axis(*(getattr(self, field.name) for field in fields(Axis)))


def windows_of(trace: Trace, rank: int) -> range:
    own = [index for index, window in enumerate(trace.windows) if window.rank == rank]
    return range(own[0], own[-1] + 1) if own else range(0)


def window_at(trace: Trace, rank: Ints, time: Ints) -> Ints:
    """The last window of each rank that had opened by then, or else its first."""
    ranks = np.array([window.rank for window in trace.windows], np.int64)
    first = match(ranks, rank)
    if len(ranks) == len(set(ranks.tolist())):
        return first
    starts = np.array([window.start for window in trace.windows], np.int64)
    return np.maximum(latest_before(ranks, starts, rank, time), first)


def window_bounds(trace: Trace) -> tuple[Ints, Ints]:
    bounds = np.array([(window.start, window.end) for window in trace.windows], np.int64)
    start, end = bounds.reshape(-1, 2).T
    return start, end


def lay_tracks(trace: Trace) -> Tracks:
    events = trace.events
    is_thread = np.array([lane.nests and lane.device == HOST for lane in trace.lanes], np.bool_)
    steps = np.flatnonzero(events.kind == Kind.STEP)

    task_parts = []

    def thread_work(rank: int) -> list[Ints]:
        """Sets the rank's tasks aside, while its pieces are at hand."""
        task_parts.append(_in_windows(trace, _tasks(trace, rank, ~is_thread), rank))
        lanes = is_thread & lanes_of(trace, rank)
        marks = _ends_of_marks(trace, steps[lanes[events.lane[steps]]])
        # The marks come first, so that each sorts before the work that starts with it.
        columns = zip(marks, pieces_on(trace, rank, lanes), strict=True)
        return _in_windows(trace, Pieces(*map(np.concatenate, columns)), rank)

    most = 2 * (len(events) + len(blocked_stretches(trace).event))
    event, kind, start, end, window = concatenated(map(thread_work, trace.ranks), most)
    first = np.flatnonzero(run_starts(window, events.lane[event]))
    thread = np.repeat(np.arange(len(first), dtype=np.int32), np.diff(first, append=len(event)))
    on_threads = Work(event, kind, start, end, window, thread)

    event, kind, start, end, window = map(np.concatenate, zip(*task_parts, strict=True))
    places = np.arange(len(event), dtype=np.int32)
    task_of = np.full(len(events), NONE, np.int32)
    task_of[event] = places
    thread_window, (opened, closed) = on_threads.window[first], window_bounds(trace)
    start, end = np.append(opened[thread_window], start), np.append(closed[thread_window], end)
    return Tracks(
        trace,
        thread_lane=events.lane[on_threads.event[first]],
        window=np.append(thread_window, window),
        start=start,
        end=end,
        first_key=np.append(0, np.cumsum(end - start + 1)),
        task_of=task_of,
        on_threads=on_threads,
        tasks=Work(
            event, kind, start[len(first) :], end[len(first) :], window, len(first) + places
        ),
    )


def _tasks(trace: Trace, rank: int, lanes: Mask) -> Pieces:
    """What only waits beside the threads has no time of its own, and is left out."""
    pieces = pieces_on(trace, rank, lanes)
    offloads = trace.events.flags[pieces.event] & Flag.OFFLOAD != 0
    kept = (offloads | (pieces.kind != Kind.WAIT)) & (pieces.kind != Kind.STALL)
    return Pieces(*(column[kept] for column in pieces))


def _ends_of_marks(trace: Trace, marks: Ints) -> Pieces:
    events = trace.events
    times = np.append(events.start[marks], events.start[marks] + events.duration[marks])
    kind = np.full(len(times), Kind.STEP, np.uint8)
    return Pieces(np.tile(marks, 2).astype(np.int32), kind, times, times)


def _in_windows(trace: Trace, pieces: Pieces, rank: int) -> list[Ints]:
    """One rank's pieces, cut to its windows, as the columns of ``Work`` before the track."""
    event, kind, start, end = pieces
    if not (windows := windows_of(trace, rank)):
        return [column[:0] for column in (*pieces, event)]
    opened, closed = (bound[windows.start : windows.stop] for bound in window_bounds(trace))
    rows = np.argsort(start, kind="stable")
    window = np.searchsorted(opened[1:], start[rows], "right")
    queue = window * len(trace.lanes) + trace.events.lane[event[rows]]
    order = np.argsort(queue.astype(np.min_scalar_type(queue.max(initial=0))), kind="stable")
    rows, window = rows[order], window[order]
    start, end = np.maximum(start[rows], opened[window]), np.minimum(end[rows], closed[window])
    columns = [event[rows], kind[rows], start, end, (window + windows.start).astype(np.int32)]
    kept = start <= end
    return columns if kept.all() else [column[kept] for column in columns]
