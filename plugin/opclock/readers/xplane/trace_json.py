"""The ``trace.json.gz`` that TensorFlow 2 and JAX derive from an XSpace.

Its processes are read as planes, so that both renderings are understood by the same code.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.decode.wire import signed
from opclock.io.source import ReadOptions, Source
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.decoding import read_table
from opclock.readers.chrome.layout import Layout
from opclock.readers.chrome.table import EventTable, Track
from opclock.readers.xplane.plane import EventType, Plane, Stat, Value
from opclock.readers.xplane.space import add_planes

FORMAT = "tf-trace-json"

_PLANE = re.compile(r"/(?:host|device):[^(]*[^(\s]")
_INTEGER = re.compile(r"-?\d{1,20}")
_DECIMAL = re.compile(r"-?\d{1,18}\.\d+(e[+-]?\d{1,2})?")
_FULL_NAME = "long_name"
_EVENT_LIMITS = (1_000_000, 5_000_000)


def _attributes(batch: list[dict[str, Any]]) -> list[tuple[tuple[str, str], ...]]:
    return [tuple((key, str(value)) for key, value in args.items()) for args in batch]


_LAYOUT: Layout[dict[str, Any]] = Layout(dict, _attributes)


def read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, host=source.name.partition(".")[0])
    table, _ = read_table(source, recording.diagnostics, _LAYOUT)
    tracks: Interner[Track] = Interner()
    of_event = table.column(lambda event_type: tracks[event_type.track])
    processes: dict[str, dict[Track, Ints]] = defaultdict(dict)
    for track, index in tracks.items():
        processes[track.pid][track] = np.flatnonzero(of_event == index)
    planes = [_Process(table, pid, threads, recording) for pid, threads in processes.items()]
    add_planes(recording, planes)
    recording.diagnostics.add(
        "event_limit",
        f"{source.path} has reached the most events that its writer keeps, so later ones are "
        "probably missing. Open the .xplane.pb that was written with it.",
        len(table) in _EVENT_LIMITS,
    )
    return [recording]


class _Process(Plane):
    """One process of the trace. Its threads are the lines, and its events' args the stats."""

    def __init__(
        self, table: EventTable, pid: str, threads: dict[Track, Ints], recording: Recording
    ) -> None:
        found = _PLANE.search(table.processes.get(pid, ""))
        super().__init__(found[0] if found else "/host:CPU", recording)
        self._table, self._threads = table, threads
        self._own_type = np.full(len(table.types), NONE, np.int32)
        numbers: Interner[str] = Interner()
        for index in np.unique(table.type_index[np.concatenate(list(threads.values()))]).tolist():
            event_type = table.types[index]
            args = dict(event_type.attributes)
            name = args.pop(_FULL_NAME, event_type.name)
            if name not in numbers:
                # On a TPU, what describes an instruction belongs to its type.
                shared = args if "TPU" in self.name else {}
                stats: dict[str, Value] = {key: _value(text) for key, text in shared.items()}
                self.types.append(
                    EventType(name, event_type.name if event_type.name != name else "", stats)
                )
            self._own_type[index] = numbers[name]

    def decode_events(
        self,
        stats: Collection[str],
        wanted_line: Callable[[int, str], bool] = lambda line_id, name: True,
        needs_stats: Callable[[str], bool] = lambda name: True,
    ) -> None:
        table, lines = self._table, []
        for number, (track, rows) in enumerate(self._threads.items()):
            if wanted_line(number, name := table.threads.get(track, track.tid)):
                self.lines.append(name)
                lines.append(rows)
        if not lines:
            return
        rows = np.concatenate(lines)
        self.line = np.repeat(np.arange(len(lines), dtype=np.int32), list(map(len, lines)))
        self.type = self._own_type[table.type_index[rows]]
        self.start, self.duration = table.start[rows], table.duration[rows]
        self._decode_stats(table.type_index[rows], frozenset(stats))

    def _decode_stats(self, type_index: Ints, wanted: frozenset[str]) -> None:
        types, of_event = np.unique(type_index, return_inverse=True)
        found: dict[str, list[tuple[int, int, bool]]] = defaultdict(list)
        for number, index in enumerate(types.tolist()):
            for key, text in self._table.types[index].attributes:
                if key in wanted:
                    value = _value(text)
                    stored = self._recording.strings[value] if isinstance(value, str) else value
                    found[key].append((number, stored, isinstance(value, str)))
        for key, entries in found.items():
            numbers, values, is_text = np.array(entries, np.int64).T
            entry = np.full(len(types), NONE)
            entry[numbers] = np.arange(len(numbers))
            rows = np.flatnonzero((entry := entry[of_event]) != NONE)
            self._stats[key] = Stat(rows, values[entry[rows]], is_text[entry[rows]] == 1)


def _value(text: str) -> int | str:
    """Numbers are written as text, and ids may be unsigned."""
    if _INTEGER.fullmatch(text):
        return signed(int(text) % 2**64)
    return int(max(min(float(text), 2**62), -(2**62))) if _DECIMAL.fullmatch(text) else text
