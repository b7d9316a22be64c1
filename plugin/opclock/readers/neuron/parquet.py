"""Neuron Explorer's Parquet export: a folder with a file, or several, for each table."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.io.source import ReadOptions, Source
from opclock.io.storage import absolute
from opclock.model.errors import InputError
from opclock.model.recording import Interner, Recording
from opclock.readers.common.companions import companion
from opclock.readers.neuron.caveats import (
    report_documentation_only,
    report_untimed,
    report_vendor_warning,
)
from opclock.readers.neuron.device_json import finish_export
from opclock.readers.neuron.instructions import DeviceProfile, Execution, Instructions, Packets
from opclock.readers.neuron.system_json import Collector, Event
from opclock.readers.reader import Reader, Role

FORMAT = "neuron-parquet"
SYSTEM_FORMAT = "neuron-system-parquet"
_MAGIC = b"PAR1"
_FILE = re.compile(r"(.*?)(?:_(\d+))?\.parquet(?:\.gz)?", re.IGNORECASE)
_KNOWN_SCHEMAS = range(7, 13)
_INSTRUCTIONS, _SYSTEM_EVENTS = "instruction", "systemprofileevents"
_TELLTALES = {
    _INSTRUCTIONS: ("start_ts", "engine", "opcode", "pcore_idx"),
    _SYSTEM_EVENTS: ("start_ts", "trace_event_source"),
}
_TABLES = (*_TELLTALES, "dmapacket", "executioninfo", "metadata", "neffheader", "warning")
_TIMES = ("start_ts", "end_ts", "duration_ns")
_EVENT_FIELDS = {"start_ts": "timestamp", "duration_ns": "duration", "pcore_idx": "device_core_idx"}


def _table_of(source: Source) -> tuple[str, int]:
    """The table that a file's name says it holds, and which part of it."""
    named = _FILE.fullmatch(source.name)
    return (named[1].lower(), int(named[2] or NONE)) if named else ("", NONE)


def _parts(source: Source, table: str) -> list[Source]:
    files = [file for file in (source, *source.siblings()) if _table_of(file)[0] == table]
    return sorted(files, key=_table_of)


def _leads(table: str, source: Source) -> bool:
    """Whether a file is the first part of this table of events, and so stands for the export."""
    if not source.head.startswith(_MAGIC):
        return False
    with suppress(OSError, InputError):
        if _table_of(source)[0] == table:
            return _parts(source, table)[0] is source
        # A renamed file is known by its footer, which spells each column after its length.
        with source.open() as file:
            file.seek(-8, os.SEEK_END)
            size = min(int.from_bytes(file.read(4), "little"), 1 << 24)
            file.seek(-8 - size, os.SEEK_END)
            footer = file.read(min(size, 1 << 16))
        return all(bytes([len(column)]) + column.encode() in footer for column in _TELLTALES[table])
    return False


class _Export:
    def __init__(self, source: Source, leading: str) -> None:
        self._source, self._leading = source, leading
        try:
            import pyarrow.parquet
        except ImportError as error:
            raise source.error(
                "reading Parquet needs pyarrow. Install it with: pip install pyarrow"
            ) from error
        self._arrow: Any = pyarrow

    def batches(self, table: str, columns: tuple[str, ...] | None = None) -> Iterator[Any]:
        """The table's rows, with those of the columns that it has. An empty table has no file."""
        is_renamed = table == self._leading != _table_of(self._source)[0]
        for part in [self._source] if is_renamed else _parts(self._source, table):
            try:
                file = self._arrow.parquet.ParquetFile(self._arrow.BufferReader(part.read_bytes()))
                present = [
                    name for name in file.schema_arrow.names if not columns or name in columns
                ]
                yield from file.iter_batches(columns=present)
            except (self._arrow.ArrowException, OSError) as error:
                cause = f"this Parquet file is damaged or cut short ({str(error)[:200]})"
                raise part.error(cause) from error

    def rows(self, table: str) -> list[dict[str, Any]]:
        wanted = ("uuid", "message", "instance_type", "is_simulation", "profile_schema_version")
        times = (
            "first_hw_timestamp",
            "last_hw_timestamp",
            "execution_start_ts",
            "execution_end_ts",
        )
        columns = (*wanted, *times, "network_name", "neff_name")
        return [row for batch in self.batches(table, columns) for row in batch.to_pylist()]

    def report_caveats(self, recording: Recording, metadata: dict[str, Any]) -> None:
        version = str(metadata.get("profile_schema_version") or "")
        major = version.partition(".")[0]
        recording.diagnostics.add(
            "schema_unknown",
            f"{recording.path} has schema version {version}, and opclock knows versions "
            f"{_KNOWN_SCHEMAS[0]} to {_KNOWN_SCHEMAS[-1]}. Check its totals against AWS's tool.",
            bool(version) and not (major.isdecimal() and int(major) in _KNOWN_SCHEMAS),
        )
        for warning in self.rows("warning"):
            report_vendor_warning(recording, str(warning.get("message") or ""))

    def numbers(self, batch: Any, name: str) -> Ints:
        if name not in batch.schema.names:
            return np.full(len(batch), NONE)
        try:
            column: Ints = batch.column(name).cast("int64").fill_null(NONE).to_numpy()
        except self._arrow.ArrowException as error:
            raise self._source.error(f"its column {name} does not hold whole numbers") from error
        return column

    def texts(self, batch: Any, name: str, texts: Interner[str]) -> Ints:
        if name not in batch.schema.names:
            return np.zeros(len(batch), np.int32)
        try:
            encoded = batch.column(name).cast("string").fill_null("").dictionary_encode()
        except self._arrow.ArrowException as error:
            raise self._source.error(f"its column {name} does not hold text") from error
        ids = np.array([texts[text] for text in encoded.dictionary.to_pylist()], np.int32)
        column: Ints = ids[encoded.indices.to_numpy()]
        return column

    def timed(
        self,
        profile: DeviceProfile,
        table: str,
        texts: tuple[str, ...],
        numbers: tuple[str, ...] = (),
    ) -> Iterator[list[Ints]]:
        """Yield a table's columns in batches: start, duration and core, then the named columns."""
        for batch in self.batches(table, (*_TIMES, "pcore_idx", *texts, *numbers)):
            start, end, duration = (self.numbers(batch, name) for name in _TIMES)
            duration = np.where((duration == NONE) & (end != NONE), end - start, duration)
            kept = (start != NONE) & (duration != NONE)
            report_untimed(profile.recording, int((~kept).sum()))
            columns = [
                start,
                duration,
                np.maximum(self.numbers(batch, "pcore_idx"), 0),
                *(self.texts(batch, name, profile.texts) for name in texts),
                *(self.numbers(batch, name) for name in numbers),
            ]
            yield [column[kept] for column in columns]


