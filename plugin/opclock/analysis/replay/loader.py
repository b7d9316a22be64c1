"""A loader that works in the background delivers at its own pace, however fast its consumer is."""

import re

import numpy as np

from opclock.analysis.replay.links import Links, Reason
from opclock.analysis.replay.tracks import Tracks
from opclock.columns.arrays import NONE, run_starts
from opclock.columns.hierarchy import at_or_under, nearest_above
from opclock.columns.intervals import union
from opclock.model.events import Flag, Kind
from opclock.model.launches import named

_HAS_WORKERS = re.compile("MultiProcessing")
_SHORTEST_WAIT_NS = 1_000_000
_LEAST_SHARE = 0.2
"""A fetch that takes less of the time since the last one may only be handing a batch over."""
_BUSY_SHARE = 0.5
"""A recorded loader works in the background if it is busy for this much of the consumer's work."""


def link_loader(tracks: Tracks, links: Links) -> None:
    """Each batch that was waited for comes as long after the last such batch as it did."""
    trace, events = tracks.trace, tracks.trace.events
    is_input = events.kind == Kind.INPUT
    if not is_input.any():
        return
    background = at_or_under(events.parent, events.flagged(Flag.BACKGROUND))
    rows = np.flatnonzero(is_input & ~background & (nearest_above(events.parent, is_input) == NONE))
    rows = rows[events.duration[rows] >= _SHORTEST_WAIT_NS]
    rows = rows[np.lexsort((events.start[rows], trace.rank_of(rows)))]
    track = tracks.track_of(rows)
    rows, track = rows[track != NONE], track[track != NONE]
    start = events.start[rows]
    end = start + events.duration[rows]
    before = np.roll(end, 1)
    paced = ~run_starts(tracks.window[track]) & (before <= start)
    paced &= end - start >= _LEAST_SHARE * (end - before)

    works_ahead = named(trace, rows, _HAS_WORKERS)
    loading = np.flatnonzero(background)
    for rank in trace.ranks if len(loading) else ():
        own = loading[trace.rank_of(loading) == rank]
        busy = union(events.start[own], events.start[own] + events.duration[own])
        keeps_working = busy.covered(before, start) > _BUSY_SHARE * (start - before)
        works_ahead |= keeps_working & (trace.rank_of(rows) == rank)
    delivered = tracks.key(track, end)
    source = np.where(paced & works_ahead, np.roll(delivered, 1), NONE)
    links.add(source, delivered, Reason.LOADER, True, end - before)
