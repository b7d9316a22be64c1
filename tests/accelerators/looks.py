"""Looks at a loaded trace's events."""

import numpy as np

from opclock.io.source import ReadOptions
from opclock.store.loading import load_paths


def trace_of(*paths, clock_hz=None):
    return load_paths([str(it) for it in paths], options=ReadOptions(clock_hz))


def events_of(trace, *kinds):
    """In order of start, as dictionaries."""
    events = trace.events
    rows = np.flatnonzero(events.of_kind(*kinds))
    return [
        {
            "name": trace.strings[events.name[row]],
            "lane": trace.lanes[events.lane[row]].name,
            "device": trace.lanes[events.lane[row]].device,
            "detail": trace.strings[events.detail[row]],
            "row": int(row),
        }
        | {
            column: int(getattr(events, column)[row])
            for column in ("start", "duration", "flags", "value", "cause")
        }
        for row in rows[np.argsort(events.start[rows], kind="stable")]
    ]


def column(rows, name):
    return [row[name] for row in rows]
