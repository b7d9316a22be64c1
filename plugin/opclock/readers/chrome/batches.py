"""Turns a batch of decoded events into columns, in the reading process or in a worker."""

from functools import lru_cache, partial
from itertools import islice, repeat
from typing import Any, NamedTuple
from uuid import UUID, uuid4

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.decode.json_pieces import decode_piece
from opclock.readers.chrome.layout import Args, Id, Layout
from opclock.readers.chrome.table import (
    ASYNC_BEGIN,
    ASYNC_END,
    BEGIN,
    COMPLETE,
    END,
    UNNAMED,
    EventType,
    Track,
)
from opclock.readers.chrome.times import nanoseconds, timestamps

TypeKey = tuple[Any, ...]
"""An event's phase, category, pid and tid as written, then its attributes and its name."""

_SETTINGS_KEPT = 1024
_FLOWS = frozenset("stf")
_OLD_PHASES = {"S": ASYNC_BEGIN, "F": ASYNC_END, "I": "i"}
_SKIPPED, _METADATA, _NO_PHASE, _POINT, _ASYNC, _COMPLETE = range(6)
_ROLES = {
    "M": _METADATA, "": _NO_PHASE, COMPLETE: _COMPLETE, BEGIN: _POINT, END: _POINT,
    ASYNC_BEGIN: _ASYNC, ASYNC_END: _ASYNC,
}  # fmt: skip


class Batch(NamedTuple):
    """The columns hold the events that are kept."""

    type_index: Ints
    start: Ints
    duration: Ints
    numbers: dict[str, Ints]
    async_ids: dict[int, str]
    """By row."""
    names: list[tuple[str, Track, str]]
    """Of each metadata event: what it names, such as ``thread_name``, its track, and the name."""
    untimed: int
    """How many events were left out for want of a phase, a start or a duration."""


class WorkerBatch(NamedTuple):
    """A batch whose types are numbered as one worker met them."""

    numbering: UUID
    new_keys: list[TypeKey]
    """Those added to that numbering since its last batch."""
    batch: Batch


class TypeIndex(dict[TypeKey, int]):
    """Numbers the event types in the order in which they are looked up."""

    def __init__(self, layout: Layout[Any]) -> None:
        self.types: list[EventType] = []
        self.roles = bytearray()
        roles = _ROLES | dict.fromkeys(layout.points, _POINT)
        self._setting = lru_cache(_SETTINGS_KEPT)(partial(_setting, roles))

    def __missing__(self, key: TypeKey) -> int:
        written, phase, category, track, role = self._setting(key[:-1])
        name = key[-1]
        shown = _text(name) or (UNNAMED if phase == COMPLETE else "")
        self.types.append(EventType(phase, category, shown, track, written[-1]))
        self.roles.append(_SKIPPED if not phase and name is None else role)
        self[(*written, name)] = index = len(self)
        return index


def _setting(roles: dict[str, int], written: TypeKey) -> tuple[TypeKey, str, str, Track, int]:
    """What types that differ only in their names share, so that it is held in memory once."""
    phase, category, pid, tid, _ = written
    phase, track = _OLD_PHASES.get(phase, _text(phase)), Track(_text(pid), _text(tid))
    return written, phase, _text(category), track, roles.get(phase, _SKIPPED)


class PieceDecoder:
    """What a worker does with each piece of the list of events."""

    def __init__(self, layout: Layout[Any]) -> None:
        self._layout = layout
        self._index = TypeIndex(layout)
        self._numbering = uuid4()

    def __call__(self, piece: str) -> WorkerBatch | None:
        if not (events := decode_piece(piece, self._layout.event)):
            return None
        known = len(self._index)
        batch = batch_of(events, self._layout, self._index)
        newest_first = list(islice(reversed(self._index), len(self._index) - known))
        return WorkerBatch(self._numbering, newest_first[::-1], batch)


def batch_of(events: list[Any], layout: Layout[Any], index: TypeIndex) -> Batch:
    # A flow event only repeats a link that ids give, and every third event may be one.
    events = [event for event in events if event.ph not in _FLOWS]
    args = [event.args for event in events]
    all_attributes = layout.attributes(args) if layout.attributes else repeat(None, len(args))
    indexes = [
        index[event.ph, event.cat, event.pid, event.tid, attributes, event.name]
        for event, attributes in zip(events, all_attributes, strict=True)
    ]
    type_index = np.fromiter(indexes, np.int32, len(indexes))
    role = np.frombuffer(index.roles, np.uint8)[type_index]
    start, has_start = timestamps([event.ts for event in events])
    durations = np.fromiter([event.dur for event in events], np.float64, len(events))
    duration, has_duration = nanoseconds(durations)
    kept = (role >= _POINT) & has_start & (has_duration | (role != _COMPLETE))
    rows = np.flatnonzero(kept)
    numbers = layout.numbers(args) if layout.numbers else {}
    return Batch(
        type_index[rows],
        start[rows],
        duration[rows],
        {
            name: _as_int64(values)[rows]
            for name, values in numbers.items()
            if values.count(NONE) < len(values)
        },
        {row: _text(events[rows[row]].id) for row in np.flatnonzero(role[rows] == _ASYNC).tolist()},
        [
            (index.types[indexes[row]].name, index.types[indexes[row]].track, name)
            for row in np.flatnonzero(role == _METADATA).tolist()
            if (name := _given_name(args[row])) is not None
        ],
        int((role >= _NO_PHASE).sum()) - len(rows),
    )


def _given_name(args: Args | dict[str, Any]) -> str | None:
    name = args.name or args.labels if isinstance(args, Args) else args.get("name")
    return None if name is None else " ".join(str(name).split())


def _text(value: Id) -> str:
    if type(value) is str:
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _as_int64(values: list[int]) -> Ints:
    try:
        return np.fromiter(values, np.int64, len(values))
    except OverflowError:
        # Unsigned 64-bit ids stay distinct when they wrap.
        return np.array([value % 2**64 for value in values], np.uint64).view(np.int64)
