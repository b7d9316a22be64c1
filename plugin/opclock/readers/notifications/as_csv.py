"""Notifications as CSV, with their settings and sync points in comment lines."""

import re

from opclock.columns.arrays import NONE
from opclock.decode.delimited import DelimitedTable, column_key, has_header
from opclock.decode.numbers import parse_number
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.recording import Interner, Recording
from opclock.readers.notifications.clock import SyncPoint
from opclock.readers.notifications.table import KINDS, Notifications, Row, to_recording
from opclock.readers.reader import Reader, Role

FORMAT = "notifications-csv"
_REQUIRED = ("op", "phase", "cycle")
_COLUMNS = ("call", "execution", "engine", "op", "phase", "cycle", "step", "kind", "bytes")
_PHASES = {"start": 0, "begin": 0, "end": 1, "stop": 1}
_SETTING = re.compile(r"#\s*([A-Za-z][\w -]*?)\s*[:=]\s*(.*)")
_CLOCK_LINE = re.compile(r"^#\s*clock_hz\s*[:=]", re.MULTILINE)


def _sniff(source: Source) -> bool:
    """With a clock rate and a misspelt column, reading says which columns it needs."""
    return has_header(source, _REQUIRED) or bool(_CLOCK_LINE.search(source.head_text, 0, 512))


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    text = DelimitedTable(source, _REQUIRED)
    table = Notifications(Recording(source.path, FORMAT))
    for text.line, line in enumerate(text.preamble, start=1):  # noqa: B020
        _read_comment(line.strip("\"' \t,;|"), text, table)
    positions = [text.column(title) for title in _COLUMNS]
    executions: Interner[str] = Interner()
    for cells in text.rows():
        try:
            if (first := next(filter(None, cells))).startswith("#"):
                _read_comment(" ".join(cells[cells.index(first) :]).strip(), text, table)
            elif not first.startswith("```"):
                row = ["" if position is None else cells[position] for position in positions]
                _read_row(row, text, table, executions)
        except InputError:
            if not text.at_cut_end:
                raise
            source.cut_short = True
    if text.at_cut_end and not source.cut_short and _last_cycle_is_cut(table):
        source.cut_short = True
        del table.cycles[-1], table.rows[-len(Row._fields) :]
    return [to_recording(table, source, options)]


def _last_cycle_is_cut(table: Notifications) -> bool:
    """A cycle that lost digits looks like a wrap, but no counter leaps half a turn to get there."""
    if len(table.cycles) < 2:
        return False
    before, last = table.cycles[-2:]
    return len(str(last)) < len(str(before)) and before < 2 ** min(table.counter_bits, 64) // 2


def _read_row(
    row: list[str], text: DelimitedTable, table: Notifications, executions: Interner[str]
) -> None:
    call, execution, engine, op, phase, cycle, step, kind, size = row
    if phase.lower() not in _PHASES:
        raise text.error(f"phase is {phase[:40]!r}, but must be start or end")
    if (kind.lower() or "compute") not in KINDS:
        raise text.error(f"kind is {kind[:40]!r}, but must be one of {', '.join(KINDS)}")
    count = _count(text, cycle, "cycle", 64)
    if count == NONE:
        raise text.error("it has no cycle")
    texts = table.recording.strings
    table.rows += Row(
        texts[call],
        executions[execution.removesuffix(".0")],
        texts[engine],
        texts[op],
        _PHASES[phase.lower()],
        _count(text, step, "step"),
        KINDS[kind.lower() or "compute"],
        _count(text, size, "bytes"),
    )
    table.cycles.append(count)


def _count(text: DelimitedTable, cell: str, column: str, bits: int = 63) -> int:
    is_hex = re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", cell)
    value = int(cell, 16) if is_hex else text.integer(cell, column)
    if value is not None and not 0 <= value < 2**bits:
        raise text.error(f"{column} is {value}, but must be from 0 to 2^{bits}")
    return NONE if value is None else value


def _read_comment(line: str, text: DelimitedTable, table: Notifications) -> None:
    setting = _SETTING.fullmatch(line)
    if setting is None:
        return
    name, value = column_key(setting[1]), setting[2].strip()
    if name == "device":
        table.device = value
    elif name == "emulated":
        table.emulated = value.lower() in ("1", "true", "yes")
    elif name == "counter bits":
        table.counter_bits = _count(text, value, "counter_bits")
    elif name == "clock hz":
        rate = parse_number(value)
        if rate is None:
            raise text.error(f"clock_hz is {value[:40]!r}, which is not a number")
        table.clock_hz = float(rate)
    elif name == "sync":
        if len(words := value.split()) != 2:
            raise text.error("a sync point must read '# sync: <cycle> <unix ns>'")
        cycle, unix_ns = _count(text, words[0], "cycle", 64), _count(text, words[1], "unix ns")
        table.sync_points.append(SyncPoint(len(table.cycles), cycle, unix_ns))


READER = Reader(
    FORMAT,
    _sniff,
    _read,
    Role.DEVICE,
    names=("*notifications*.csv",),
)
