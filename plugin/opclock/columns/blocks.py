"""Works through long columns a block at a time, so that what is made on the way stays small.

That bounds the memory, and is also faster: a block stays in the processor's cache.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opclock.columns.arrays import Ints, Scalar

BLOCK_ROWS = 1 << 16


def blocks(count: int) -> list[slice]:
    """Slices that cover so many rows, in order. There is at least one."""
    firsts = range(0, max(count, 1), BLOCK_ROWS)
    return [slice(first, min(first + BLOCK_ROWS, count)) for first in firsts]


def in_blocks(function: Callable[..., NDArray[Scalar]], *columns: NDArray[Any]) -> NDArray[Scalar]:
    """Return ``function(*columns)``, for a function that takes each row by itself."""
    first, *others = blocks(len(columns[0]))
    found = function(*(column[first] for column in columns))
    if not others:
        return found
    whole = np.empty(len(columns[0]), found.dtype)
    whole[first] = found
    for block in others:
        whole[block] = function(*(column[block] for column in columns))
    return whole


def accumulate(operation: np.ufunc, values: Ints) -> None:
    """Like ``operation.accumulate``, but in place. numpy would copy the values first."""
    for block in blocks(len(values)):
        part = values[max(block.start - 1, 0) : block.stop]
        part[:] = operation.accumulate(part)


def sums_before(values: Ints, *rows: Ints) -> list[Ints]:
    """For each of some columns of rising rows, the sum of the values before each row."""
    sums, total = [np.empty(len(own), np.int64) for own in rows], 0
    for block in blocks(len(values)):
        running = np.cumsum(np.append(np.int64(total), values[block].astype(np.int64)))
        total = int(running[-1])
        for own, found in zip(rows, sums, strict=True):
            first, stop = np.searchsorted(own, np.array([block.start, block.stop], own.dtype))
            found[first:stop] = running[own[first:stop] - block.start]
    return list(sums)


def concatenated(parts: Iterable[Sequence[NDArray[Any]]], most_rows: int) -> list[NDArray[Any]]:
    """Join one or more tables, of which only one is held at a time. The first decides the types.

    ``most_rows`` may be far too many: rows that are never written take no memory.
    """
    whole: list[NDArray[Any]] = []
    filled = 0
    for part in parts:
        whole = whole or [np.empty(most_rows, column.dtype) for column in part]
        for joined, column in zip(whole, part, strict=True):
            joined[filled : filled + len(column)] = column
        filled += len(part[0])
    for joined in whole:
        joined.resize(filled, refcheck=False)
    return whole
