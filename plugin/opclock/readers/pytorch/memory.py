"""The allocator's events: each operator's bytes, and each device's peak."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, sum_by
from opclock.model.operators import HOST
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.table import Sort, Table, Track
from opclock.readers.pytorch.args import Memory

_FAMILIES = {1: "GPU", 6: "GPU", 9: "XLA", 12: "XPU", 13: "MPS", 15: "HPU", 19: "MTIA"}
"""By the number of ``c10::DeviceType``."""


class Allocations(NamedTuple):
    tracks: Interner[Track]
    track: Ints
    time: Ints
    size: Ints


def read_memory(table: Table, recording: Recording) -> Allocations:
    rows = np.flatnonzero(table.where(_is_memory))
    rows = rows[np.argsort(table.start[rows], kind="stable")]
    size, in_use = table.number("allocated")[rows], table.number("in_use")[rows]
    devices: Interner[str] = Interner()
    tracks: Interner[Track] = Interner()
    if not len(rows):
        return Allocations(tracks, rows, rows, rows)
    device = table.column(lambda it: devices[_device(it.traits[0])] if _is_memory(it) else NONE)
    for name, index in devices.items():
        own = device[rows] == index
        has_totals = (in_use[own] != NONE).any()
        level = in_use[own] if has_totals else np.cumsum(size[own])
        recording.peak_memory[name] = max(int(level.max()), 0)
        recording.diagnostics.add(
            "peak_memory_estimated",
            "This version of PyTorch records no memory totals, so the peak leaves out what was "
            "allocated before profiling began. A later version records the whole.",
            not has_totals,
        )
    track = table.column(lambda it: tracks[it.track])
    rows = rows[size > 0]
    return Allocations(tracks, track[rows], table.start[rows], size[size > 0])


def with_allocations(table: Table, is_call: Mask, found: Allocations, value: Ints) -> Ints:
    """The ``value`` column, with each allocation added to the innermost call around it."""
    if not len(found.time):
        return value
    calls = np.flatnonzero(is_call)
    track = table.column(lambda it: found.tracks[it.track])[calls]
    start, duration = table.start[calls], table.duration[calls].clip(0)
    # Sweep through each thread: the innermost open call is the last one opened at that depth.
    change = np.repeat([1, 0, -1], [len(calls), len(found.time), len(calls)])
    order = np.lexsort(
        (
            np.concatenate([-duration, np.ones(len(found.time), np.int64), duration + 2]),
            np.concatenate([start, found.time, start + duration]),
            np.concatenate([track, found.track, track]),
        )
    )
    position = np.argsort(order)
    depth = np.cumsum(change[order])[position]
    opened, asked = change == 1, change == 0
    call = latest_before(depth[opened], position[opened], depth[asked], position[asked])
    total = sum_by(calls[call[call != NONE]], found.size[call != NONE], len(table))
    return np.where(total > 0, total, value)


def _is_memory(sort: Sort) -> bool:
    return sort.name == "[memory]" and isinstance(sort.traits[0], Memory)


def _device(memory: Memory) -> str:
    family = _FAMILIES.get(memory.device_type, "Device")
    return f"{family}:{max(memory.device_id, 0)}" if memory.device_type else HOST
