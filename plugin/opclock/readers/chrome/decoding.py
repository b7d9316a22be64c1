"""Streams a Chrome trace's events into an ``EventTable``."""

from array import array
from collections import defaultdict
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np

from opclock.columns.arrays import NONE
from opclock.decode.json_document import BARE, JsonDocument
from opclock.decode.json_parallel import ParallelDecoder
from opclock.io.source import Source
from opclock.model.diagnostics import Diagnostics
from opclock.model.recording import Interner
from opclock.readers.chrome.batches import Batch, PieceDecoder, TypeIndex, WorkerBatch, batch_of
from opclock.readers.chrome.layout import Layout
from opclock.readers.chrome.pairs import ASYNC_ID, join_pairs
from opclock.readers.chrome.table import EventTable


def read_table(
    source: Source, diagnostics: Diagnostics, layout: Layout[Any]
) -> tuple[EventTable, JsonDocument]:
    document = JsonDocument(source, diagnostics)
    builder = _Builder(layout)
    lists: dict[str, type[Any]] = dict.fromkeys(("traceEvents", BARE), layout.event)
    with ParallelDecoder(source, partial(PieceDecoder, layout)) as parallel:
        for batch in document.parallel_batches(lists, layout.fields, parallel):
            builder.add(batch)
    table = builder.finish()
    alone = join_pairs(table, in_file_order=layout.pairs_in_file_order)
    table.keep(~alone)
    if builder.untimed and not len(table):
        raise source.error("no event has a usable start and duration, in microseconds")
    diagnostics.add(
        "untimed_events",
        f"{source.path}: events without a usable phase, start or duration were left out. "
        "Record again if they matter.",
        builder.untimed,
    )
    diagnostics.add(
        "unpaired_events",
        f"{source.path}: events that only begin or only end were left out. "
        "Let the work finish before the profiler stops.",
        int(alone.sum()),
    )
    return table, document


class _Builder:
    def __init__(self, layout: Layout[Any]) -> None:
        self.untimed = 0
        self._layout = layout
        self._index = TypeIndex(layout)
        self._worker_types: dict[UUID, array[int]] = defaultdict(partial(array, "i"))
        """For each numbering of a worker, what its types are numbered here."""
        self._async_ids: Interner[str] = Interner()
        self._type_index, self._start, self._duration = array("i"), array("q"), array("q")
        self._numbers: dict[str, array[int]] = {}
        self._names: dict[str, dict[Any, str]] = {
            kind: {} for kind in ("process_name", "process_labels", "thread_name")
        }

    def add(self, decoded: list[Any] | WorkerBatch) -> None:
        if isinstance(decoded, WorkerBatch):
            batch = self._renumbered(decoded)
        else:
            batch = batch_of(decoded, self._layout, self._index)
        self.untimed += batch.untimed
        for kind, track, name in batch.names:
            if kind in self._names:
                self._names[kind].setdefault(track if kind == "thread_name" else track.pid, name)
        if batch.async_ids:
            ids = batch.numbers[ASYNC_ID] = np.full(len(batch.start), NONE, np.int64)
            ids[list(batch.async_ids)] = [self._async_ids[id] for id in batch.async_ids.values()]
        for name, values in batch.numbers.items():
            self._padded(name).frombytes(values.tobytes())
        self._type_index.frombytes(batch.type_index.tobytes())
        self._start.frombytes(batch.start.tobytes())
        self._duration.frombytes(batch.duration.tobytes())

    def finish(self) -> EventTable:
        return EventTable(
            self._index.types,
            np.frombuffer(self._type_index, np.int32),
            np.frombuffer(self._start, np.int64),
            np.frombuffer(self._duration, np.int64),
            {name: np.frombuffer(self._padded(name), np.int64) for name in self._numbers},
            *self._names.values(),
        )

    def _padded(self, name: str) -> "array[int]":
        """A column of numbers, with NONE for the batches that had none."""
        column = self._numbers.setdefault(name, array("q"))
        column.extend(array("q", [NONE]) * (len(self._type_index) - len(column)))
        return column

    def _renumbered(self, decoded: WorkerBatch) -> Batch:
        own = self._worker_types[decoded.numbering]
        own.extend(self._index[key] for key in decoded.new_keys)
        type_index = np.frombuffer(own, np.int32)[decoded.batch.type_index]
        return decoded.batch._replace(type_index=type_index)
