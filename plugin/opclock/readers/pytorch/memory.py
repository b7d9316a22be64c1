"""The allocator's events: each operator's bytes, and each device's blocks, levels and peak."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, sum_by
from opclock.model.counters import ALLOCATED, RESERVED, Allocations, Counter
from opclock.model.operators import HOST
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.table import COMPLETE, EventTable, EventType, Track
from opclock.readers.common.allocations import distinct_times
from opclock.readers.pytorch.args import Memory, memory_of
from opclock.readers.pytorch.blocks import Changes, device_blocks, host_blocks, level_of
from opclock.readers.pytorch.device import device_lane, is_work
from opclock.readers.pytorch.held import HeldMemory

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


def take_memory_records(table: EventTable) -> MemoryRecords | None:
    """Take the allocator's numbers out of the table, before its records are dropped from it."""
    rows = np.flatnonzero(table.where(_memory))
    rows = rows[np.argsort(table.start[rows], kind="stable")]
    numbers = [table.number(name)[rows] for name in _NUMBERS]
    for name in _NUMBERS:
        table.numbers.pop(name, None)
    if not len(rows):
        return None
    devices: Interner[str] = Interner()
    tracks: Interner[Track] = Interner()
    device = table.column(
        lambda event_type: devices[_device(memory)] if (memory := _memory(event_type)) else NONE
    )
    track = table.column(lambda event_type: tracks[event_type.track])
    return MemoryRecords(devices, tracks, device[rows], track[rows], table.start[rows], *numbers)


def add_memory(
    recording: Recording,
    table: EventTable,
    records: MemoryRecords,
    columns: dict[str, Ints],
    held: HeldMemory | None,
) -> None:
    """Fill the recording's tables, and give each operator call's ``value`` its allocated bytes."""
    is_call = columns["op"] != NONE
    call = _innermost(table, is_call, records)
    counted = (call != NONE) & (records.change > 0)
    total = sum_by(call[counted], records.change[counted], len(table))
    columns["value"] = np.where(total > 0, total, columns["value"])

    is_other = ~is_call & table.where(lambda event_type: event_type.phase == COMPLETE)
    event = np.where(call != NONE, call, _innermost(table, is_other, records))
    names = _device_names(table, records)
    first = min(int(table.start.min(initial=records.time[0])), int(records.time[0]))
    last = int((table.start + table.duration).max(initial=records.time[-1]))
    for recorded_name, index in records.devices.items():
        own = np.flatnonzero(records.device == index)
        device, time = names.get(recorded_name, recorded_name), distinct_times(records.time[own])
        sized = records.change[own] != 0
        changes = Changes(
            time[sized],
            *(column[own[sized]] for column in (records.address, records.change, event)),
        )
        earlier = None if held is None else held.on(recorded_name)
        if device == HOST and (changes.address != NONE).all():
            blocks = host_blocks(changes, earlier, recording.origin_ns or 0, (first, last))
            level = Counter(ALLOCATED, device, *level_of(blocks, first))
        else:
            blocks = device_blocks(device, changes, earlier or [])
            level = _stated_level(recording, blocks, records, own, time)
        blocks.alias = recorded_name if device != recorded_name else ""
        recording.peak_memory[device] = max(int(level.value.max()), 0)
        recording.counters.append(level)
        recording.allocations.append(blocks)
        # The CPU's allocator keeps no pool.
        if device != HOST and (records.reserved[own] > 0).any():
            recording.counters.append(Counter(RESERVED, device, time, records.reserved[own]))


def _device_names(table: EventTable, records: MemoryRecords) -> dict[str, str]:
    """ROCm's tracer numbers GPUs after the CPUs, and the allocator from 0.

    With one of each, they can only be the same device.
    """
    allocating = [device for device in records.devices if device.startswith("GPU:")]
    working = {
        device_lane(table, event_type).device for event_type in table.types if is_work(event_type)
    }
    if len(allocating) == len(working) == 1 and (device := working.pop()).startswith("GPU:"):
        return {allocating[0]: device}
    return {}


def _stated_level(
    recording: Recording, blocks: Allocations, records: MemoryRecords, own: Ints, time: Ints
) -> Counter:
    in_use = records.in_use[own]
    has_totals = (in_use != NONE).any()
    recording.diagnostics.add(
        "peak_memory_estimated",
        "This version of PyTorch records no memory totals, so the peak leaves out what was "
        "allocated before profiling began. A later version records the whole.",
        not has_totals,
    )
    if not has_totals or blocks.device == HOST:
        blocks.omits = "earlier"
    level = in_use if has_totals else np.cumsum(records.change[own])
    return Counter(ALLOCATED, blocks.device, time, level)


def _innermost(table: EventTable, candidates: Mask, records: MemoryRecords) -> Ints:
    """For each record, the row of the innermost candidate around it on its thread, or NONE."""
    track = table.column(lambda event_type: records.tracks[event_type.track])
    rows = _holding_a_record(table, candidates, track, records)
    track = track[rows]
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


def _holding_a_record(
    table: EventTable, candidates: Mask, track: Ints, records: MemoryRecords
) -> Ints:
    """The rows of the candidates around any record. Most have none, and need not be sorted."""
    holds = np.zeros(len(table), np.bool_)
    for thread in np.unique(records.track):
        rows = np.flatnonzero(candidates & (track == thread))
        time, start = records.time[records.track == thread], table.start[rows]
        end = start + table.duration[rows].clip(0)
        holds[rows] = np.searchsorted(time, start) < np.searchsorted(time, end, "right")
    return np.flatnonzero(holds)


def _memory(event_type: EventType) -> Memory | None:
    return memory_of(event_type.attributes) if event_type.name == "[memory]" else None


def _device(memory: Memory) -> str:
    family = _FAMILIES.get(memory.device_type, "Device")
    return f"{family}:{max(memory.device_id, 0)}" if memory.device_type else HOST
