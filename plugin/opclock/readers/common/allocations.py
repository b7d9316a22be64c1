"""Pairs an allocator's records into blocks, each with the times of its allocation and its free."""

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.model.counters import BEFORE, NEVER, Allocations
from opclock.readers.common.pairing import pair_nested


def distinct_times(time: Ints) -> Ints:
    """Move records that share a time a nanosecond apart, so that each level has an instant."""
    position = np.arange(len(time))
    spread: Ints = np.maximum.accumulate(time - position) + position
    return spread


def pair_allocations(
    device: str, time: Ints, address: Ints, change: Ints, event: Ints
) -> Allocations:
    """The records are in order of time, and a free's ``change`` is negative.

    A free with no allocation before it is of a block from before the recording.
    """
    is_free = change < 0
    allocated, freed = pair_nested(address, is_free)
    freed_at = np.where(is_free, time, NEVER)
    freed_at[allocated] = time[freed]
    is_block = np.ones(len(time), np.bool_)
    is_block[freed] = False
    return Allocations(
        device,
        np.where(is_free, BEFORE, time)[is_block],
        freed_at[is_block],
        np.abs(change[is_block]),
        np.where(is_free, NONE, event)[is_block],
    )
