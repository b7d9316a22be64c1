"""Lays a run's work out on tracks, so that one integer names an instant of a thread or a task.

A track is a host thread within one recorded window, or one task: a kernel, a copy, or other work
that is not on a thread. The tracks lie end to end on one axis, and a *key* is a place on it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opclock.analysis.ledger.threads import Pieces, work_pieces
from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, match, number_groups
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


@dataclass
class Tracks:
    trace: Trace
    on_threads: Work
    """The host's work less its children, and an empty stretch at each end of a step's mark."""
    tasks: Work
    thread_lane: Ints
    """For each thread. The threads are the first tracks, and the tasks follow."""
    window: Ints
    start: Ints
    end: Ints
    first_key: Ints
    """For each track, and then the first key that none of them uses."""
    task_of: Ints
    """For each event, its index into ``tasks``, or NONE."""

    @property
    def thread_count(self) -> int:
        return len(self.thread_lane)

    def key(self, track: Ints, time: Ints) -> Ints:
        """NONE where the track is. A time beyond the track stands for its nearer end."""
        if not len(self.start):
            return np.full(len(track), NONE)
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
        threads = self.window[: self.thread_count] * lanes + self.thread_lane
        found = match(threads, window * lanes + trace.events.lane[others])
        track[task == NONE] = np.where(others == NONE, NONE, found)
        return track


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
    event, kind, start, end = _with_step_marks(trace, is_thread)
    lane = events.lane[event]
    window = window_at(trace, trace.rank_of(event), start)
    opened, closed = window_bounds(trace)
    on_thread = is_thread[lane]
    # What only waits beside the threads has no time of its own, and is left out.
    only_waits = (kind == Kind.STALL) | ((kind == Kind.WAIT) & ~events.flagged(Flag.OFFLOAD)[event])
    kept = (window != NONE) & (on_thread | ~only_waits)
    kept &= (start <= look_up(closed, window)) & (end >= look_up(opened, window))

    def work(chosen: Mask) -> Work:
        rows = np.flatnonzero(chosen)
        rows = rows[np.argsort(start[rows], kind="stable")]
        queue = window[rows] * len(trace.lanes) + lane[rows]
        rows = rows[
            np.argsort(queue.astype(np.min_scalar_type(queue.max(initial=0))), kind="stable")
        ]
        inside = window[rows]
        began, ended = (
            np.maximum(start[rows], opened[inside]),
            np.minimum(end[rows], closed[inside]),
        )
        return Work(event[rows], kind[rows], began, ended, inside, rows)

    on_threads, tasks = work(kept & on_thread), work(kept & ~on_thread)
    thread, first = number_groups(on_threads.window, events.lane[on_threads.event])
    thread_window, places = on_threads.window[first], np.arange(len(tasks.event))
    task_of = np.full(len(events), NONE, np.int32)
    task_of[tasks.event] = places
    track_start = np.append(opened[thread_window], tasks.start)
    track_end = np.append(closed[thread_window], tasks.end)
    return Tracks(
        trace,
        on_threads._replace(track=thread),
        tasks._replace(track=len(first) + places),
        thread_lane=events.lane[on_threads.event[first]],
        window=np.append(thread_window, tasks.window),
        start=track_start,
        end=track_end,
        first_key=np.append(0, np.cumsum(track_end - track_start + 1)),
        task_of=task_of,
    )


def _with_step_marks(trace: Trace, is_thread: Mask) -> list[Ints]:
    """The marks come first, so that each sorts before the work that starts with it."""
    events = trace.events
    marks = np.flatnonzero(events.kind == Kind.STEP)
    marks = marks[is_thread[events.lane[marks]]]
    times = np.append(events.start[marks], events.start[marks] + events.duration[marks])
    added = Pieces(np.tile(marks, 2), np.full(len(times), Kind.STEP, np.uint8), times, times)
    return [np.concatenate(pair) for pair in zip(added, work_pieces(trace), strict=True)]
