"""RunMetadata and bare StepStats, binary, text or JSON."""

import re
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from opclock.columns.arrays import NONE, places_of
from opclock.decode import wire
from opclock.decode.json_document import json_head, load_json
from opclock.io.source import ReadOptions, Source
from opclock.model.diagnostics import Diagnostics
from opclock.model.graph import Tensor
from opclock.model.recording import Recording
from opclock.readers.reader import Reader, Role
from opclock.readers.tensorflow import printed_steps
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.tensorflow.graph_def import graphs_of_run_metadata, tensor_of
from opclock.readers.tensorflow.step_lanes import LaneStats, add_step
from opclock.readers.tensorflow.step_memory import AllocatorUse, add_step_memory
from opclock.schemas import message_class

RUN_METADATA, STEP_STATS = "tf-run-metadata", "tf-step-stats"

_DEVICE = re.compile(rb"/[ -~]*[:/][ -~]*")
_JSON_FIELD = re.compile(r'"(step|dev)_?[sS]tats"\s*:\s*(?:\{\s*"dev_?[sS]tats"|\[\s*\{)')
_FAULT = re.compile(r"(?:(\d+):\d+ : )?(.*)", re.DOTALL)
_MOST_PORTS = 1 << 16


def read_run_metadata(data: wire.Buffer, path: str, format_name: str = RUN_METADATA) -> Recording:
    """Read a binary ``RunMetadata``, which is one step.

    It may also hold graphs, or nothing but graphs.
    """
    recording = Recording(path, format_name, fidelity=2)
    _read_lanes(recording, list(wire.nested(memoryview(data), 1, 1)))
    try:
        recording.graphs += graphs_of_run_metadata(data)
    except DecodeError:
        recording.diagnostics.add(
            "graph_unreadable", f"{path}: its graphs are damaged and were left out. Record again."
        )
    return recording


def has_step_stats(run_metadata: wire.Buffer) -> bool:
    return _is_step_stats(next(wire.nested(run_metadata, 1), b""))


def _is_step_stats(data: wire.Buffer) -> bool:
    device = next(wire.nested(data, 1), b"")
    return data[:1] == b"\n" and bool(_DEVICE.fullmatch(wire.first(device, 1)))


def _read_lanes(recording: Recording, devices: list[wire.Buffer]) -> None:
    decoded = [_decode_lane(recording, data) for data in devices]
    lanes = [lane for lane, _ in decoded]
    starts = [lane.start[lane.start > 0] for lane in lanes]
    origin = min((int(start.min()) for start in starts if len(start)), default=0)
    recording.origin_ns = origin
    kept_rows = []
    for lane in lanes:
        unstamped = (lane.start == 0) & (origin > 10**15)
        kept_rows.append(np.where(unstamped, NONE, places_of(~unstamped)))
        recording.diagnostics.add(
            "zero_timestamp",
            f"{recording.path}: events with no start time were left out. Record again if they "
            "matter.",
            int(unstamped.sum()),
        )
        for column in ("entry", "start", "duration", "thread", "memory") if unstamped.any() else ():
            setattr(lane, column, getattr(lane, column)[~unstamped])
        lane.start -= origin
    add_step(recording, lanes)
    uses = [
        (device_name(lane.device), use, np.where(rows == NONE, NONE, rows + lane.first_event))
        for (lane, use), rows in zip(decoded, kept_rows, strict=True)
        if lane.first_event != NONE
    ]
    add_step_memory(recording, uses)


