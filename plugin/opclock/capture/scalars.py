"""Step times, in an event file that TensorBoard's own charts read.

TensorBoard's writer computes checksums byte by byte in Python, which would cost a short step more
than 1%, and it reports a full disk from a thread of its own. So records are framed here, in bulk.
"""

import time
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event

from opclock.capture.files import LogDirectory, unique_name

_ALL_STEPS = "opclock/step_time_ms"
_PROFILED_STEPS = "opclock/profiled_step_time_ms"
_FLUSH_INTERVAL_S, _UPLOAD_INTERVAL_S = 5.0, 60.0
_LARGEST_UPLOAD = 1 << 22
"""An object cannot be appended to, so each flush sends its file whole."""


def _crc32c_table() -> NDArray[np.uint32]:
    """TensorBoard has it too, in a module whose imports can take half a second."""
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ ((table & 1) * np.uint32(0x82F63B78))
    return table


_CRC_TABLE = _crc32c_table()


class StepTimes:
    def __init__(self, directory: LogDirectory) -> None:
        self._directory = directory
        self._file_name: str | None = None
        self._points: list[tuple[str, int, float, float]] = []
        self._due = 0.0

    def add(self, step: int, milliseconds: float, profiled: bool) -> bool:
        """Return whether it is time to flush."""
        now = time.time()
        self._points.append((_ALL_STEPS, step, milliseconds, now))
        if profiled:
            self._points.append((_PROFILED_STEPS, step, milliseconds, now))
        return now >= self._due

    def flush(self) -> None:
        points, self._points = self._points, []
        if not points:
            return
        is_remote = self._directory.is_remote
        self._due = time.time() + (_UPLOAD_INTERVAL_S if is_remote else _FLUSH_INTERVAL_S)
        # Forgotten until the write succeeds: nothing can be read after a record that was cut.
        name, self._file_name = self._file_name, None
        records = []
        if name is None:
            # TensorBoard's Python loader follows only the file that sorts last. This name leaves
            # that place to the user's own "events.out.tfevents".
            name = f"events.opclock.tfevents.{unique_name()}"
            header = Event(wall_time=points[0][-1], file_version="brain.Event:2")
            records.append(header.SerializeToString())
        event = Event()
        value = event.summary.value.add()
        for point in points:
            value.tag, event.step, value.simple_value, event.wall_time = point
            records.append(event.SerializeToString())
        size = self._directory.append(name, _framed(records))
        self._file_name = None if is_remote and size > _LARGEST_UPLOAD else name


def _framed(records: list[bytes]) -> bytes:
    """The TFRecord format: each record's length, then its data, both followed by a checksum."""
    blocks = []
    for size, same_size in groupby(records, len):
        data = np.frombuffer(b"".join(same_size), np.uint8).reshape(-1, size)
        length = np.array([[size]], "<u8").view(np.uint8)
        header = np.hstack([length, _masked_crc32c(length)]).repeat(len(data), axis=0)
        blocks.append(np.hstack([header, data, _masked_crc32c(data)]).tobytes())
    return b"".join(blocks)


def _masked_crc32c(rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    crc = np.full(len(rows), 0xFFFFFFFF, np.uint32)
    for column in rows.T:
        crc = _CRC_TABLE[(crc ^ column) & 0xFF] ^ (crc >> 8)
    crc = ~crc
    masked: NDArray[np.uint32] = ((crc >> 15) | (crc << 17)) + np.uint32(0xA282EAD8)
    return masked.astype("<u4").reshape(-1, 1).view(np.uint8)
