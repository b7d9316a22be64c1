"""``ntrace.pb`` with ``trace_info.pb``, as the runtime writes them. AWS does not document them."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from opclock.columns.arrays import NONE, Ints
from opclock.decode import lockstep, wire
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.recording import Interner, Recording, string_table
from opclock.readers.common.companions import companion
from opclock.readers.neuron.system_events import to_recordings
from opclock.readers.neuron.system_spans import RUNTIME, paired, spans_of
from opclock.readers.reader import Reader
from opclock.schemas import message_class

FORMAT = "neuron-ntrace"
_TIME, _TYPE, _THREAD, _ATTRIBUTE, _PHASE, _PAIR = 2, 7, 9, 12, 14, 15
"""Fields of a record."""
_NUMBERS = {
    "logical_core": b"nc_idx",
    "physical_core": b"device_core_idx",
    "execution": b"exec_id",
    "size": b"size",
    "device_time": b"nc_timestamp_ns",
    "model": b"model_id",
}
_EVENT_TYPES, _MODEL_PATHS = b"ntrace_inspect_type", b"system_trace"
_LENGTH = struct.Struct("<I")
_YEAR_2017_NS = 15 * 10**17


def _sniff(source: Source) -> bool:
    size = int.from_bytes(source.head[:4], "little")
    record = source.head[4 : 4 + size]
    if not 0 < size == len(record) or not wire.is_whole(record):
        return False
    numbers = {field: value for field, _, value in wire.fields(record) if isinstance(value, int)}
    return numbers.get(_TIME, 0) > _YEAR_2017_NS and numbers.get(_PHASE) in (1, 2, 3)


def _is_info(source: Source) -> bool:
    return _EVENT_TYPES in source.head and any(
        name == _EVENT_TYPES for name in wire.nested(source.head, 10, 1)
    )


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, fidelity=1)
    info = _info_beside(source)
    tables = {
        table.name: {entry.id: entry.text.decode(errors="replace") for entry in table.entries}
        for table in info.tables
    }
    records = _Records(source)
    source.cut_short |= len(records.damaged) < info.record_count
    texts = string_table()
    types, paths = tables.get(_EVENT_TYPES, {}), tables.get(_MODEL_PATHS, {})
    columns = {column: records.number(key) for column, key in _NUMBERS.items()}
    model = columns["model"]
    columns |= {
        "name": _spelled(
            records.fields[_TYPE], texts, lambda type_id: types.get(type_id, f"event {type_id}")
        ),
        "model": _spelled(model, texts, lambda model_id: str(model_id % 2**64)),
        "model_path": _spelled(
            model, texts, lambda model_id: paths.get(model_id, "") if model_id else ""
        ),
        "tensor": records.text(b"tensor_name", texts),
        "start": records.fields[_TIME],
        "thread": records.fields[_THREAD],
        "duration": np.zeros(len(model), np.int64),
        "writer": np.full(len(model), RUNTIME),
        "process": np.zeros(len(model), np.int64),
    }
    recording.diagnostics.add(
        "damaged_records",
        f"{source.path}: damaged records were left out, so the totals are too low. Copy it again.",
        int(records.damaged.sum()),
    )
    recording.diagnostics.add(
        "format_experimental",
        "AWS does not document ntrace.pb. opclock's reading of it was worked out from one real "
        "capture, and was not compared with the vendor's export.",
    )
    phase = np.where(records.damaged, NONE, records.fields[_PHASE])
    all_records = spans_of(len(model), **columns)
    spans = paired(all_records, phase, records.fields[_PAIR], source.path, recording.diagnostics)
    return to_recordings(recording, source, spans, list(texts))


def _info_beside(source: Source) -> Any:
    expected = source.name.replace("ntrace", "trace_info")
    for sibling in sorted(source.siblings(), key=lambda file: file.name != expected):
        try:
            if _is_info(info := Source(sibling.path)):
                return message_class("NeuronTraceInfo").FromString(info.read_bytes())
        except (InputError, DecodeError):
            continue
    raise source.error(
        "this Neuron system trace needs trace_info.pb, which names its events, and no intact one "
        "lies beside it. Copy the capture's whole folder."
    )


def _spelled(ids: Ints, texts: Interner[str], spell: Callable[[int], str]) -> Ints:
    distinct, index = np.unique(ids, return_inverse=True)
    words = [NONE if number == NONE else texts[spell(number)] for number in distinct.tolist()]
    return np.array(words, np.int64)[index]


class _Records:
    """The records of ``ntrace.pb``, decoded as columns.

    Each record is a length, then a message whose attributes are pairs of strings.
    """

    def __init__(self, source: Source) -> None:
        content = source.read_bytes()
        bounds, at = [0], 0
        while at + _LENGTH.size <= len(content):
            at += _LENGTH.size + _LENGTH.unpack_from(content, at)[0]
            bounds.append(at)
        source.cut_short |= at != len(content)
        edges = np.array(bounds[:-1] if at > len(content) else bounds, np.int64)
        self._data = lockstep.pack([content])[0]
        self.damaged = np.zeros(len(edges) - 1, np.bool_)
        self.fields = {
            field: np.zeros(len(self.damaged), np.int64)
            for field in (_TIME, _TYPE, _THREAD, _PHASE, _PAIR)
        }
        attributes = [np.zeros((3, 0), np.int64)]
        for found in lockstep.walk(self._data, edges[:-1] + _LENGTH.size, edges[1:], self.damaged):
            for number, column in self.fields.items():
                column[found.message[found.number == number]] = found.value[found.number == number]
            columns = np.array([found.message, found.position, found.position + found.value])
            attributes.append(columns[:, found.number == _ATTRIBUTE])
        self._owner, start, end = np.concatenate(attributes, axis=1)
        # The position and the length of each attribute's key, then of its value.
        self._texts = np.zeros((2, 2, len(start)), np.int64)
        broken = (end < start) | (end > len(content))
        for found in lockstep.walk(self._data, start, np.where(broken, start, end), broken):
            for number, text in enumerate(self._texts, start=1):
                own = (found.number == number) & (found.value <= len(content) - found.position)
                text[:, found.message[own]] = found.position[own], found.value[own]
        self.damaged[self._owner[broken]] = True

    def number(self, key: bytes) -> Ints:
        """A numeric attribute of each record. Ids beyond 63 bits wrap, as protobuf's int64 does."""
        owner, position, length = self._values(key)
        value, is_number = np.zeros(len(owner), np.int64), (length > 0) & (length <= 20)
        for at in range(20):
            rows = np.flatnonzero(is_number & (length > at))
            digit = self._data[position[rows] + at] - np.uint8(ord("0"))
            value[rows], is_number[rows] = value[rows] * 10 + digit, digit <= 9
        column = np.full(len(self.damaged), NONE)
        column[owner[is_number]] = value[is_number]
        return column

    def text(self, key: bytes, texts: Interner[str]) -> Ints:
        owner, position, length = self._values(key)
        column = np.full(len(self.damaged), NONE)
        column[owner] = [
            texts[self._data[at : at + size].tobytes().decode(errors="replace")]
            for at, size in zip(position, length, strict=True)
        ]
        return column

    def _values(self, key: bytes) -> tuple[Ints, Ints, Ints]:
        (key_position, key_length), (position, length) = self._texts
        rows = np.flatnonzero(key_length == len(key))
        for at, byte in enumerate(key):
            rows = rows[self._data[key_position[rows] + at] == byte]
        return self._owner[rows], position[rows], length[rows]


READER = Reader(FORMAT, _sniff, _read, names=("ntrace.pb",))
INFO_READER = companion("neuron-trace-info", _is_info)
