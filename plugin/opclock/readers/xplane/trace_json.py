"""The ``trace.json.gz`` that TensorFlow 2 and JAX derive from an XSpace.

It is turned back into one, so that both renderings are understood by the same code.
"""

import io
import re
from typing import IO, Any

import numpy as np

from opclock.columns.arrays import Ints
from opclock.decode.wire import encode_field
from opclock.io.source import ReadOptions, Source
from opclock.model.diagnostics import Diagnostics
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.decoding import Layout, read_table
from opclock.readers.chrome.table import Sort, Table, Track
from opclock.readers.xplane.space import READER

FORMAT = "tf-trace-json"

_PLANE = re.compile(r"/(?:host|device):[^(]*[^(\s]")
_INTEGER = re.compile(r"-?\d{1,20}")
_DECIMAL = re.compile(r"-?\d+\.\d+(e[+-]?\d+)?")
_FULL_NAME = "long_name"
_EVENT_LIMITS = (1_000_000, 5_000_000)


def _traits(batch: list[dict[str, Any]]) -> list[tuple[tuple[str, str], ...]]:
    return [tuple((key, str(value)) for key, value in it.items()) for it in batch]


_LAYOUT: Layout[dict[str, Any]] = Layout(dict, _traits)


class _Converted(Source):
    def __init__(self, path: str, content: bytes) -> None:
        super().__init__(path)
        self._content = content

    def open(self) -> IO[bytes]:
        return io.BytesIO(self._content)


def read(source: Source, options: ReadOptions) -> list[Recording]:
    diagnostics = Diagnostics()
    table, _ = read_table(source, diagnostics, _LAYOUT)
    tracks: Interner[Track] = Interner()
    track = table.column(lambda it: tracks[it.track])
    planes: dict[str, dict[Track, Ints]] = {}
    for it, index in tracks.items():
        planes.setdefault(it.pid, {})[it] = np.flatnonzero(track == index)
    space = b"".join(encode_field(1, _plane(table, pid, lines)) for pid, lines in planes.items())
    recordings = READER.read(_Converted(source.path, space), options)
    diagnostics.add(
        "event_limit",
        f"{source.path} has reached the most events that its writer keeps, so later ones are "
        "probably missing. Open the .xplane.pb that was written with it.",
        len(table) in _EVENT_LIMITS,
    )
    for recording in recordings:
        recording.format, recording.fidelity = FORMAT, 0
    recordings[0].diagnostics.extend(diagnostics)
    return recordings


def _plane(table: Table, pid: str, lines: dict[Track, Ints]) -> bytes:
    """An XPlane message. The field numbers are those of ``protos/xplane.proto``."""
    found = _PLANE.search(table.processes.get(pid, ""))
    name = found[0] if found else "/host:CPU"
    stat_ids: Interner[str] = Interner({"": 0})
    type_ids: Interner[str] = Interner({"\0": 0})
    parts, described = [encode_field(2, name)], {}

    def describe(sort: Sort) -> bytes:
        args = dict(sort.traits)
        full_name = args.pop(_FULL_NAME, sort.name)
        stats = [encode_field(1, stat_ids[key]) + _stat_value(value) for key, value in args.items()]
        if full_name not in type_ids:
            # On a TPU, what describes an instruction belongs to its type.
            shared = b"".join(encode_field(5, it) for it in stats) if "TPU" in name else b""
            shown = encode_field(4, sort.name) if sort.name != full_name else b""
            parts.append(
                _entry(4, type_ids[full_name], encode_field(2, full_name) + shown + shared)
            )
        return encode_field(1, type_ids[full_name]) + b"".join(encode_field(4, it) for it in stats)

    for number, (track, rows) in enumerate(lines.items()):
        # Picoseconds from 1970 would overflow, so they count from the line's own origin.
        origin = int(np.sort(table.start[rows])[len(rows) // 2]) // 10**15 * 10**15
        line = [
            encode_field(1, number),
            encode_field(2, table.threads.get(track, track.tid)),
            encode_field(3, origin),
        ]
        columns = (table.sort[rows], table.start[rows] - origin, table.duration[rows])
        for sort, start, duration in zip(*(it.tolist() for it in columns), strict=True):
            if sort not in described:
                described[sort] = describe(table.sorts[sort])
            times = encode_field(2, start * 1000) + encode_field(3, duration * 1000)
            line.append(encode_field(4, described[sort] + times))
        parts.append(encode_field(3, b"".join(line)))
    parts += (_entry(5, index, encode_field(2, key)) for key, index in stat_ids.items() if index)
    return b"".join(parts)


def _stat_value(text: str) -> bytes:
    if _INTEGER.fullmatch(text):
        return encode_field(4, int(text))
    if _DECIMAL.fullmatch(text):
        return encode_field(2, float(text))
    return encode_field(5, text)


def _entry(number: int, key: int, value: bytes) -> bytes:
    """One entry of a map, whose value repeats its key as its id."""
    return encode_field(
        number, encode_field(1, key) + encode_field(2, encode_field(1, key) + value)
    )
