"""MXNet's ``profile.json``."""

import re
from typing import Any

from opclock.columns.arrays import NONE, max_by
from opclock.io.source import ReadOptions, Source
from opclock.model.events import Flag, Kind
from opclock.model.operators import HOST, Lane
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.decoding import read_table
from opclock.readers.chrome.layout import Layout, whole_number
from opclock.readers.chrome.table import ASYNC_BEGIN, EventTable, EventType
from opclock.readers.common.labels import Label
from opclock.readers.mxnet.names import copy_kind, device_named, is_bookkeeping, operator_named

FORMAT = "mxnet"

_COUNTER, _MEMORY, _API = "C", "Memory:", "MXNET_C_API"
_BLOCKS = re.compile(r"MXNDArray(Wait|SyncCopyToCPU)")


def _counted(batch: list[dict[str, Any]]) -> dict[str, list[int]]:
    return {"count": [whole_number(next(iter(args.values()))) if args else NONE for args in batch]}


_LAYOUT: Layout[dict[str, Any]] = Layout(dict, numbers=_counted, points=_COUNTER)


def read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    table, _ = read_table(source, recording.diagnostics, _LAYOUT)
    _note_peak_memory(table, recording)
    # Each operator is written a second time, as an asynchronous event.
    table.keep(
        table.where(
            lambda event_type: (
                event_type.phase != _COUNTER
                and not (
                    event_type.phase == ASYNC_BEGIN and event_type.category.endswith("operator")
                )
            )
        )
    )
    ran = {event_type.name for event_type in table.types}
    # Thread ids are 20-digit hashes.
    threads: Interner[str] = Interner()

    def device_of(event_type: EventType) -> str:
        device = device_named(table.processes.get(event_type.track.pid, ""))
        return device if device.startswith("GPU") else HOST

    def lane(event_type: EventType) -> Lane:
        device, number = device_of(event_type), threads[event_type.track.tid] + 1
        if event_type.phase != ASYNC_BEGIN:
            return Lane(f"Engine thread {number}", device, nests=device == HOST)
        return Lane(
            f"Thread {number}" if event_type.category == _API else event_type.category or "Tasks"
        )

    columns = table.columns(
        recording, lambda event_type: _label(event_type, device_of(event_type), ran), lane
    )
    table.add_to(recording, columns)
    recording.diagnostics.add(
        "device_time_estimated",
        "MXNet times a GPU operator from the host, from its launch until its stream is done, so "
        "device times include launching and any tuning by cuDNN. Take them as upper bounds.",
        bool((columns["kind"] == Kind.KERNEL).any()),
    )
    recording.diagnostics.add(
        "devices_unnamed",
        f"{source.path} names no devices, as happens to every dump() but the first, so operators "
        "that ran on a GPU count as host time. Append it to the run's first dump.",
        not any(map(device_named, table.processes.values())),
    )
    return [recording]


def _label(event_type: EventType, device: str, ran: set[str]) -> Label:
    name = event_type.name
    if event_type.category == _API:
        return Label(Kind.WAIT if _BLOCKS.match(name) else Kind.BOOKKEEPING, name)
    if event_type.phase == ASYNC_BEGIN:
        return Label(Kind.CONTAINER, name)
    if is_bookkeeping(name):
        return Label(Kind.BOOKKEEPING, name)
    operator = operator_named(name, ran, device)
    if copy := copy_kind(name):
        return Label(copy, name, operator)
    if device == HOST:
        return Label(Kind.OPERATOR, name, operator)
    return Label(Kind.KERNEL, name, operator, Flag.ESTIMATED_DURATION)


def _note_peak_memory(table: EventTable, recording: Recording) -> None:
    peaks = max_by(table.type_index, table.number("count"), len(table.types))
    for event_type, peak in zip(table.types, peaks.tolist(), strict=True):
        device = device_named(event_type.name.removeprefix(_MEMORY))
        if event_type.phase == _COUNTER and device:
            recording.peak_memory[device] = max(peak, recording.peak_memory.get(device, 0))
