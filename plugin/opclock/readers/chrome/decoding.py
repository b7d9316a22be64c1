"""Streams a Chrome trace's events into an ``EventTable``."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.decode.json_document import BARE, JsonDocument
from opclock.io.source import Source
from opclock.model.diagnostics import Diagnostics
from opclock.model.recording import Interner
from opclock.readers.chrome.pairs import ASYNC_ID, join_pairs
from opclock.readers.chrome.table import (
    ASYNC_BEGIN,
    ASYNC_END,
    BEGIN,
    COMPLETE,
    END,
    UNNAMED,
    EventTable,
    EventType,
    Track,
)
from opclock.readers.chrome.times import nanoseconds, timestamps

A = TypeVar("A")

Id = int | float | str | None

_FLOWS = frozenset("stf")
_OLD_PHASES = {"S": ASYNC_BEGIN, "F": ASYNC_END, "I": "i"}
_SKIPPED, _METADATA, _NO_PHASE, _POINT, _ASYNC, _COMPLETE = range(6)
_ROLES = {
    "M": _METADATA, "": _NO_PHASE, COMPLETE: _COMPLETE, BEGIN: _POINT, END: _POINT,
    ASYNC_BEGIN: _ASYNC, ASYNC_END: _ASYNC,
}  # fmt: skip


class Args(msgspec.Struct, frozen=True, gc=False):
    """The arguments of metadata events. A dialect adds its own."""

    name: Any = None
    labels: Any = None


@dataclass(frozen=True)
class Layout(Generic[A]):
    """What a dialect takes from each event. Its functions get a whole batch of ``args``."""

    args: type[A]
    """A subclass of ``Args``, or ``dict``."""
    attributes: Callable[[list[A]], Iterable[Hashable]] = lambda batch: [None] * len(batch)
    numbers: Mapping[str, Callable[[list[A]], list[int]]] = field(default_factory=dict)
    points: str = ""
    """The phases without a duration that the dialect needs, such as ``C`` for counters."""
    fields: tuple[str, ...] = ()
    """The top-level fields that the dialect needs."""
    pairs_in_file_order: bool = False

    @cached_property
    def event(self) -> type:
        no_args: Any = msgspec.field(default_factory=dict) if self.args is dict else self.args()
        fields: list[tuple[str, Any, Any]] = [
            *((name, Id, None) for name in ("ph", "cat", "name", "pid", "tid", "id")),
            ("ts", msgspec.Raw, msgspec.Raw(b"null")),
            ("dur", float, np.nan),
            ("args", self.args, no_args),
        ]
        return msgspec.defstruct("Event", fields, gc=False)


def read_table(
    source: Source, diagnostics: Diagnostics, layout: Layout[Any]
) -> tuple[EventTable, JsonDocument]:
    document = JsonDocument(source, diagnostics)
    builder = _Builder(layout)
    lists: dict[str, type[Any]] = dict.fromkeys(("traceEvents", BARE), layout.event)
    for _, batch in document.batches(lists, layout.fields):
        # A flow event only repeats a link that ids give, and every sixth event may be one.
        if events := [event for event in batch if event.ph not in _FLOWS]:
            builder.add(events)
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


def as_bytes(values: list[msgspec.Raw]) -> list[bytes]:
    """Hashable copies, at half the cost of making each on its own. JSON holds no zero byte."""
    return b"\0".join(values).split(b"\0")


def whole_number(value: Any) -> int:
    """The value as an integer, or NONE if it is not one, is negative or is too large."""
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return NONE
    return number if 0 <= number < 2**62 else NONE


class _Types(dict[tuple[Any, ...], int]):
    """Maps an event's fields, as written, to the index of its type."""

    def __init__(self, roles: Mapping[str, int]) -> None:
        self.types: list[EventType] = []
        self.roles = bytearray()
        self._role_of_phase = roles
        self._tracks: dict[tuple[Id, Id], Track] = {}

    def __missing__(self, key: tuple[Any, ...]) -> int:
        phase, category, name, pid, tid, attributes = key
        phase = _OLD_PHASES.get(phase, _text(phase))
        track = self._tracks.setdefault((pid, tid), Track(_text(pid), _text(tid)))
        shown = _text(name) or (UNNAMED if phase == COMPLETE else "")
        self.types.append(EventType(phase, _text(category), shown, track, attributes))
        is_blank = not phase and name is None
        self.roles.append(_SKIPPED if is_blank else self._role_of_phase.get(phase, _SKIPPED))
        self[key] = index = len(self)
        return index


class _Builder:
    def __init__(self, layout: Layout[Any]) -> None:
        self.untimed = 0
        self._layout = layout
        self._types = _Types(_ROLES | dict.fromkeys(layout.points, _POINT))
        self._async_ids: Interner[str] = Interner()
        self._type_index, self._start, self._duration = array("i"), array("q"), array("q")
        self._numbers: dict[str, array[int]] = {}
        self._names: dict[str, dict[Any, str]] = {
            kind: {} for kind in ("process_name", "process_labels", "thread_name")
        }

    def add(self, events: list[Any]) -> None:
        args, types = [event.args for event in events], self._types
        type_index = np.array(
            [
                types[event.ph, event.cat, event.name, event.pid, event.tid, attributes]
                for event, attributes in zip(events, self._layout.attributes(args), strict=True)
            ],
            np.int32,
        )
        role = np.frombuffer(types.roles, np.uint8)[type_index]
        for row in np.flatnonzero(role == _METADATA).tolist():
            self._note_name(types.types[type_index[row]], args[row])
        start, has_start = timestamps([event.ts for event in events])
        duration, has_duration = nanoseconds(np.array([event.dur for event in events]))
        kept = (role >= _POINT) & has_start & (has_duration | (role != _COMPLETE))
        self.untimed += int((role >= _NO_PHASE).sum() - kept.sum())

        numbers = {name: take(args) for name, take in self._layout.numbers.items()}
        if (role == _ASYNC).any():
            numbers[ASYNC_ID] = [
                self._async_ids[_text(event.id)] if is_async else NONE
                for event, is_async in zip(events, (role == _ASYNC).tolist(), strict=True)
            ]
        for name, values in numbers.items():
            if values.count(NONE) < len(values):
                self._padded(name).frombytes(_as_int64(values)[kept].tobytes())
        self._type_index.frombytes(type_index[kept].tobytes())
        self._start.frombytes(start[kept].tobytes())
        self._duration.frombytes(duration[kept].tobytes())

    def finish(self) -> EventTable:
        return EventTable(
            self._types.types,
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

    def _note_name(self, event_type: EventType, args: Args | dict[str, Any]) -> None:
        name = args.name or args.labels if isinstance(args, Args) else args.get("name")
        if name is not None and event_type.name in self._names:
            key = event_type.track if event_type.name == "thread_name" else event_type.track.pid
            self._names[event_type.name].setdefault(key, " ".join(str(name).split()))


def _text(value: Id) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _as_int64(values: list[int]) -> Ints:
    try:
        return np.array(values, np.int64)
    except OverflowError:
        # Unsigned 64-bit ids stay distinct when they wrap.
        return np.array([value % 2**64 for value in values], np.uint64).view(np.int64)
