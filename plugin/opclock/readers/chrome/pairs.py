"""Joins the events that a trace writes in two halves."""

import numpy as np

from opclock.columns.arrays import Ints, Mask, number_groups
from opclock.model.recording import Interner
from opclock.readers.chrome.table import ASYNC_BEGIN, ASYNC_END, BEGIN, END, Sort, Table
from opclock.readers.common.pairing import pair_nested

ASYNC_ID = "id"
"""Among a table's numbers: what the two halves of an asynchronous event share."""


def join_pairs(table: Table, *, in_file_order: bool) -> Mask:
    """Give each first half its duration, and drop the second. Marks the halves left alone."""
    is_end = table.where(lambda it: it.phase in (END, ASYNC_END))
    alone = is_end | table.where(lambda it: it.phase in (BEGIN, ASYNC_BEGIN))
    rows = np.flatnonzero(alone)
    if not len(rows):
        return alone
    if not in_file_order:
        rows = rows[np.argsort(table.start[rows], kind="stable")]
    key, _ = number_groups(_keys(table.sorts)[table.sort[rows]], table.number(ASYNC_ID)[rows])
    begins, ends = (rows[it] for it in pair_nested(key, is_end[rows]))
    table.duration[begins] = table.start[ends] - table.start[begins]
    alone[begins] = alone[ends] = False
    kept = alone | ~is_end
    table.numbers.pop(ASYNC_ID, None)
    table.keep(kept)
    left: Mask = alone[kept]
    return left


def _keys(sorts: list[Sort]) -> Ints:
    """Halves pair by name where ends have one, so that a lost half costs no other event."""
    begun, ended = ({(it.track, it.name) for it in sorts if it.phase == p} for p in (BEGIN, END))
    named = {track for track, name in begun & ended if name}
    named -= {track for track, name in ended if not name}
    keys: Interner[object] = Interner()
    return np.array(
        [
            keys[it.track.pid, it.category, it.name]
            if it.phase in (ASYNC_BEGIN, ASYNC_END)
            else keys[it.track, it.name if it.track in named else ""]
            for it in sorts
        ]
    )
