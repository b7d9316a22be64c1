"""Pairs start records with end records, for formats that write the two apart."""

import numpy as np

from opclock.columns.arrays import Ints, Mask, run_starts


def pair_in_order(key: Ints, is_end: Mask) -> tuple[Ints, Ints]:
    """Give each end the oldest open start of its key. Returns the rows of starts and of ends."""
    order, matched, _ = _open_counts(key, is_end)
    order = order[matched]
    starts, ends = order[~is_end[order]], order[is_end[order]]
    # The nth end of a key closes its nth start; the starts left over were never closed.
    start_keys = key[starts]
    nth = np.arange(len(starts)) - np.searchsorted(start_keys, start_keys)
    closed = np.searchsorted(key[ends], start_keys, "right") - np.searchsorted(
        key[ends], start_keys
    )
    return starts[nth < closed], ends


def pair_nested(key: Ints, is_end: Mask) -> tuple[Ints, Ints]:
    """Give each end the newest open start of its key, as brackets pair."""
    order, matched, level = _open_counts(key, is_end)
    order, level = order[matched], level[matched]
    order = order[np.lexsort((level + is_end[order], key[order]))]
    ends = np.flatnonzero(is_end[order])
    return order[ends - 1], order[ends]


def _open_counts(key: Ints, is_end: Mask) -> tuple[Ints, Mask, Ints]:
    """Sort by key. Mark all but the ends that find nothing open, and count what is open after."""
    order = np.argsort(key, kind="stable")
    opens = run_starts(key[order])
    group = np.cumsum(opens) - 1
    change = np.where(is_end[order], -1, 1)
    level = np.cumsum(change)
    level -= (level - change)[opens][group]
    # Lowering each group below all before it lets one running minimum serve every group.
    drop = group * (len(key) + 1)
    lowest = np.minimum(np.minimum.accumulate(level - drop) + drop, 0)
    return order, lowest == np.where(opens, 0, np.roll(lowest, 1)), level - lowest