def _decode_lane(recording: Recording, data: wire.Buffer) -> tuple[LaneStats, AllocatorUse]:
    try:
        message = message_class("DeviceStats").FromString(bytes(data))
    except DecodeError:
        message = _salvage(recording, data)
    entries: dict[tuple[bytes, bytes], int] = {}
    outputs: dict[bytes, list[Tensor]] = {}
    values: list[int] = []
    use = AllocatorUse()
    for node in message.node_stats:
        name, label, memory = node.node_name, node.timeline_label, node.memory
        if name not in outputs:
            outputs[name] = _outputs(node) if node.output else []
        # The bracket holds this call's memory, and would make every call a new entry.
        label = label.rpartition(b"] ")[2] if label[:1] == b"[" else label
        values += (
            entries.setdefault((name, label), len(entries)),
            node.all_start_nanos or node.all_start_micros * 1000,
            node.all_end_rel_nanos or (node.all_end_rel_micros or node.op_end_rel_micros) * 1000,
            node.thread_id,
            sum([allocator.total_bytes for allocator in memory]) if memory else NONE,
        )
        if memory:
            use.add(len(values) // 5 - 1, values[-4] + values[-3], memory)
    entry, start, duration, thread, allocated = np.array(values, np.int64).reshape(-1, 5).T.copy()
    lane = LaneStats(
        device=_text(message.device),
        entries=[(_text(name), _text(label)) for name, label in entries],
        entry=entry,
        start=start,
        duration=duration,
        thread=thread,
        memory=allocated,
        thread_names={thread: _text(name) for thread, name in message.thread_names.items()},
        outputs={_text(name): tensors for name, tensors in outputs.items() if tensors},
    )
    return lane, use


def _salvage(recording: Recording, data: wire.Buffer) -> Any:
    """Keep the whole entries of a lane that does not parse as one message."""
    message = message_class("DeviceStats")(device=wire.first(data, 1))
    lost = 0
    for entry in wire.nested(data, 2, whole=True):
        try:
            message.node_stats.append(message_class("NodeStats").FromString(bytes(entry)))
        except DecodeError:
            lost += 1
    recording.diagnostics.add(
        "damaged_events",
        f"{recording.path}: damaged entries were left out, so the totals are too low. "
        "Copy or record the file again.",
        max(lost, 1),
    )
    return message


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def _outputs(node: Any) -> list[Tensor]:
    tensors: dict[int, Tensor] = {}
    for data in node.output:
        try:
            output = message_class("NodeOutput").FromString(data)
        except DecodeError:
            continue
        described = output.tensor_description
        tensor = tensor_of(described.dtype, described.shape)
        size = described.allocation_description.requested_bytes
        if 0 <= output.slot < _MOST_PORTS:
            tensors[output.slot] = replace(tensor, bytes=tensor.bytes or size or None)
    return [tensors.get(slot, Tensor()) for slot in range(max(tensors, default=-1) + 1)]


def _read_binary(source: Source, options: ReadOptions) -> list[Recording]:
    data = memoryview(source.read_bytes())
    recording = _read_message(source, data, is_bare=_is_step_stats(data))
    if not wire.is_whole(data):
        source.cut_short = True
    return [recording]


def _read_message(source: Source, data: wire.Buffer, *, is_bare: bool) -> Recording:
    if not is_bare:
        return read_run_metadata(data, source.path)
    recording = Recording(source.path, STEP_STATS, fidelity=1)
    _read_lanes(recording, list(wire.nested(memoryview(data), 1)))
    return recording


def _read_text(source: Source, options: ReadOptions) -> list[Recording]:
    text = source.read_text()
    messages = printed_steps.find_messages(text)
    if not messages:
        raise source.error("it holds no step stats")
    recordings, fault = [], None
    for printed in messages:
        data, fault = _parse(text, printed)
        recordings.append(_read_message(source, data, is_bare=printed.is_bare))
        if fault:
            break
    if fault and not any(len(recording.events) for recording in recordings):
        raise source.error(f"it is not valid protobuf text: {fault}")
    if not fault and (stray := printed_steps.stray_entry(text, messages)) is not None:
        fault = f"line {_line_at(text, stray)}, whose entry is outside any device's braces"
    recordings = [
        recording for recording in recordings if len(recording.events) or recording.graphs
    ] or recordings
    if fault:
        recordings[0].diagnostics.add(
            "cut_short",
            f"{source.path}: reading stopped at {fault}. What follows is missing from the totals. "
            "Copy or record the file again.",
        )
    return recordings


def _parse(text: str, printed: printed_steps.Printed) -> tuple[bytes, str | None]:
    """The message in binary, up to its first fault if it has one, and that fault."""
    message = _empty_message(is_bare=printed.is_bare)
    for field in printed.fields:
        try:
            text_format.Merge(text[field], message, allow_unknown_field=True)
        except (text_format.ParseError, RecursionError) as error:
            stats = message if printed.is_bare else message.step_stats
            if text.startswith(("step_stats", "dev_stats"), field.start) and stats.dev_stats:
                # The entry being read when parsing stopped may lack digits or fields.
                del stats.dev_stats[-1].node_stats[-1:]
            lines, cause = _FAULT.findall(str(error)[:200])[0]
            line = _line_at(text, field.start) + int(lines or 1) - 1
            return message.SerializeToString(), f"line {line}: {cause}"
    return message.SerializeToString(), None


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _empty_message(*, is_bare: bool) -> Any:
    from tensorboard.compat.proto import config_pb2, step_stats_pb2

    return step_stats_pb2.StepStats() if is_bare else config_pb2.RunMetadata()


def _read_json(source: Source, options: ReadOptions) -> list[Recording]:
    from google.protobuf import json_format

    diagnostics, is_bare = Diagnostics(), _json_field(source) == "dev"
    fields, message = load_json(source, diagnostics, dict), _empty_message(is_bare=is_bare)
    try:
        json_format.ParseDict(fields, message, ignore_unknown_fields=True)
    except (json_format.ParseError, TypeError) as error:
        raise source.error(f"its JSON is not valid step stats: {str(error)[:200]}") from error
    recording = _read_message(source, message.SerializeToString(), is_bare=is_bare)
    recording.diagnostics.extend(diagnostics)
    return [recording]


def _json_field(source: Source) -> str:
    found = _JSON_FIELD.search(json_head(source))
    return found[1] if found else ""


def _text_field(source: Source) -> str:
    text = source.head_text
    is_text = b"\x12" not in source.head[:4096] and ("_stats" in text or "_graphs" in text)
    start = printed_steps.FIELD.search(text) if is_text else None
    return start[1] if start else ""


def _is_graphs_only(source: Source) -> bool:
    found = [(number, wire_type) for number, wire_type, _ in wire.fields(source.head)]
    if not found or any(tag not in ((1, 2), (2, 2), (3, 2), (4, 2), (5, 2)) for tag in found):
        return False
    nodes = (wire.first(source.head, *path, 1) for path in ((3,), (4, 1), (4, 2), (4, 3)))
    named = any(wire.first(node, 1) and wire.first(node, 2).isascii() for node in nodes)
    return named and not wire.first(source.head, 1)


READERS = (
    Reader(
        RUN_METADATA,
        lambda source: has_step_stats(source.head),
        _read_binary,
        names=("*run_meta*",),
    ),
    Reader(
        STEP_STATS,
        lambda source: _is_step_stats(source.head),
        _read_binary,
        names=("*step_stats*",),
    ),
    Reader(RUN_METADATA, lambda source: _text_field(source) == "step_stats", _read_text),
    Reader(STEP_STATS, lambda source: _text_field(source) == "dev_stats", _read_text),
    Reader(RUN_METADATA, lambda source: _json_field(source) == "step", _read_json),
    Reader(STEP_STATS, lambda source: _json_field(source) == "dev", _read_json),
    Reader(RUN_METADATA, _is_graphs_only, _read_binary, Role.GRAPH),
    Reader(
        RUN_METADATA, lambda source: _text_field(source).endswith("graphs"), _read_text, Role.GRAPH
    ),
)
