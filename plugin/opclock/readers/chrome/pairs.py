"""Joins each begin event with its end event."""

import numpy as np

from opclock.columns.arrays import Ints, Mask, number_groups
from opclock.model.recording import Interner
from opclock.readers.chrome.table import ASYNC_BEGIN, ASYNC_END, BEGIN, END, EventTable, EventType
from opclock.readers.common.pairing import pair_nested

ASYNC_ID = "id"
"""The column of numbers with the id that an asynchronous event's begin and end share."""
_HALVES = frozenset({BEGIN, END, ASYNC_BEGIN, ASYNC_END})


def join_pairs(table: EventTable, *, in_file_order: bool) -> Mask:
    """Give each begin its duration, and drop its end. Returns a mask of the unpaired events."""
    alone = table.where(lambda event_type: event_type.phase in _HALVES)
    rows = np.flatnonzero(alone)
    if not len(rows):
        return alone
    is_end = table.where(lambda event_type: event_type.phase in (END, ASYNC_END))
    if not in_file_order:
        rows = rows[np.argsort(table.start[rows], kind="stable")]
    key, _ = number_groups(_keys(table.types)[table.type_index[rows]], table.number(ASYNC_ID)[rows])
    begins, ends = (rows[half] for half in pair_nested(key, is_end[rows]))
    table.duration[begins] = table.start[ends] - table.start[begins]
    alone[begins] = alone[ends] = False
    kept = alone | ~is_end
    table.numbers.pop(ASYNC_ID, None)
    table.keep(kept)
    left: Mask = alone[kept]
    return left


def _keys(types: list[EventType]) -> Ints:
    """The key by which each type is paired.

    It includes the name where end events have one, so that a lost event leaves other pairs intact.
    """
    begun, ended = (
        {(event_type.track, event_type.name) for event_type in types if event_type.phase == p}
        for p in (BEGIN, END)
    )
    named = {track for track, name in begun & ended if name}
    named -= {track for track, name in ended if not name}
    keys: Interner[object] = Interner()
    return np.array(
        [
            keys[event_type.track.pid, event_type.category, event_type.name]
            if event_type.phase in (ASYNC_BEGIN, ASYNC_END)
            else keys[event_type.track, event_type.name if event_type.track in named else ""]
            for event_type in types
        ]
    )
