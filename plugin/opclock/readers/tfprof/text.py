"""The lines of a tfprof report, parsed. Cells are told apart by their units, not by separators."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from opclock.decode.printed import Line, is_rule, lines_of, prefix_like
from opclock.decode.printed_numbers import whole
from opclock.io.source import Source
from opclock.readers.tensorflow.devices import device_name

ROOT = "_tfprofroot"
TOTAL, ACCELERATOR, CPU = "total", "accelerator", "cpu"
HEADER = re.compile(
    r"node name\W*[|,;\t]\W*(?:parameters|float_ops|(?:\w+ ){1,2}(?:bytes|time)).*(?<!\\n\",)$"
    r"|_tfprofroot \(.*\d(?:us|ms|sec)\b.*\)\W*$",
    re.IGNORECASE | re.MULTILINE,
)

_SCALES = {"us": 10**3, "µs": 10**3, "ms": 10**6, "sec": 10**9, "b": 1, "kb": 10**3, "mb": 10**6}
_NUMBER = r"\d+(?:[.,]\d{1,2})?"
_TIME = rf"{_NUMBER} ?(?:[uµ]s|ms|sec)\b"
_SIZE = rf"{_NUMBER} ?[km]?b\b"
_SHARES = rf" *\(\W*{_NUMBER} ?%\W+({_NUMBER}) ?%\)"
_AMOUNT = re.compile(r"(\d+)[.,]?(\d*) ?(\D+)")
_NAME = re.compile(r'([\s"|]*)([^\s,;"|]+)')
# By whether the report is a tree. There a cell is own/total, and otherwise a value with its shares.
_CELLS = {
    is_tree: [
        re.compile(
            rf"(?<![\w.])(--|{unit})/({unit})" if is_tree else rf"(?<![\w.])({unit}){_SHARES}",
            re.IGNORECASE,
        )
        for unit in (_TIME, _SIZE)
    ]
    for is_tree in (False, True)
}
_RUNS = {
    False: re.compile(r"(?<![\w:.])(\d+)()\|\d+\W*$"),
    True: re.compile(rf"(?<![\w:./])({_NUMBER})([kmb]?)/{_NUMBER}[kmb]?\|", re.IGNORECASE),
}
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_DEVICE = re.compile(r"(?:/\w+:[\w:]+)+")
_TYPE = re.compile(r"(?<![\w./:-])(?!_k[A-Z])(?!_trainable|_checkpoint)_?[A-Z]\w*(?![\w/:.])")
_CONTINUATION = re.compile(r"\W*input_type:", re.IGNORECASE)


class Time(NamedTuple):
    own: int
    total: int
    """In a tree, this includes the time of all descendants."""
    rounding: int
    """How far ``own`` and ``total`` together may be from what was measured."""


class Entry(NamedTuple):
    name: str
    indent: int
    times: dict[str, Time]
    share: float
    """In the op view, its percentage of the first time column."""
    requested_bytes: int | None
    runs: int | None
    device: str
    type: str


@dataclass
class Report:
    header: Line
    prefix: re.Pattern[str]
    columns: list[str]
    """Its time columns, in order."""
    is_tree: bool = False
    is_code: bool = False
    entries: list[Entry] = field(default_factory=list)
    skipped: list[Line] = field(default_factory=list)


def find_reports(source: Source) -> list[Report]:
    reports: list[Report] = []
    lines = list(lines_of(source.read_table_text()))
    is_open, others = False, list[Line]()
    for line in lines:
        found = HEADER.search(line.text)
        is_root = found is not None and found[0].lower().startswith(ROOT)
        if found and (not is_root or not is_open or reports[-1].entries):
            reports.append(_report_at(line, found, is_root))
            is_open, others = True, []
            if not is_root:
                continue
        if not is_open:
            continue
        report = reports[-1]
        report.is_tree |= is_root
        line = Line(line.number, report.prefix.sub("", line.text, 1))
        if "end of report" in line.text.lower():
            is_open = False
        elif is_rule(line.text) or _CONTINUATION.match(line.text) or not report.columns:
            continue
        elif entry := _entry(source, report, line, is_last=line.number == len(lines)):
            report.entries.append(entry)
            report.skipped += others
            others = []
        elif any(map(str.isdigit, line.text)):
            others.append(line)
    return reports


def _report_at(line: Line, found: re.Match[str], is_root: bool) -> Report:
    if is_root:
        # The first command-line tool printed no titles.
        is_split = len(_CELLS[True][0].findall(line.text)) == 3
        columns = [TOTAL, ACCELERATOR, CPU] if is_split else [TOTAL]
    else:
        titles = re.findall(r"(?:(accelerator|cpu) )?execution time", found[0].lower())
        columns = [title or TOTAL for title in titles]
    return Report(line, prefix_like(line.text[: found.start()].rstrip('"| ')), columns)


def _entry(source: Source, report: Report, line: Line, *, is_last: bool) -> Entry | None:
    name = _NAME.match(line.text)
    text = line.text[name.end() :] if name else ""
    if not report.entries and _CELLS[True][0].search(text):
        report.is_tree = True
    time_cell, size_cell = _CELLS[report.is_tree]
    cells = list(time_cell.finditer(text))
    titles = report.header.text.lower()
    runs = _RUNS[report.is_tree].search(text) if "defined" in titles else None
    is_whole = len(cells) == len(report.columns)
    if is_last and not (is_whole and (runs or text.rstrip(' ",;|\t').endswith(")"))):
        source.cut_short |= bool(cells) or (bool(report.entries) and not is_rule(line.text))
        return None
    if name is None or not cells:
        return None
    if not is_whole:
        raise source.error(
            f"line {line.number}: {name[2][:40]!r} has {len(cells)} times that can be read, but "
            f"the header names {len(report.columns)}. Copy the line again, whole and unchanged."
        )
    report.is_code |= re.search(r"\.py:\d+|^<.*>:\d+", name[2]) is not None
    size = size_cell.search(text) if "requested bytes" in titles else None
    rest = text[cells[-1].end() :]
    devices = {device_name(device) for device in _DEVICE.findall(rest)} - {""}
    op_type = _TYPE.search(rest) if "op types" in titles else None
    return Entry(
        name[2],
        len(name[1]),
        {
            title: _time(cell, report.is_tree)
            for title, cell in zip(report.columns, cells, strict=True)
        },
        0.0 if report.is_tree else float(cells[0][2].replace(",", ".")),
        _amount(size[1])[0] if size else None,
        whole(Decimal(runs[1].replace(",", ".")), _MULTIPLES[runs[2].lower()]) if runs else None,
        devices.pop() if len(devices) == 1 else "",
        op_type[0] if op_type else "",
    )


def _time(cell: re.Match[str], is_tree: bool) -> Time:
    own, rounding = _amount(cell[1])
    total, more = _amount(cell[2]) if is_tree else (own, 0)
    return Time(own, total, rounding + more)


def _amount(text: str) -> tuple[int, int]:
    """The value, and the most that printing it can have changed it by."""
    if not (found := _AMOUNT.fullmatch(text)):
        return 0, 0
    scale = _SCALES[found[3].lower()]
    # Microseconds are printed exactly, and larger units to two decimals.
    return whole(Decimal(f"{found[1]}.{found[2]}"), scale), 0 if scale <= 1000 else scale // 200
