"""Opens the captures that opclock's writer stores: a manifest, and the files that it lists."""

import hashlib
import os
from typing import Any

import numpy as np
from google.protobuf import json_format

from opclock.io import storage
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.events import Kind
from opclock.model.graph import Graph
from opclock.model.recording import Recording
from opclock.readers.registry import read_source
from opclock.readers.tensorflow.graph_def import parse_input
from opclock.schemas import CAPTURE_MAGIC, CAPTURE_VERSION, message_class

FORMAT = "opclock-capture"


def is_manifest(source: Source) -> bool:
    return f'"{CAPTURE_MAGIC}"' in source.head_text[:1024]


def read_capture(source: Source, options: ReadOptions, graphs_seen: set[bytes]) -> list[Recording]:
    """Read the files that a capture's manifest lists, skipping graphs that were already read.

    ``graphs_seen`` is shared by a run's captures, which each repeat the same graphs.
    """
    manifest = parse_manifest(source)
    notes = Recording(source.path, FORMAT)
    for note in manifest.notes:
        notes.diagnostics.add(note.code, note.message)
    recordings = [notes]
    for file in manifest.files:
        if file.name != os.path.basename(file.name):
            raise source.error(f"it lists {file.name!r}, which is not in the capture's folder")
        listed = Source(storage.join(os.path.dirname(source.path), file.name))
        digest = hashlib.sha256(listed.read_bytes() + file.call.encode()).digest()
        if digest in graphs_seen:
            continue
        try:
            found = read_source(listed, options)
        except InputError as error:
            notes.diagnostics.add("unreadable_file", f"{error}. The rest of its capture is shown.")
            continue
        if not any(len(recording.events) or recording.reported for recording in found):
            graphs_seen.add(digest)
        for recording in found:
            recording.capture = source.path
            recording.rank = manifest.rank or recording.rank
            if manifest.world_size > 1:
                recording.rank, recording.world_size = manifest.rank, manifest.world_size
            _correct_last_step(recording, manifest.last_step_correction_ns)
            recording.step = file.step if file.HasField("step") else recording.step
            if file.call:
                recording.graphs = [_as_inner(graph, file) for graph in recording.graphs[:1]]
        recordings += found
    return recordings


def _correct_last_step(recording: Recording, correction_ns: int) -> None:
    events = recording.events
    if correction_ns and len(marks := np.flatnonzero(events.kind == Kind.STEP)):
        last = marks[events.start[marks].argmax()]
        events.duration = np.array(events.duration)
        events.duration[last] = max(int(events.duration[last]) + correction_ns, 0)


def parse_manifest(source: Source) -> Any:
    manifest = message_class("Manifest")()
    try:
        json_format.Parse(source.read_text(), manifest, ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise source.error(f"the capture's manifest is damaged ({error})") from error
    if manifest.format_version > CAPTURE_VERSION:
        raise source.error(
            f"the capture has format version {manifest.format_version}, from "
            f"{manifest.writer or 'a later release'}. Upgrade opclock to read it."
        )
    return manifest


def _as_inner(graph: Graph, file: Any) -> Graph:
    graph.call = file.call
    graph.inputs = [parse_input(name) for name in file.inputs]
    graph.outputs = [parse_input(name) for name in file.outputs]
    return graph
