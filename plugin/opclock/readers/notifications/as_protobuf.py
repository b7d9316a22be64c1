"""Notifications in the schema of ``protos/notifications.proto``."""

from google.protobuf.message import DecodeError

from opclock.columns.arrays import NONE
from opclock.decode import wire
from opclock.io.source import ReadOptions, Source
from opclock.model.recording import Recording
from opclock.readers.notifications.clock import SyncPoint
from opclock.readers.notifications.table import KINDS, Notifications, Row, to_recording
from opclock.readers.reader import Reader, Role
from opclock.schemas import NOTIFICATIONS_MAGIC, message_class

FORMAT = "notifications"
_KINDS = list(KINDS.values())
_LARGEST = 2**63 - 1


def _sniff(source: Source) -> bool:
    return wire.first(source.head, 1) == NOTIFICATIONS_MAGIC.encode()


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    try:
        message = message_class("Notifications").FromString(source.read_bytes())
    except DecodeError as error:
        raise source.error("its notifications are damaged or cut short") from error
    recording = Recording(source.path, FORMAT)
    table = Notifications(
        recording,
        message.device,
        message.clock_hz or None,
        message.counter_bits or 64,
        message.emulated,
        sync_points=[
            SyncPoint(sync.position, sync.cycle, sync.unix_ns) for sync in message.sync_points
        ],
    )
    texts = recording.strings
    for notification in message.notifications:
        if not 0 <= notification.kind < len(_KINDS):
            raise source.error(
                f"a notification is of kind {notification.kind}, which this release lacks"
            )
        table.cycles.append(notification.cycle)
        table.rows += Row(
            texts[notification.call],
            notification.execution & _LARGEST,
            texts[notification.engine],
            texts[notification.op],
            notification.phase,
            notification.step if notification.HasField("step") else NONE,
            _KINDS[notification.kind],
            notification.bytes & _LARGEST if notification.HasField("bytes") else NONE,
        )
    return [to_recording(table, source, options)]


READER = Reader(FORMAT, _sniff, _read, Role.DEVICE)
