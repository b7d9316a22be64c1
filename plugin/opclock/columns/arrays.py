"""Names for the arrays that columns are made of."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)

NONE = -1
"""In an integer column: no such thing, or not recorded."""
LONG_AGO = np.iinfo(np.int64).min // 2
"""A time before any other, to which a duration can still be added or subtracted."""


def look_up(table: NDArray[Scalar], indexes: Ints, missing: int = NONE) -> NDArray[Scalar]:
    """Return ``table[indexes]``, with ``missing`` where the index is NONE."""
    if len(table) <= len(indexes) // 4:
        return np.append(table, np.array([missing], table.dtype))[indexes]
    found = table[indexes]
    found[indexes == NONE] = missing
    return found


def places_of(marked: Mask) -> Ints:
    """For each row, how many marked ones come before it: a marked row's place among those."""
    places = np.cumsum(marked, dtype=np.int32)
    places -= marked
    return places


def ranges(first: Ints, counts: Ints) -> Ints:
    """So many consecutive numbers from each first one, all in one column."""
    numbers = np.repeat(first - np.cumsum(counts) + counts, counts)
    numbers += np.arange(len(numbers))
    return numbers


def narrowed(lengths: Ints) -> Ints:
    """Lengths, which are never negative, in 32 bits if they all fit."""
    return lengths.astype(np.int32) if lengths.max(initial=0) < 1 << 31 else lengths


def distinct(values: Ints) -> Ints:
    """In rising order. With many different values, ``np.unique`` takes many times as long."""
    values = np.sort(values)
    return values[run_starts(values)]


def sorted_by(group: Ints, values: Ints) -> tuple[Ints, Ints]:
    """Both columns, in order of group and then of value."""
    if (packing := _Packing.of([group], [values])) is None:
        order = np.lexsort((values, group))
        return group[order], values[order]
    keys = packing.keys(group, values)
    keys.sort()
    group = np.right_shift(keys, packing.value_bits, out=np.empty_like(group), casting="unsafe")
    group += packing.least_group
    keys &= (1 << packing.value_bits) - 1
    keys += packing.least_value
    return group, keys


class _Packing(NamedTuple):
    """Puts a group and a value in one integer, which sorts many times faster than two keys."""

    least_group: int
    least_value: int
    value_bits: int

    @classmethod
    def of(cls, groups: list[Ints], values: list[Ints]) -> "_Packing | None":
        """Finds a packing for these columns. None if they do not fit, or one is empty."""
        if not all(map(len, groups)):
            return None
        least = [min(int(column.min()) for column in columns) for columns in (groups, values)]
        most = [max(int(column.max()) for column in columns) for columns in (groups, values)]
        group_bits, value_bits = ((b - a).bit_length() for a, b in zip(least, most, strict=True))
        return cls(least[0], least[1], value_bits) if group_bits + value_bits < 63 else None

    def keys(self, group: Ints, values: Ints) -> NDArray[np.int64]:
        keys = group.astype(np.int64)
        keys -= self.least_group
        keys <<= self.value_bits
        keys -= self.least_value
        keys += values
        return keys


def match(keys: Ints, wanted: Ints) -> Ints:
    """Return the first position in ``keys`` of each wanted value, or NONE."""
    if not len(keys):
        return np.full(len(wanted), NONE)
    if keys.min() >= 0 and (past := int(keys.max()) + 1) <= len(wanted):
        first = min_by(keys, np.arange(len(keys)), past + 1)
        first[first >= len(keys)] = NONE
        return first.take(np.clip(wanted, -1, past))
    order = np.argsort(keys, kind="stable")
    found = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[found] == wanted, found, NONE)


def latest_before(group: Ints, time: Ints, asked_group: Ints, asked_time: Ints) -> Ints:
    """For each asked group and time, the group's latest entry at or before that time, or NONE."""
    if packing := _Packing.of([group, asked_group], [time, asked_time]):
        keys = packing.keys(group, time)
        order = np.argsort(keys, kind="stable")
        asked = packing.keys(asked_group, asked_time)
        entry = look_up(order, np.searchsorted(keys[order], asked, "right") - 1)
        return np.where(group[entry] == asked_group, entry, NONE)
    groups = np.concatenate([group, asked_group])
    order = np.lexsort((np.concatenate([time, asked_time]), groups))
    is_entry = order < len(group)
    last = np.maximum.accumulate(np.where(is_entry, np.arange(len(order)), NONE))
    entry = look_up(order, last[~is_entry])
    asked = order[~is_entry] - len(group)
    found = np.empty(len(asked), np.int64)
    found[asked] = np.where((entry != NONE) & (groups[entry] == asked_group[asked]), entry, NONE)
    return found


def run_starts(*sorted_keys: Ints) -> Mask:
    """Mark the rows at which any of the keys differs from the row before."""
    starts = np.zeros(len(sorted_keys[0]), np.bool_)
    starts[:1] = True
    for key in sorted_keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def number_groups(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the keys' distinct rows. Returns each row's group, and each group's first row."""
    count = len(keys[0])
    sizes = [int(key.max()) - int(key.min()) + 1 if count else 1 for key in keys]
    if count and (possible := math.prod(sizes)) <= 4 * count:
        # Few enough combinations to give each a slot, which is much faster than sorting.
        slot = np.zeros(count, np.int64)
        for key, size in zip(keys, sizes, strict=True):
            if size > 1:
                slot *= size
                slot -= int(key.min())
                slot += key
        first = min_by(slot, np.arange(count), possible)
        used = first < count
        return (np.cumsum(used) - 1)[slot], first[used]
    order = np.lexsort(keys[::-1])
    starts = run_starts(*(key[order] for key in keys))
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(starts) - 1
    return group, order[starts]


def occurs(group: Ints, count: int) -> Mask:
    """Mark the groups that have a member. NONE is in no group."""
    marked = np.zeros(count + 1, np.bool_)
    marked[group] = True
    return marked[:count]


def sum_by(group: Ints, values: Ints | Mask, count: int) -> Ints:
    """Add values per group, in integers: ``np.bincount`` would round through floats."""
    sums = np.zeros(count, np.int64)
    np.add.at(sums, group, values.astype(np.int64, copy=False))
    return sums


def min_by(group: Ints, values: Ints, count: int) -> Ints:
    """The least value per group; the largest integer for an empty group."""
    least = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(least, group, values.astype(np.int64, copy=False))
    return least


def max_by(group: Ints, values: Ints, count: int, empty: int = NONE) -> Ints:
    """The greatest value per group, and at least ``empty``."""
    greatest = np.full(count, empty, np.int64)
    np.maximum.at(greatest, group, values.astype(np.int64, copy=False))
    return greatest
