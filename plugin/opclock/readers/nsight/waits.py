"""The dependencies that an export's records of waits state."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, match
from opclock.model.dependencies import DependencyKind
from opclock.model.events import LAUNCHED_WORK, Kind
from opclock.model.recording import Recording
from opclock.readers.common.stream_order import StreamOrder
from opclock.readers.nsight.processes import ID_BITS, Batch, Processes, stream_lane

_SYNCS = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
_RECORDS = "CUPTI_ACTIVITY_KIND_CUDA_EVENT"
_FULL_QUEUE = "Command Buffer Full"


def add_waits(processes: Processes) -> None:
    database = processes.database
    names = ("globalPid", "correlationId", "deviceId", "streamId", "eventId")
    tables = [
        database.whole(table, {name: database.column(table, name) for name in names})
        for table in (_SYNCS, _RECORDS)
    ]
    for process, recording in processes.recordings.items():
        syncs, records = (
            _rows(table, table["globalPid"] >> ID_BITS == process) for table in tables
        )
        events = recording.events
        work = np.flatnonzero(events.of_kind(*LAUNCHED_WORK))
        is_call = events.of_kind(Kind.LAUNCH, Kind.RUNTIME, Kind.WAIT)
        calls = np.flatnonzero(is_call & (events.correlation != NONE))
        if len(work) and len(calls):
            _add_synchronisations(recording, work, calls, syncs, records)
            _add_full_queues(recording, work, calls)


def _rows(table: Batch, chosen: Mask) -> Batch:
    return {name: column[chosen] for name, column in table.items()}


def _add_synchronisations(
    recording: Recording, work: Ints, calls: Ints, syncs: Batch, records: Batch
) -> None:
    if not len(syncs["eventId"]):
        return
    events, correlation = recording.events, syncs["correlationId"]
    order = StreamOrder(work, events.lane[work], events.correlation[work], events.start[work])
    call = look_up(calls, match(events.correlation[calls], correlation))
    name, stream = look_up(events.name, call, 0), _lanes(recording, syncs)
    awaited = np.full(len(call), NONE)
    if len(records["eventId"]):
        recorded_at = records["correlationId"]
        record = latest_before(records["eventId"], recorded_at, syncs["eventId"], correlation)
        awaited = look_up(order.last_before(_lanes(recording, records), recorded_at), record)

    # By the call's name: the codes of `syncType` differ between releases.
    def made_by(function: str) -> Mask:
        return np.isin(
            name, [index for text, index in recording.strings.items() if function in text]
        )

    rows = made_by("StreamWaitEvent")
    following = order.first_after(stream[rows], correlation[rows])
    recording.dependencies.add(awaited[rows], following, DependencyKind.STREAM_WAIT)
    rows = made_by("EventSynchronize")
    recording.dependencies.add(awaited[rows], call[rows], DependencyKind.HOST_WAIT)
    rows = made_by("StreamSynchronize")
    last = order.last_before(stream[rows], correlation[rows])
    recording.dependencies.add(last, call[rows], DependencyKind.HOST_WAIT)


def _lanes(recording: Recording, table: Batch) -> Ints:
    """NONE for a stream that ran nothing."""
    pairs = np.stack([table["deviceId"], table["streamId"]], axis=1)
    distinct, index = np.unique(pairs, axis=0, return_inverse=True)
    lanes = [recording.lanes.get(stream_lane(*pair), NONE) for pair in distinct.tolist()]
    return np.array(lanes, np.int32)[index.ravel()]


def _add_full_queues(recording: Recording, work: Ints, calls: Ints) -> None:
    """The driver notes each call that a full queue blocked, but not the work that made room.

    That is taken to be the last to end during the block.
    """
    events = recording.events
    is_note = (events.kind == Kind.BOOKKEEPING) & (
        events.name == recording.strings.get(_FULL_QUEUE, NONE)
    )
    if not len(notes := np.flatnonzero(is_note)):
        return
    ended = events.start[work] + events.duration[work]
    by_end = np.argsort(ended, kind="stable")
    began = events.start[notes]
    last = look_up(by_end, np.searchsorted(ended[by_end], began + events.duration[notes]) - 1)
    source = np.where(look_up(ended, last) > began, look_up(work, last), NONE)
    call = look_up(calls, match(events.correlation[calls], events.correlation[notes]))
    recording.dependencies.add(source, call, DependencyKind.HOST_WAIT, inferred=True)
