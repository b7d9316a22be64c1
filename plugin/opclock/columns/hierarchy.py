"""Walks up the ``parent`` column for all events at once, by pointer jumping."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up
from opclock.columns.blocks import blocks


def nearest(parent: Ints, wanted: Mask) -> Ints:
    """For each event: itself if it is wanted, else its nearest wanted ancestor, else NONE."""
    found = np.array(parent, np.promote_types(parent.dtype, np.int32))
    for block in blocks(len(parent)):
        rows = block.start + np.flatnonzero(wanted[block])
        found[rows] = rows
    for block in blocks(len(parent)):
        rows = block.start + np.flatnonzero(~wanted[block] & (found[block] != NONE))
        above = found[rows].astype(np.intp)
        # A wanted event has found itself, so a jump that gets no further has arrived.
        while len(rows):
            found[rows] = further = found[above]
            goes_on = np.flatnonzero((further != above) & (further != NONE))
            rows, above = rows[goes_on], further[goes_on].astype(np.intp)
    return found


def nearest_above(parent: Ints, wanted: Mask) -> Ints:
    """For each event, its nearest wanted ancestor, or NONE."""
    return look_up(nearest(parent, wanted), parent)


def at_or_under(parent: Ints, marked: Mask) -> Mask:
    """Mark the marked events and everything beneath them."""
    if not marked.any():
        return marked
    inside: Mask = nearest(parent, marked) != NONE
    return inside
