"""The JSON of TensorFlow's ``timeline.Timeline``: step stats, with less detail."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import text_format

from opclock.columns.arrays import Ints, number_groups
from opclock.io.source import ReadOptions, Source
from opclock.model.diagnostics import Diagnostics
from opclock.model.graph import Tensor
from opclock.model.recording import Recording
from opclock.readers.chrome.decoding import read_table
from opclock.readers.chrome.layout import Layout
from opclock.readers.chrome.table import COMPLETE, EventTable
from opclock.readers.common import gpu_work
from opclock.readers.tensorflow.graph_def import parse_input
from opclock.readers.tensorflow.merged_timeline import Entry, lanes_of_steps, split_steps
from opclock.readers.tensorflow.step_lanes import LaneStats, add_step
from opclock.readers.tensorflow.tensors import tensor_of
from opclock.readers.tfprof.timeline import is_roll_up, report_roll_up

FORMAT = "tf-timeline"

_DEVICE = re.compile(r"(?:Op \w+ threads: )?(.*?)(?: Compute)?")
_MOST_PORTS = 1 << 10


class _Snapshot(NamedTuple):
    description: str


def _attributes(batch: list[dict[str, Any]]) -> list[Entry | _Snapshot]:
    return list(map(_attributes_of, batch))


def _attributes_of(args: dict[str, Any]) -> Entry | _Snapshot:
    if isinstance(snapshot := args.get("snapshot"), dict):
        # What follows the shape differs from one allocation to the next.
        return _Snapshot(str(snapshot.get("tensor_description")).partition("allocat")[0])
    inputs: list[str] = []
    while (source := args.get(f"input{len(inputs)}")) is not None:
        inputs.append(str(source))
    return Entry(str(args.get("name", "")), str(args.get("op", "")), ", ".join(inputs))


_LAYOUT: Layout[dict[str, Any]] = Layout(dict, _attributes, points="O")


def read(source: Source, options: ReadOptions) -> list[Recording]:
    diagnostics = Diagnostics()
    table, _ = read_table(source, diagnostics, _LAYOUT)
    outputs = _outputs(table)
    table.keep(
        table.where(
            lambda event_type: (
                event_type.phase == COMPLETE and isinstance(event_type.attributes, Entry)
            )
        )
    )
    if is_roll_up(table):
        return [report_roll_up(table, Recording(source.path, FORMAT, diagnostics=diagnostics))]
    names = {pid: _DEVICE.sub(r"\1", name, count=1) for pid, name in table.processes.items()}
    recordings = []
    for lanes in lanes_of_steps(table, split_steps(table, names), names, source.path, diagnostics):
        recording = Recording(source.path, FORMAT, origin_ns=0)
        stats = [_lane_stats(table, device, rows, outputs) for device, rows in lanes]
        for lane in stats:
            _mark_copies(lane, stats)
        add_step(recording, stats)
        recordings.append(recording)
    for recording in recordings[:1]:
        recording.diagnostics.extend(diagnostics)
    return recordings


def _lane_stats(
    table: EventTable, device: str, rows: Ints, outputs: dict[str, list[Tensor]]
) -> LaneStats:
    """Spell each event's name and label as the step stats did."""
    entry, first = number_groups(table.type_index[rows])
    lane = LaneStats(device, [], entry, table.start[rows], table.duration[rows], outputs=outputs)
    for index in table.type_index[rows[first]].tolist():
        event_type = table.types[index]
        node, op_type, inputs = event_type.attributes
        node, op_type = node or event_type.name, op_type or event_type.name
        # tfprof writes the node's name in place of its type.
        if op_type == "unknown" or (op_type == node and "/" in node):
            lane.entries.append((node, ""))
        elif lane.stream:
            lane.entries.append((f"{node}:{op_type}", ""))
        else:
            lane.entries.append((node, f"{node} = {op_type}({inputs})"))
    return lane


def _mark_copies(lane: LaneStats, lanes: list[LaneStats]) -> None:
    """Mark the events on a numbered stream that are copies.

    A copy made inside an operator looks like its kernel. Only the memcpy lane reveals it.
    """
    if not lane.stream[-1:].isdigit():
        return
    memcpy = lane.device.replace(lane.stream, "memcpy")
    copies = Counter(event for other in lanes if other.device == memcpy for event in _events(other))
    lane.entry = np.array(lane.entry)
    for row, event in enumerate(_events(lane) if copies else ()):
        name = event[0]
        if copies[event] and not gpu_work.is_copy(name.rpartition(":")[2]):
            copies[event] -= 1
            lane.entry[row] = len(lane.entries)
            lane.entries.append((name, "MEMCPY"))


def _events(lane: LaneStats) -> list[tuple[str, int, int]]:
    names = [lane.entries[entry][0] for entry in lane.entry.tolist()]
    return list(zip(names, lane.start.tolist(), lane.duration.tolist(), strict=True))


def _outputs(table: EventTable) -> dict[str, list[Tensor]]:
    """The tensors that ``show_memory=True`` describes, by node."""
    outputs: dict[str, list[Tensor]] = {}
    for event_type in table.types:
        source = parse_input(event_type.name)
        if isinstance(event_type.attributes, _Snapshot) and 0 <= source.port < _MOST_PORTS:
            tensors = outputs.setdefault(source.node, [])
            tensors += [Tensor()] * (source.port + 1 - len(tensors))
            tensors[source.port] = _tensor(event_type.attributes.description)
    return outputs


def _tensor(description: str) -> Tensor:
    from tensorboard.compat.proto.tensor_description_pb2 import TensorDescription

    try:
        described = text_format.Parse(description, TensorDescription())
    except text_format.ParseError:
        return Tensor()
    return tensor_of(described.dtype, described.shape)
