"""The dependencies that Kineto's ``cuda_sync`` records state."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, look_up, match
from opclock.model.dependencies import DependencyKind
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.layout import Id
from opclock.readers.chrome.table import EventTable, EventType
from opclock.readers.common.stream_order import StreamOrder
from opclock.readers.pytorch.args import work_of
from opclock.readers.pytorch.device import is_on_device, is_work


def add_recorded_waits(recording: Recording, table: EventTable, correlation: Ints) -> None:
    if not any(event_type.category == "cuda_sync" for event_type in table.types):
        return
    # Stream ids are unique within a process, across its devices.
    streams: Interner[Id] = Interner({None: NONE})
    stream = table.column(lambda event_type: streams[work_of(event_type.attributes).stream])
    awaited_stream = table.column(
        lambda event_type: streams[work_of(event_type.attributes).awaited_stream]
    )
    record = table.number("awaited_record")
    work = np.flatnonzero(table.where(is_work))
    order = StreamOrder(work, stream[work], correlation[work], table.start[work])
    calls = np.flatnonzero(~table.where(is_on_device) & (correlation != NONE))

    def syncs(name: str) -> Ints:
        def is_wanted(event_type: EventType) -> bool:
            return event_type.category == "cuda_sync" and event_type.name == name

        return np.flatnonzero(table.where(is_wanted) & (correlation != NONE))

    def host_calls(rows: Ints) -> Ints:
        found = match(correlation[calls], correlation[rows])
        return look_up(calls, found) if len(calls) else found

    rows = syncs("Stream Wait Event")
    recording.dependencies.add(
        order.last_before(awaited_stream[rows], record[rows]),
        order.first_after(stream[rows], correlation[rows]),
        DependencyKind.STREAM_WAIT,
    )
    rows = syncs("Event Sync")
    source = order.last_before(awaited_stream[rows], record[rows])
    target = host_calls(rows)
    # A query of an event writes this record too, and returns at once.
    end = table.start + table.duration
    source[look_up(end, source) > look_up(end, target)] = NONE
    recording.dependencies.add(source, target, DependencyKind.HOST_WAIT)
    rows = syncs("Stream Sync")
    source = order.last_before(stream[rows], correlation[rows])
    recording.dependencies.add(source, host_calls(rows), DependencyKind.HOST_WAIT)
