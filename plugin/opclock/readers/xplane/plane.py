"""Decodes one XPlane into columns, with only the stats that are asked for."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from opclock.columns.arrays import NONE, Ints, Mask, match
from opclock.decode import lockstep, wire
from opclock.model.recording import Recording
from opclock.readers.xplane.line import Line
from opclock.schemas import message_class

_NAME, _LINES, _EVENT_TYPES, _STAT_TYPES, _STATS = 2, 3, 4, 5, 6
_TYPE_ID, _OFFSET, _DURATION, _EVENT_STATS, _OCCURRENCES = 1, 2, 3, 4, 5
_STAT_ID, _DOUBLE, _STRING, _BYTES, _REFERENCE = 1, 2, 5, 6, 7

Value = int | float | str | bytes


class EventType(NamedTuple):
    name: str
    display_name: str
    stats: dict[str, Value]


class _Stat(NamedTuple):
    rows: Ints
    values: Ints
    is_text: Mask
    """Where the value is an index into the recording's strings."""


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


class Plane:
    """Its name, stats and event types. ``decode_events`` then fills in the columns."""

    def __init__(self, data: wire.Buffer, recording: Recording) -> None:
        self._recording = recording
        parts: dict[int, list[wire.Buffer]] = defaultdict(list)
        for number, wire_type, value in wire.fields(data):
            if wire_type == wire.BYTES:
                parts[number].append(value)
        self.name = _text(bytes(parts[_NAME][0])) if parts[_NAME] else ""
        self._raw_lines = parts[_LINES]
        self._stat_names = {
            it.id: _text(it.metadata.name) for it in self._parse("XStatType", parts[_STAT_TYPES])
        }
        self.stats = self._values(self._parse("XStat", parts[_STATS]))
        types = {it.id: it.metadata for it in self._parse("XEventType", parts[_EVENT_TYPES])}
        self._type_ids = np.array(list(types), np.int64)
        self.types = [
            EventType(_text(it.name), _text(it.display_name), self._values(it.stats))
            for it in types.values()
        ]
        self.types.append(EventType("(unnamed)", "", {}))
        self.lines: list[str] = []
        self.line = self.type = self.start = self.duration = np.zeros(0, np.int64)
        self._stats: dict[str, _Stat] = {}

    def decode_events(
        self,
        stats: Collection[str],
        wanted_line: Callable[[int, str], bool] = lambda line_id, name: True,
        needs_stats: Callable[[str], bool] = lambda name: True,
    ) -> None:
        """``needs_stats`` can spare the work for event names whose stats are of no use."""
        stat_ids = {name: it for it, name in self._stat_names.items() if name in stats}
        detailed = np.array([needs_stats(it.name) for it in self.types])
        columns: list[tuple[Ints, ...]] = []
        found: dict[int, list[tuple[Ints, ...]]] = defaultdict(list)
        count = 0
        for data in self._raw_lines:
            line = Line(data)
            self._report_lost(line.is_damaged)
            if not line.has_events or not wanted_line(line.id, line.name):
                continue
            for events in line.batches():
                (kind, start, duration), of_stats = self._batch(events, detailed, stat_ids)
                index = np.full(len(kind), len(self.lines), np.int32)
                columns.append((index, kind, start + line.timestamp_ns, duration))
                rows, ids, values, is_text = of_stats
                rows = (rows + count).astype(np.int32)
                for stat_id in stat_ids.values():
                    if len(own := np.flatnonzero(ids == stat_id)):
                        found[stat_id].append((rows[own], values[own], is_text[own]))
                count += len(kind)
            self.lines.append(line.name)
        self._raw_lines = []
        if columns:
            self.line, self.type, self.start, self.duration = map(
                np.concatenate, zip(*columns, strict=True)
            )
            del columns
            for name, stat_id in stat_ids.items():
                if parts := found.pop(stat_id, None):
                    self._stats[name] = _Stat(*map(np.concatenate, zip(*parts, strict=True)))
        self._recording.diagnostics.add(
            "unnamed_events",
            f"{self._recording.path}: events have no name, and so no operator. Names come last in "
            "an XPlane, so the file is probably cut short: copy or record it again.",
            int((self.type == len(self.types) - 1).sum()),
        )

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def end(self) -> Ints:
        return self.start + self.duration

    def named(self, test: Callable[[str], object]) -> Mask:
        """Mark the events whose name passes a test."""
        return np.array([bool(test(it.name)) for it in self.types])[self.type]

    def has(self, stat: str) -> Mask:
        present = np.zeros(len(self), np.bool_)
        if stat in self._stats:
            present[self._stats[stat].rows] = True
        return present

    def number(self, stat: str) -> Ints:
        """A stat of every event, NONE where it is absent. Digits written as text count."""
        if stat not in self._stats:
            return np.broadcast_to(np.int64(NONE), len(self))
        rows, values, is_text = self._stats[stat]
        column = np.full(len(self), NONE)
        column[rows] = values
        if is_text.any():
            texts = list(self._recording.strings)
            words = (texts[it].rpartition(" ")[2] for it in values[is_text].tolist())
            column[rows[is_text]] = [
                int(it) if it.isdecimal() and len(it) < 19 else NONE for it in words
            ]
        return column

    def text(self, stat: str) -> Ints:
        """A stat of every event, as an index into the recording's strings; 0 where it is absent."""
        if stat not in self._stats:
            return np.broadcast_to(np.int32(0), len(self))
        rows, values, is_text = self._stats[stat]
        column = np.zeros(len(self), np.int32)
        column[rows[is_text]] = values[is_text]
        numbers, index = np.unique(values[~is_text], return_inverse=True)
        spelled = [self._recording.strings[str(it)] for it in numbers.tolist()]
        column[rows[~is_text]] = np.array(spelled, np.int32)[index]
        return column

    def _batch(
        self, events: list[bytes], detailed: Mask, stat_ids: dict[str, int]
    ) -> tuple[tuple[Ints, ...], tuple[Ints, ...]]:
        data, first, last = lockstep.pack(events)
        damaged = np.zeros(len(events), np.bool_)
        scalars = np.zeros((_OCCURRENCES + 1, len(events)), np.int64)
        stats: list[tuple[Ints, ...]] = [(first[:0],) * 3]
        for message, number, value, position in lockstep.walk(data, first, last, damaged):
            known = number <= _OCCURRENCES
            scalars[np.where(known, number, 0), message] = value
            is_stat = number == _EVENT_STATS
            stats.append((message[is_stat], position[is_stat], value[is_stat]))
        kind = match(self._type_ids, scalars[_TYPE_ID]).astype(np.int32)
        kind[kind == NONE] = len(self.types) - 1
        self._report_lost(int(damaged.sum()))
        # An event with a count of occurrences is a total, with no place in time.
        totals = scalars[_OCCURRENCES] != 0
        self._recording.diagnostics.add(
            "aggregated_events",
            f"{self._recording.path}: events that are totals without a start were left out. "
            "Record without aggregation to see them.",
            int(totals.sum()),
        )
        kept = ~damaged & ~totals
        # Rounding both ends, not the duration, keeps children inside their parents.
        start = scalars[_OFFSET] // 1000
        duration = (scalars[_OFFSET] + scalars[_DURATION]) // 1000 - start
        event, position, size = map(np.concatenate, zip(*stats, strict=True))
        wanted = (kept & detailed[kind])[event]
        index, *values = self._stats_of(data, position[wanted], size[wanted], stat_ids)
        rows = (np.cumsum(kept) - 1)[event[wanted][index]]
        return (kind[kept], start[kept], duration[kept]), (rows, *values)

    def _stats_of(
        self, data: lockstep.Bytes, start: Ints, size: Ints, stat_ids: dict[str, int]
    ) -> tuple[Ints, ...]:
        """The wanted ones among these stats, as (index, id, value, is text)."""
        ids, field, values, payload = np.zeros((4, len(start)), np.int64)
        end = np.clip(start + size, start, len(data) - 20)
        damaged = np.zeros(len(start), np.bool_)
        for message, number, value, position in lockstep.walk(data, start, end, damaged):
            is_id = number == _STAT_ID
            ids[message[is_id]] = value[is_id]
            is_value = ~is_id & (number <= _REFERENCE)
            at = message[is_value]
            field[at], values[at], payload[at] = (
                number[is_value],
                value[is_value],
                position[is_value],
            )
        index = np.flatnonzero(np.isin(ids, list(stat_ids.values())) & ~damaged)
        ids, field, values, payload = ids[index], field[index], values[index], payload[index]
        texts = self._recording.strings
        doubles = field == _DOUBLE
        values[doubles] = np.clip(np.nan_to_num(values[doubles].view(np.float64)), -(2**62), 2**62)
        references = field == _REFERENCE
        targets, inverse = np.unique(values[references], return_inverse=True)
        referred = [texts[self._stat_names.get(it, "")] for it in targets.tolist()]
        values[references] = np.array(referred, np.int64)[inverse]
        inline = (field == _STRING) | (field == _BYTES)
        raw = data.tobytes() if inline.any() else b""
        values[inline] = [
            texts[_text(raw[at : at + length])]
            for at, length in zip(payload[inline].tolist(), values[inline].tolist(), strict=True)
        ]
        return index, ids, values, references | inline

    def _values(self, stats: Any) -> dict[str, Value]:
        values: dict[str, Value] = {}
        for stat in stats:
            if field := stat.WhichOneof("value"):
                value = getattr(stat, field)
                if field == "ref_value":
                    value = self._stat_names.get(value, "")
                name = self._stat_names.get(stat.metadata_id, "")
                values[name] = _text(value) if field == "str_value" else value
        return values

    def _parse(self, name: str, encoded: list[wire.Buffer]) -> list[Any]:
        parse, messages = message_class(name).FromString, []
        for data in encoded:
            try:
                messages.append(parse(bytes(data)))
            except DecodeError:
                self._report_lost(1)
        return messages

    def _report_lost(self, count: int) -> None:
        self._recording.diagnostics.add(
            "damaged_events",
            f"{self._recording.path}: damaged entries were left out, so the totals may be too low. "
            "Copy or record the file again.",
            count,
        )
