"""The allocators' records in one step's stats: each device's blocks and level."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from opclock.columns.arrays import Ints, look_up, number_groups
from opclock.model.counters import ALLOCATED, Counter
from opclock.model.recording import Recording
from opclock.readers.common.allocations import distinct_times, pair_allocations
from opclock.readers.tensorflow.devices import allocator_device


class AllocatorUse:
    """What the nodes of one lane say about each allocator. Times are Unix nanoseconds."""

    def __init__(self) -> None:
        self.records: dict[bytes, list[tuple[int, int, int]]] = defaultdict(list)
        """The row of the node that allocated the block, the time, and the change in bytes."""
        self.levels: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
        """When a node ended, and how many bytes were in use then."""

    def add(self, row: int, end: int, uses: Iterable[Any]) -> None:
        for use in uses:
            self.records[use.allocator_name] += (
                (row, record.alloc_micros * 1000, record.alloc_bytes)
                for record in use.allocation_records
                if 0 < record.alloc_micros < 2**53 and record.alloc_bytes
            )
            if use.allocator_bytes_in_use > 0 and 0 < end < 2**63:
                self.levels[use.allocator_name].append((end, use.allocator_bytes_in_use))


def add_step_memory(recording: Recording, lanes: list[tuple[str, AllocatorUse, Ints]]) -> None:
    """Each lane comes with its device, and with its nodes' positions among the events."""
    records: dict[str, dict[bytes, list[Ints]]] = defaultdict(lambda: defaultdict(list))
    levels: dict[tuple[str, bytes], list[tuple[int, int]]] = defaultdict(list)
    for lane_device, use, position in lanes:
        for allocator, listed in use.records.items():
            device = allocator_device(allocator.decode(errors="replace"))
            # The lane's name also says which task of a cluster the device is in.
            device = lane_device if lane_device.startswith(f"{device} ") else device
            levels[device, allocator] += use.levels.get(allocator, ())
            if listed:
                table = np.array(listed, np.int64)
                table[:, 0] = look_up(position, table[:, 0])
                records[device][allocator].append(table)
    for device, allocators in records.items():
        tables = {allocator: _by_time(parts) for allocator, parts in allocators.items()}
        before = sum(_in_use_before(table, levels[device, name]) for name, table in tables.items())
        event, time, change = _by_time(list(tables.values())).T
        time = distinct_times(time - (recording.origin_ns or 0))
        recording.counters.append(Counter(ALLOCATED, device, time, before + np.cumsum(change)))
        # There are no addresses, so a free is of the same node's newest block of its size.
        block, _ = number_groups(event, np.abs(change))
        blocks = pair_allocations(device, time, block, change, event)
        if not all(levels[device, name] for name in tables):
            blocks.omits = "earlier"
        recording.allocations.append(blocks)


def _by_time(tables: list[Ints]) -> Ints:
    table = np.concatenate(tables)
    ordered: Ints = table[np.argsort(table[:, 1], kind="stable")]
    return ordered


def _in_use_before(records: Ints, levels: list[tuple[int, int]]) -> int:
    """What the allocator held when the step began: its first stated level, less the step's part.

    A CPU's allocator states no level, and its curve starts from 0.
    """
    if not levels:
        return 0
    time, level = min(levels)
    return max(level - int(records[records[:, 1] <= time, 2].sum()), 0)
