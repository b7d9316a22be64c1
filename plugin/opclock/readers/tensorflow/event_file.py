"""TensorBoard's event files: the graphs and step stats among their summaries."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from google.protobuf.message import DecodeError

from opclock.decode import wire
from opclock.io import storage
from opclock.io.source import ReadOptions, Source
from opclock.model.graph import Stage
from opclock.model.recording import Recording
from opclock.readers.reader import Reader, Role
from opclock.readers.tensorflow.graph_def import graphs_of
from opclock.readers.tensorflow.step_stats import has_step_stats, read_run_metadata

FORMAT = "tf-events"

_HEADER, _CHECKSUM = struct.Struct("<QI"), 4
_SMALLEST_OF_INTEREST = 96
"""A scalar's record is shorter than this, and no graph or step is."""
_HOLDS_SUMMARY = re.compile(rb"\x09.{8}(?:\x10[\x80-\xff]*[\0-\x7f])?\x2a", re.DOTALL)
"""An event's time and step, then a summary. Nearly all are charts, and are not looked into."""
_LARGEST_RECORD = 1 << 31
_STEP, _GRAPH_DEF, _SUMMARY, _TAGGED_RUN_METADATA, _META_GRAPH_DEF = 2, 4, 5, 8, 9
_RUN_METADATA_PLUGINS = (
    b"graph_run_metadata",
    b"graph_run_metadata_graph",
    b"graph_tagged_run_metadata",
)


class _Content(Enum):
    GRAPH = auto()
    RUN_METADATA = auto()


class _Item(NamedTuple):
    content: _Content
    data: wire.Buffer
    step: int | None = None


@dataclass
class _Scan:
    """How far a file has been read, and what was found. Event files only grow."""

    offset: int = 0
    role: Role | None = None
    tags: set[bytes] = field(default_factory=set)
    """Of run metadata. A writer names the plugin only with a tag's first value."""


def _items(source: Source, scan: _Scan) -> Iterator[_Item]:
    with source.open() as file:
        if file.seekable():
            file.seek(scan.offset)
        else:
            scan.offset = 0
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            size = _HEADER.unpack(header)[0]
            record = file.read(size + _CHECKSUM) if size < _LARGEST_RECORD else b""
            if len(record) < size + _CHECKSUM:
                source.cut_short = True
                return
            scan.offset += _HEADER.size + len(record)
            if size >= _SMALLEST_OF_INTEREST and (
                scan.tags or b"graph_" in record or not _HOLDS_SUMMARY.match(record)
            ):
                yield from _items_of_event(memoryview(record)[:size], scan.tags)


def _items_of_event(event: memoryview, tags: set[bytes]) -> Iterator[_Item]:
    step = None
    for number, wire_type, value in wire.fields(event):
        if wire_type != wire.BYTES:
            step = wire.signed(value) if number == _STEP else step
        elif number == _GRAPH_DEF:
            yield _Item(_Content.GRAPH, value)
        elif number == _META_GRAPH_DEF:
            yield _Item(_Content.GRAPH, wire.first(value, 2))
        elif number == _TAGGED_RUN_METADATA:
            yield _Item(_Content.RUN_METADATA, wire.first(value, 2), step)
        elif number == _SUMMARY:
            for summary in wire.nested(value, 1):
                tag = wire.first(summary, 1)
                if wire.first(summary, 9, 1, 1) in _RUN_METADATA_PLUGINS:
                    tags.add(tag)
                if tag in tags:
                    yield _Item(_Content.RUN_METADATA, wire.first(summary, 8, 8), step)


@lru_cache(maxsize=1 << 14)
def _scan_of(path: str, head: bytes) -> _Scan:
    """The head holds the time of creation, so a file written anew is scanned anew."""
    return _Scan()


def is_event_file(source: Source) -> bool:
    return b"brain.Event" in source.head[_HEADER.size : 48]


def _role(source: Source) -> Role | None:
    if not is_event_file(source):
        return None
    scan = _scan_of(storage.absolute(source.path), source.head[:24])
    if scan.role != Role.PROFILE:
        for item in _items(Source(source.path), scan):
            scan.role = Role.GRAPH
            if item.content == _Content.RUN_METADATA and has_step_stats(item.data):
                scan.role = Role.PROFILE
                break
    return scan.role


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    graphs = Recording(source.path, FORMAT)
    recordings = [graphs]
    seen: set[bytes] = set()
    for content, data, step in _items(source, _Scan()):
        if content == _Content.RUN_METADATA:
            recordings.append(read_run_metadata(data, source.path, FORMAT))
            recordings[-1].step = step
        elif bytes(data) not in seen:
            seen.add(bytes(data))
            with suppress(DecodeError):
                graphs.graphs += graphs_of(bytes(data), Stage.DEFINED)
                continue
            graphs.diagnostics.add(
                "graph_unreadable", f"{source.path}: a damaged graph was left out. Write it again."
            )
    return recordings


READERS = (
    Reader(FORMAT, lambda source: _role(source) == Role.PROFILE, _read),
    Reader(FORMAT, lambda source: _role(source) == Role.GRAPH, _read, Role.GRAPH),
)
