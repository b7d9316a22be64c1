"""The processes of one export, and the sharing out of its rows among them."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.decode.sqlite_tables import Database
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.common.gpu_process import lane_column

ID_BITS = 24
"""A global id holds a thread's id in this many low bits, and above them the process's."""

Batch = dict[str, Ints]


class Processes:
    def __init__(self, database: Database, new_recording: Callable[[], Recording]) -> None:
        self.database = database
        self.recordings: dict[int, Recording] = {}
        """By the global id without its thread."""
        self._new_recording = new_recording
        self._thread_names = dict(database.rows("ThreadNames", ("globalTid", "nameId")))
        self.string = cache(self._string)

    def _string(self, string_id: int) -> str:
        """Strings are looked up one by one, since the table also holds the environment."""
        found = self.database.rows("StringIds", ["value"], "id = ?", string_id)
        return str(found[0][0] or "") if found else ""

    def split(self, batch: Batch) -> Iterator[tuple[Recording, Batch]]:
        """Each process's part of a batch, whose ``owner`` is a global id."""
        process = batch["owner"] >> ID_BITS
        for found in np.unique(process).tolist():
            if found not in self.recordings:
                self.recordings[found] = self._new_recording()
            rows = process == found
            yield self.recordings[found], {name: column[rows] for name, column in batch.items()}

    def thread_lanes(self, recording: Recording, threads: Ints) -> Ints:
        def lane(thread: int) -> Lane:
            name = self.string(self._thread_names.get(thread, NONE)) or "Thread"
            return Lane(f"{name} {thread % (1 << ID_BITS)}")

        return lane_column(recording, lane, threads)


def stream_lane(device: int, stream: int) -> Lane:
    return Lane(f"Stream {stream}", f"GPU:{device}", nests=False)
