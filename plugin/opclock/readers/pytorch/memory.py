"""The allocator's events: each operator's bytes, and each device's blocks, levels and peak."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, sum_by
from opclock.model.counters import ALLOCATED, RESERVED, Counter
from opclock.model.operators import HOST
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.table import COMPLETE, Sort, Table, Track
from opclock.readers.common.allocations import pair_allocations
from opclock.readers.pytorch.args import Memory

_FAMILIES = {1: "GPU", 6: "GPU", 9: "XLA", 12: "XPU", 13: "MPS", 15: "HPU", 19: "MTIA"}
"""By the number of ``c10::DeviceType``."""
_NUMBERS = ("allocated", "address", "in_use", "reserved")


class MemoryRecords(NamedTuple):
    """Allocations and frees, in order of time."""

    devices: Interner[str]
    tracks: Interner[Track]
    device: Ints
    track: Ints
    time: Ints
    change: Ints
    address: Ints
    in_use: Ints
    reserved: Ints


def take_memory_records(table: Table) -> MemoryRecords | None:
    """Take the allocator's numbers out of the table, before its records are dropped from it."""
    rows = np.flatnonzero(table.where(_is_memory))
    rows = rows[np.argsort(table.start[rows], kind="stable")]
    numbers = [table.number(name)[rows] for name in _NUMBERS]
    for name in _NUMBERS:
        table.numbers.pop(name, None)
    if not len(rows):
        return None
    devices: Interner[str] = Interner()
    tracks: Interner[Track] = Interner()
    device = table.column(
        lambda sort: devices[_device(sort.traits[0])] if _is_memory(sort) else NONE
    )
    track = table.column(lambda sort: tracks[sort.track])
    return MemoryRecords(devices, tracks, device[rows], track[rows], table.start[rows], *numbers)


def add_memory(
    recording: Recording, table: Table, records: MemoryRecords, columns: dict[str, Ints]
) -> None:
    """Fill the recording's tables, and give each operator call's ``value`` its allocated bytes."""
    is_call = columns["op"] != NONE
    call = _innermost(table, is_call, records)
    counted = (call != NONE) & (records.change > 0)
    total = sum_by(call[counted], records.change[counted], len(table))
    columns["value"] = np.where(total > 0, total, columns["value"])

    is_other = ~is_call & table.where(lambda sort: sort.phase == COMPLETE)
    event = np.where(call != NONE, call, _innermost(table, is_other, records))
    for device, index in records.devices.items():
        own = np.flatnonzero(records.device == index)
        _add_levels(recording, device, records, own)
        own = own[records.change[own] != 0]
        change, address = records.change[own], records.address[own]
        # Early versions write no address. Blocks of one size are then freed newest first.
        address = np.where(address == NONE, np.abs(change), address)
        recording.allocations.append(
            pair_allocations(device, records.time[own], address, change, event[own])
        )


def _add_levels(recording: Recording, device: str, records: MemoryRecords, own: Ints) -> None:
    time, in_use, reserved = records.time[own], records.in_use[own], records.reserved[own]
    has_totals = (in_use != NONE).any()
    level = in_use if has_totals else np.cumsum(records.change[own])
    recording.peak_memory[device] = max(int(level.max()), 0)
    recording.counters.append(Counter(ALLOCATED, device, time, level))
    # The CPU's allocator keeps no pool, and writes 0.
    if (reserved > 0).any():
        recording.counters.append(Counter(RESERVED, device, time, reserved))
    recording.diagnostics.add(
        "peak_memory_estimated",
        "This version of PyTorch records no memory totals, so the peak leaves out what was "
        "allocated before profiling began. A later version records the whole.",
        not has_totals,
    )


def _innermost(table: Table, candidates: Mask, records: MemoryRecords) -> Ints:
    """For each record, the row of the innermost candidate around it on its thread, or NONE."""
    rows = np.flatnonzero(candidates)
    track = table.column(lambda sort: records.tracks[sort.track])[rows]
    start, duration = table.start[rows], table.duration[rows].clip(0)
    # Sweep through each thread: the innermost open event is the last one opened at that depth.
    change = np.repeat([1, 0, -1], [len(rows), len(records.time), len(rows)])
    order = np.lexsort(
        (
            np.concatenate([-duration, np.ones(len(records.time), np.int64), duration + 2]),
            np.concatenate([start, records.time, start + duration]),
            np.concatenate([track, records.track, track]),
        )
    )
    position = np.argsort(order)
    depth = np.cumsum(change[order])[position]
    opened, asked = change == 1, change == 0
    found = latest_before(depth[opened], position[opened], depth[asked], position[asked])
    return look_up(rows, found) if len(rows) else found


def _is_memory(sort: Sort) -> bool:
    return sort.name == "[memory]" and isinstance(sort.traits[0], Memory)


def _device(memory: Memory) -> str:
    family = _FAMILIES.get(memory.device_type, "Device")
    return f"{family}:{max(memory.device_id, 0)}" if memory.device_type else HOST
