"""Walks up the ``parent`` column for all events at once, by pointer jumping."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up
from opclock.columns.blocks import blocks


def nearest(parent: Ints, wanted: Mask) -> Ints:
    """For each event: itself if it is wanted, else its nearest wanted ancestor, else NONE."""
    found = np.where(wanted, np.arange(len(parent), dtype=np.int32), parent)
    for block in blocks(len(parent)):
        open_rows = block.start + np.flatnonzero(~wanted[block] & (found[block] != NONE))
        while len(open_rows):
            open_rows = open_rows[~wanted[found[open_rows]]]
            found[open_rows] = found[found[open_rows]]
            open_rows = open_rows[found[open_rows] != NONE]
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
