"""TVM's profiling ``Report``, as its ``table()``, ``csv()`` or ``json()``."""

import re

from msgspec import Struct

from opclock.decode.json_document import JsonDocument, json_head
from opclock.decode.printed import Layout, has_table, last_report, note_missing_rows
from opclock.decode.printed_numbers import NS_PER, Numbers, whole
from opclock.io.source import ReadOptions, Source
from opclock.model.operators import HOST, Operator, ReportedTime
from opclock.model.recording import Recording
from opclock.readers.reader import Reader

FORMAT = "tvm-report"
_TIME, _SHAPES = "Duration (us)", "Argument Shapes"
_LAYOUT = Layout(
    required=("Name", _TIME, "Percent"),
    optional=("Device", "Count", _SHAPES),
    numbers=(_TIME, "Percent"),
    total="sum",
)
_ROUNDING_NS = 10
_DEVICE = re.compile(r"([a-z_]+)(\d+)", re.IGNORECASE)
_GPUS = ("cuda", "gpu", "rocm")


class _Metric(Struct):
    string: str = ""
    count: int = 1
    microseconds: float | None = None


class _Call(Struct, rename={"name": "Name", "time": _TIME, "count": "Count", "device": "Device",
                            "shapes": _SHAPES}):  # fmt: skip
    name: _Metric | None = None
    time: _Metric | None = None
    count: _Metric | None = None
    device: _Metric | None = None
    shapes: _Metric | None = None


def _read_table(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, is_one_step=True)
    table = last_report(source, _LAYOUT, recording.diagnostics)
    numbers = Numbers(source, table.rows, _LAYOUT.numbers)
    for row in table.rows:
        time = numbers.scaled(row, _TIME, NS_PER["us"])
        calls = numbers.count(row, "Count") if row.get("Count") else 1
        _add(recording, row.get("Name"), time, calls, row.get("Device"), row.get(_SHAPES))
    listed = sum(row.total_ns or 0 for row in recording.reported)
    stated = next(filter(None, map(numbers.parse, table.total or ())), None)
    if stated and listed + _ROUNDING_NS * (len(table.rows) + 1) < stated * NS_PER["us"]:
        note_missing_rows(source, recording.diagnostics, listed / float(stated * NS_PER["us"]))
    return [recording]


def _read_json(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, is_one_step=True)
    for _, calls in JsonDocument(source, recording.diagnostics).batches({"calls": _Call}):
        for call in calls:
            if call.name is None or call.time is None or call.time.microseconds is None:
                recording.diagnostics.add(
                    "rows_missing",
                    f"{source.path}: calls without a Name or a {_TIME} were left out. "
                    "Save the report again.",
                )
                continue
            count, device, shapes = (
                metric or _Metric() for metric in (call.count, call.device, call.shapes)
            )
            time = whole(call.time.microseconds, NS_PER["us"])
            _add(
                recording,
                call.name.string,
                time,
                whole(count.count, 1),
                device.string,
                shapes.string,
            )
    return [recording]


def _add(recording: Recording, name: str, time: int, calls: int, place: str, shape: str) -> None:
    device = _device_name(place)
    is_runtime = name.lower().startswith("vm::")
    operator = Operator(
        name,
        name,
        device=device,
        scope="",
        phase="other" if is_runtime else "forward",
        in_graph=not is_runtime,
    )
    row = ReportedTime(recording.operators[operator], calls, total_ns=time, shape=shape)
    if name.lower() == "vm::devicecopy":
        row.copy_ns = time
    elif device == HOST:
        row.host_ns = time
    elif device and not is_runtime:
        row.device_ns = time
    recording.reported.append(row)


def _device_name(place: str) -> str:
    if not (found := _DEVICE.fullmatch(place)):
        return ""
    kind = found[1].lower()
    return HOST if kind == "cpu" else f"{'GPU' if kind in _GPUS else kind}:{found[2]}"


def _is_json(source: Source) -> bool:
    head = json_head(source)
    return head.startswith("{") and '"calls"' in head and '"microseconds"' in head


READERS = (
    Reader(FORMAT, _is_json, _read_json),
    Reader(FORMAT, lambda source: has_table(source, _LAYOUT), _read_table),
)
