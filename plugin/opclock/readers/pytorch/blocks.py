"""Pairs the records of PyTorch's allocators into blocks, with those held from before."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, look_up, match
from opclock.model.counters import BEFORE, NEVER, Allocations, Holder
from opclock.model.operators import HOST
from opclock.readers.common.allocations import pair_allocations
from opclock.readers.pytorch.held import HeldBlock


class Changes(NamedTuple):
    """One device's allocations and frees, in order of time."""

    time: Ints
    address: Ints
    change: Ints
    event: Ints


def device_blocks(device: str, changes: Changes, held: list[HeldBlock]) -> Allocations:
    """A device's allocator reports every free, also of a block from before the recording."""
    # Early versions write no address. Blocks of one size are then freed newest first.
    address = np.where(changes.address == NONE, np.abs(changes.change), changes.address)
    earlier = _as_allocated(held)
    # The allocator rounds sizes up, and its free says to what.
    freed = -look_up(changes.change, match(address, earlier.address), 0) if len(address) else 0
    earlier = earlier._replace(change=np.maximum(earlier.change, freed))
    blocks = pair_allocations(device, *_joined(earlier, changes._replace(address=address)))
    blocks.holders = _holders(held)
    return blocks


def host_blocks(
    changes: Changes, held: list[HeldBlock] | None, origin_ns: int, recorded: tuple[int, int]
) -> Allocations:
    """The CPU's allocator misses frees: of blocks from before profiling, and on other threads.

    So a block also ends when its address is used again, or when the writer saw it go.
    """
    time, address, change, event = _joined(_as_allocated(held or []), changes)
    order = np.argsort(address, kind="stable")
    is_reused = address[order[1:]] == address[order[:-1]]
    freed_at = np.full(len(time), NEVER)
    freed_at[order[:-1][is_reused]] = time[order[1:][is_reused]]
    for row, block in enumerate(held or []):
        if block.freed_unix_ns is not None and block.freed_unix_ns - origin_ns <= recorded[1]:
            freed_at[row] = min(freed_at[row], max(block.freed_unix_ns - origin_ns, recorded[0]))

    # A free at a new address is of a block from an earlier profiling session.
    is_earlier = (change < 0) & (held is None)
    is_earlier[order[1:][is_reused]] = False
    kept = (change > 0) | is_earlier
    kept[: len(held or [])] = True
    return Allocations(
        HOST,
        np.where(is_earlier, BEFORE, time)[kept],
        np.where(is_earlier, time, freed_at)[kept],
        np.abs(change[kept]),
        np.where(is_earlier, NONE, event)[kept],
        holders=_holders(held or []),
        omits="earlier" if held is None else None,
    )


def level_of(blocks: Allocations, start: int) -> tuple[Ints, Ints]:
    """The times at which the blocks' sum changes, and its value from each on."""
    is_freed = blocks.freed_at != NEVER
    time = np.concatenate([[start], blocks.allocated_at.clip(start), blocks.freed_at[is_freed]])
    order = np.argsort(time, kind="stable")
    time = time[order]
    level = np.cumsum(np.concatenate([[0], blocks.size, -blocks.size[is_freed]])[order])
    is_last = np.append(time[1:] != time[:-1], True)
    return time[is_last], level[is_last]


def _as_allocated(held: list[HeldBlock]) -> Changes:
    # A sum of blocks gets an address that nothing else has.
    addresses = [block.address or NONE - 1 - row for row, block in enumerate(held)]
    return Changes(
        np.full(len(held), BEFORE),
        np.array(addresses, np.int64),
        np.array([block.size for block in held], np.int64),
        np.full(len(held), NONE, np.int32),
    )


def _joined(first: Changes, second: Changes) -> Changes:
    return Changes(*map(np.concatenate, zip(first, second, strict=True)))


def _holders(held: list[HeldBlock]) -> list[Holder]:
    return [Holder(block.role, block.layer) for block in held]
