"""MXNet's ``profiler.dumps()``, as text or as JSON."""

import re
from typing import NamedTuple

from msgspec import Struct

from opclock.decode.delimited import column_key
from opclock.decode.json_document import json_head, load_json
from opclock.decode.printed import Layout, PrintedTable, find_tables, has_table, note_unread
from opclock.decode.printed_numbers import NS_PER, Numbers, whole
from opclock.io.source import ReadOptions, Source
from opclock.model.operators import ReportedTime
from opclock.model.recording import Recording
from opclock.readers.mxnet.names import copy_kind, device_named, operator_named
from opclock.readers.reader import Reader

FORMAT = "mxnet-dumps"
_TIMES = ("Time (ms)", "Min Time (ms)", "Max Time (ms)")
_PEAK = "Max Use (kB)"
_MEASURES = (*_TIMES, "Avg Time (ms)", "Min Use (kB)", _PEAK, "Avg Use (kB)")
_LAYOUT = Layout(("Name", "Total Count"), _MEASURES, numbers=("Total Count", *_MEASURES))
_BYTES_PER_KB = 1000
_OPERATOR_SECTIONS = ("operator", "custom operator")
_MEMORY = "memory:"
_NOT_AN_OPERATOR = re.compile(r"MX|memory:|pool:", re.IGNORECASE)
_JSON_OPENING = re.compile(r'\{\s*"(?:Time|Memory|Unit)"\s*:\s*\{')


class _Entry(NamedTuple):
    name: str
    calls: int
    total_ns: int
    min_ns: int | None
    max_ns: int | None


class _Statistics(Struct, rename="pascal"):
    count: int | None = None
    total: float | None = None
    min: float | None = None
    max: float | None = None


class _Dump(Struct, rename="pascal"):
    time: dict[str, dict[str, _Statistics]] = {}
    memory: dict[str, dict[str, _Statistics]] = {}
    unit: dict[str, str] = {}


def _read_text(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, digest_of="mxnet")
    sections = _last_dump(source, recording)
    rows = [row for table in sections.values() for row in table.rows]
    numbers = Numbers(source, rows, _MEASURES)
    # A paste may begin below the title.
    untitled = None if "operator" in sections else next(iter(sections), None)
    entries = []
    for title, table in sections.items():
        for row in table.rows:
            name = row.get("Name")
            if name.lower().startswith(_MEMORY):
                # Early versions print kilobytes under the titles of times.
                peak = numbers.scaled(
                    row, _PEAK if _PEAK in row.cells else _TIMES[2], _BYTES_PER_KB
                )
                _note_peak(recording, name, peak)
            elif title in _OPERATOR_SECTIONS or (
                title == untitled and not _NOT_AN_OPERATOR.match(name)
            ):
                least, most = (
                    numbers.scaled(row, column, NS_PER["ms"]) if column in row.cells else None
                    for column in _TIMES[1:]
                )
                total = numbers.scaled(row, _TIMES[0], NS_PER["ms"])
                entries.append(_Entry(name, numbers.count(row, "Total Count"), total, least, most))
    _add_operators(source, recording, entries)
    if not any(_PEAK in table.titles for table in sections.values()):
        recording.diagnostics.add(
            "counted_twice",
            f"{source.path}: every count is even. MXNet builds before 1.6 can count each operator "
            "twice in dumps(), so calls and totals may be double; means are right. They are shown "
            "as printed. Open the run's profile.json to be sure.",
            all(entry.calls % 2 == 0 for entry in entries),
        )
    return [recording]


def _last_dump(source: Source, recording: Recording) -> dict[str, PrintedTable]:
    """The tables of the file's last dump, by title.

    A dump holds all that earlier ones did, unless the profiler was reset.
    """
    dumps: list[dict[str, PrintedTable]] = [{}]
    title = ""
    for table in find_tables(source, _LAYOUT):
        if dumps[-1] and not table.above:
            dumps[-1][title].rows += table.rows
            dumps[-1][title].skipped += table.skipped
            continue
        title = column_key(table.above[-1].strip(",;|\t ")) if table.above else ""
        if title in dumps[-1]:
            dumps.append({})
        dumps[-1][title] = table
    if tables := list(dumps[-1].values()):
        skipped = [line for table in tables for line in table.skipped]
        note_unread(source, recording.diagnostics, len(dumps) - 1, tables[0].header, skipped)
    return dumps[-1]


def _read_json(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, digest_of="mxnet")
    dump = load_json(source, recording.diagnostics, _Dump)
    for measure, unit in (("Time", "ms"), ("Memory", "kB")):
        if (stated := dump.unit.get(measure, unit)).strip().lower() != unit.lower():
            raise source.error(f"its unit of {measure} is {stated!r}, but MXNet writes {unit!r}")
    for name, stats in dump.memory.get("Device Storage", {}).items():
        if stats.max is not None:
            _note_peak(recording, name, whole(stats.max, _BYTES_PER_KB))
    entries = []
    for section, members in dump.time.items():
        for name, stats in members.items() if section.lower() in _OPERATOR_SECTIONS else ():
            if stats.count is None or stats.total is None:
                recording.diagnostics.add(
                    "rows_missing",
                    f"{source.path}: operators without a Count or a Total were left out. "
                    "Save the dump again.",
                )
                continue
            least, most = (
                None if t is None else whole(t, NS_PER["ms"]) for t in (stats.min, stats.max)
            )
            entries.append(
                _Entry(name, whole(stats.count, 1), whole(stats.total, NS_PER["ms"]), least, most)
            )
    _add_operators(source, recording, entries)
    return [recording]


def _note_peak(recording: Recording, name: str, peak: int) -> None:
    if device := device_named(name.partition(":")[2]):
        recording.peak_memory[device] = max(peak, recording.peak_memory.get(device, 0))


def _add_operators(source: Source, recording: Recording, entries: list[_Entry]) -> None:
    if not entries:
        raise source.error(
            "this MXNet dump lists no operators. Copy its 'operator' table too, or profile with "
            "profile_all=True and call mx.nd.waitall() before dumps()."
        )
    ran = {entry.name for entry in entries}
    for name, calls, total, least, most in entries:
        recording.reported.append(
            ReportedTime(
                recording.operators[operator_named(name, ran)],
                calls,
                copy_ns=total if copy_kind(name) else None,
                total_ns=total,
                min_ns=least,
                max_ns=most,
            )
        )


def _is_json(source: Source) -> bool:
    head = json_head(source)
    return bool(_JSON_OPENING.match(head)) and '"Count"' in head and '"Avg"' in head


READERS = (
    Reader(FORMAT, _is_json, _read_json),
    Reader(FORMAT, lambda source: has_table(source, _LAYOUT), _read_text),
)
