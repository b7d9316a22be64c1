"""Decodes one XPlane message into columns, with only the stats that are asked for."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from opclock.columns.arrays import NONE, Ints, Mask, match
from opclock.decode import lockstep, wire
from opclock.model.recording import Recording
from opclock.readers.xplane.line import Line
from opclock.readers.xplane.plane import EventType, Plane, Stat, Value
from opclock.schemas import message_class

_NAME, _LINES, _EVENT_TYPES, _STAT_TYPES, _STATS = 2, 3, 4, 5, 6
_TYPE_ID, _OFFSET, _DURATION, _EVENT_STATS, _OCCURRENCES = 1, 2, 3, 4, 5
_STAT_ID, _DOUBLE, _STRING, _BYTES, _REFERENCE = 1, 2, 5, 6, 7


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


class EncodedPlane(Plane):
    def __init__(self, data: wire.Buffer, recording: Recording) -> None:
        parts: dict[int, list[wire.Buffer]] = defaultdict(list)
        for number, wire_type, value in wire.fields(data):
            if wire_type == wire.BYTES:
                parts[number].append(value)
        super().__init__(_text(bytes(parts[_NAME][0])) if parts[_NAME] else "", recording)
        self._raw_lines = parts[_LINES]
        self._stat_names = {
            entry.id: _text(entry.metadata.name)
            for entry in self._parse("XStatType", parts[_STAT_TYPES])
        }
        self.stats = self._values(self._parse("XStat", parts[_STATS]))
        types = {
            entry.id: entry.metadata for entry in self._parse("XEventType", parts[_EVENT_TYPES])
        }
        self._type_ids = np.array(list(types), np.int64)
        self.types = [
            EventType(_text(stated.name), _text(stated.display_name), self._values(stated.stats))
            for stated in types.values()
        ]
        self.types.append(EventType("(unnamed)", "", {}))

    def decode_events(
        self,
        stats: Collection[str],
        wanted_line: Callable[[int, str], bool] = lambda line_id, name: True,
        needs_stats: Callable[[str], bool] = lambda name: True,
    ) -> None:
        stat_ids = {name: number for number, name in self._stat_names.items() if name in stats}
        detailed = np.array([needs_stats(event_type.name) for event_type in self.types])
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
                    self._stats[name] = Stat(*map(np.concatenate, zip(*parts, strict=True)))
        self._recording.diagnostics.add(
            "unnamed_events",
            f"{self._recording.path}: events have no name, and so no operator. Names come last in "
            "an XPlane, so the file is probably cut short: copy or record it again.",
            int((self.type == len(self.types) - 1).sum()),
        )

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
        referred = [texts[self._stat_names.get(target, "")] for target in targets.tolist()]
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