def _read_device(source: Source, options: ReadOptions) -> list[Recording]:
    export = _Export(source, _INSTRUCTIONS)
    folder = os.path.dirname(absolute(source.path))
    profile = DeviceProfile(Recording(source.path, FORMAT, fidelity=2), folder)
    names = ("engine", "opcode", "layer", "hlo_name", "bir_instruction_name")
    profile.instructions = [
        Instructions(*columns) for columns in export.timed(profile, _INSTRUCTIONS, names)
    ]
    packets = export.timed(profile, "dmapacket", ("queue_type", "variable"), ("transfer_bytes",))
    profile.packets = [Packets(*columns) for columns in packets]
    metadata = next(iter(export.rows("metadata")), {})
    profile.instance_type = str(metadata.get("instance_type") or "")
    report_documentation_only(profile.recording)
    export.report_caveats(profile.recording, metadata)
    executions = _executions(export, metadata)
    return [finish_export(profile, Source(folder), executions, bool(metadata.get("is_simulation")))]


def _executions(export: _Export, metadata: dict[str, Any]) -> list[Execution]:
    uuids = {
        header.get("network_name"): str(header.get("uuid") or "")
        for header in export.rows("neffheader")
    }
    sole = next(iter(uuids.values())) if len(uuids) == 1 else ""
    zero = int(metadata.get("first_hw_timestamp") or 0)
    executions = [
        Execution(zero + int(start), zero + int(end), uuids.get(row.get("neff_name"), sole))
        for row in export.rows("executioninfo")
        if (start := row.get("execution_start_ts")) is not None
        if (end := row.get("execution_end_ts")) is not None
    ]
    return sorted(executions) or [
        Execution(zero, int(metadata.get("last_hw_timestamp") or 0), sole)
    ]


def _read_system(source: Source, options: ReadOptions) -> list[Recording]:
    export, recording = _Export(source, _SYSTEM_EVENTS), Recording(source.path, SYSTEM_FORMAT)
    collector = Collector()
    for batch in export.batches(_SYSTEM_EVENTS):
        collector.add([_event(source, row) for row in batch.to_pylist()])
    export.report_caveats(recording, next(iter(export.rows("metadata")), {}))
    return collector.finish(recording, source)


def _event(source: Source, row: dict[str, Any]) -> Event:
    try:
        extra = msgspec.json.decode(row.get("extra_attributes_json") or "{}", type=dict[str, Any])
        fields = {
            _EVENT_FIELDS.get(name, name): value
            for name, value in (*extra.items(), *row.items())
            if value not in (None, "")
        }
        return msgspec.convert(fields, Event, strict=False)
    except msgspec.DecodeError as error:
        raise source.error(f"an event is not laid out as documented ({error})") from error


READERS = (
    Reader(FORMAT, partial(_leads, _INSTRUCTIONS), _read_device, Role.DEVICE),
    Reader(SYSTEM_FORMAT, partial(_leads, _SYSTEM_EVENTS), _read_system),
)
TABLE_READER = companion(
    "neuron-parquet-table",
    lambda source: source.head.startswith(_MAGIC) and _table_of(source)[0] in _TABLES,
)
