"""Reads a trace of Kineto, PyTorch's profiler."""

import re
from typing import Any

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import NONE, Ints
from opclock.decode.json_document import JsonDocument
from opclock.io.source import ReadOptions, Source
from opclock.model.diagnostics import Diagnostics
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.chrome.decoding import read_table
from opclock.readers.chrome.layout import whole_number
from opclock.readers.chrome.table import ASYNC_BEGIN, EventTable, EventType, Track
from opclock.readers.common.labels import Label
from opclock.readers.pytorch.args import LAYOUT, call_of, count_or_none
from opclock.readers.pytorch.ascend import adopt_ascend_tasks
from opclock.readers.pytorch.device import device_label, device_lane, is_on_device, is_work
from opclock.readers.pytorch.held import HELD_FIELD, HeldMemory
from opclock.readers.pytorch.host import STEP_MARK, host_label, is_module_mark
from opclock.readers.pytorch.memory import add_memory, take_memory_records
from opclock.readers.pytorch.numbered import fold_numbered, restore_names
from opclock.readers.pytorch.processes import split_processes
from opclock.readers.pytorch.properties import describe_devices
from opclock.readers.pytorch.syncs import add_recorded_waits

FORMAT = "kineto"

_WORKER_FILE = re.compile(r"(.+?)(?:\.[A-Z][a-z]{2}_[\d_]+)?\.\d+\.pt\.trace\.json(?:\.gz)?")


class _Job(Struct):
    rank: int = NONE
    world_size: Any = None
    pg_count: Any = None


def read(source: Source, options: ReadOptions) -> list[Recording]:
    diagnostics = Diagnostics()
    table, document = read_table(source, diagnostics, LAYOUT)
    names = fold_numbered(table)
    recordings = [
        _read_process(source, process, document, names)
        for process in split_processes(table, source.path, diagnostics)
    ]
    diagnostics.extend(recordings[0].diagnostics)
    recordings[0].diagnostics = diagnostics
    job = document.field("distributedInfo", _Job)
    if len(recordings) > 1:
        for rank, recording in enumerate(recordings):
            recording.rank = rank
    elif job and 0 <= job.rank < 2**31:
        recordings[0].rank, recordings[0].world_size = job.rank, count_or_none(job.world_size)
        recordings[0].has_one_group = job.pg_count == 1
    elif worker := _WORKER_FILE.fullmatch(source.name):
        recordings[0].host = worker[1]
    return recordings


def _read_process(
    source: Source, table: EventTable, document: JsonDocument, names: list[str]
) -> Recording:
    recording = Recording(source.path, FORMAT)
    recording.origin_ns = count_or_none(document.field("baseTimeNanoseconds", int))
    _adopt_legacy_events(table, recording)
    adopt_ascend_tasks(table, recording)
    memory = take_memory_records(table)
    # The "Trace" span is the profiler's own lifetime.
    table.keep(
        table.where(lambda event_type: event_type.phase != "i" and event_type.category != "Trace")
    )
    columns = _columns(table, recording)
    restore_names(recording, table, columns, names)
    _link_launches(table, columns)
    columns["sequence"] = _sequences(table, columns)
    if "correlation" in columns:
        add_recorded_waits(recording, table, columns["correlation"])
    if memory:
        add_memory(recording, table, memory, columns, document.field(HELD_FIELD, HeldMemory))
    table.add_to(recording, columns)
    recording.devices = describe_devices(document, recording)
    for event_type in table.types:
        if (step := STEP_MARK.fullmatch(event_type.name)) and int(step[2] or 1) > 1:
            recording.steps_per_mark[int(step[1])] = int(step[2])
    recording.diagnostics.add(
        "device_time_missing",
        f"{source.path}: kernels were launched, but none was recorded, so only host time is shown. "
        "Profile with the device's ProfilerActivity, and with its tracing library installed.",
        not any(map(is_work, table.types)) and bool((columns["kind"] == Kind.LAUNCH).any()),
    )
    return recording


def _adopt_legacy_events(table: EventTable, recording: Recording) -> None:
    """The autograd profiler from before Kineto names two processes, and has no categories."""
    has_ranges = False
    for index, event_type in enumerate(table.types):
        if event_type.track.pid == "CPU functions":
            table.types[index] = event_type._replace(category="cpu_op")
        elif event_type.track.pid == "CUDA functions":
            track, has_ranges = Track(event_type.track.tid, "Operator"), True
            table.types[index] = event_type._replace(category="gpu_user_annotation", track=track)
    recording.diagnostics.add(
        "device_time_missing",
        f"{recording.path} has no kernels, only each operator's span on the GPU, which includes "
        "idle time and is shown on the timeline alone. Record with torch.profiler.",
        has_ranges,
    )


def _columns(table: EventTable, recording: Recording) -> dict[str, Ints]:
    has_module_marks = any(map(is_module_mark, table.types))
    threads = table.thread_names(
        event_type.track
        for event_type in table.types
        if not is_on_device(event_type) and event_type.category != "overhead"
    )

    def label(event_type: EventType) -> Label:
        if is_on_device(event_type):
            return device_label(event_type)
        found = host_label(event_type, has_module_marks=has_module_marks)
        return (
            found._replace(arguments=call_of(event_type.attributes).arguments)
            if found.operator
            else found
        )

    def lane(event_type: EventType) -> Lane:
        if is_on_device(event_type):
            return device_lane(table, event_type)
        if event_type.category == "overhead":
            return Lane("Profiler overhead", nests=False)
        if event_type.phase == ASYNC_BEGIN:
            return Lane("Asynchronous events", nests=False)
        return Lane(threads[event_type.track])

    return table.columns(recording, label, lane)


def _link_launches(table: EventTable, columns: dict[str, Ints]) -> None:
    """Any runtime call that device work points back to is a launch, whatever its name."""
    if "correlation" not in table.numbers:
        return
    # Some back ends write 0 for no id.
    correlation = np.where(table.number("correlation") == 0, NONE, table.number("correlation"))
    launched = correlation[table.where(is_work) & (correlation != NONE)]
    is_launch = (columns["kind"] == Kind.RUNTIME) & np.isin(correlation, launched)
    columns["kind"] = np.where(is_launch, np.uint8(Kind.LAUNCH), columns["kind"])
    columns["correlation"] = correlation


def _sequences(table: EventTable, columns: dict[str, Ints]) -> Ints:
    """Each thread numbers its operators from 0, so make the numbers of different threads differ.

    A backward event names its forward thread by an id that nothing else in the trace uses. That
    thread is the one that holds most of the numbers asked of it.
    """
    sequence = table.number("sequence")
    rows = np.flatnonzero(sequence != NONE)
    number, lane = sequence[rows], columns["lane"][rows]
    is_backward = (columns["flags"][rows] & Flag.BACKWARD) != 0
    lanes = np.unique(lane[~is_backward])
    if len(lanes) < 2:
        return sequence
    thread = table.column(
        lambda event_type: whole_number(call_of(event_type.attributes).forward_thread) % 2**31
    )
    thread = thread[rows]
    held = [number[~is_backward & (lane == forward_lane)] for forward_lane in lanes]
    for forward_thread in np.unique(thread[is_backward]):
        asking = is_backward & (thread == forward_thread)
        lane[asking] = lanes[np.argmax([np.isin(number[asking], own).sum() for own in held])]
    sequence[rows] = number * (int(lanes[-1]) + 1) + lane
    return sequence
