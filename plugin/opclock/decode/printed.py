"""Finds printed tables, wherever they were pasted and however they were saved again."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from opclock.decode.delimited import column_key, words_of
from opclock.io.source import HEAD_SIZE, Source, decode_text
from opclock.model.diagnostics import Diagnostics

_LOG_SUFFIXES = (".txt", ".log", ".out", ".err", ".md", ".ipynb")
_LOG_BYTES_SEARCHED = 4 << 20
_STRAY_NULS = 4
_LONGEST_HEADER = 4000
_SEPARATORS = (",", ";", "|", "\t")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\0\x1a\ufeff]")
_ONE_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"[,;\s]*')
_NOTEBOOK = re.compile(r'\s*\{\s*"(?:cells|metadata|nbformat)"\s*:')
_LITERAL = re.compile(r"""^[ \t]*(?:Out\[\d+\]: *)?(['"])(.*)\1,?[ \t]*$""", re.MULTILINE)
_JSON_MEMBER = re.compile(r'^[ \t]*"[^"\\\n]*":.*', re.MULTILINE)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": ""}
_RULE = re.compile(r"""[-=_:+|,;"'`~\s]*""")
_NUMERIC = re.compile(r"[-+'=]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?%?")
# Shapes and lists hold spaces, but are one cell.
_CELL = re.compile(r"(?:\w*\[[^][]*\](?:, ?)?)+(?!\S)|\([^()]*\)(?!\S)|\[[^][]*$|\S+")


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """The cells by column title, as the layout spells it."""

    def get(self, title: str) -> str:
        return self.cells.get(title, "")


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table."""

    required: tuple[str, ...]
    """The first of these names the row."""
    optional: tuple[str, ...]
    numbers: tuple[str, ...]
    """The columns by which a row is told from other text."""
    total: str | None = None
    """The first cell of the row that closes the table."""

    def title_pattern(self) -> re.Pattern[str]:
        titles = sorted((*self.required, *self.optional), key=len, reverse=True)
        spelled = (
            r"[\s_]*".join(map(re.escape, re.findall(r"[^\W_]+|[^\w ]", title))) for title in titles
        )
        return re.compile(rf"(?<![\w(])(?:{'|'.join(spelled)})(?![\w(])", re.IGNORECASE)

    def spelling(self, title: str) -> str:
        known = (
            candidate
            for candidate in (*self.required, *self.optional)
            if _squeezed(candidate) == _squeezed(title)
        )
        return next(known, title)


@dataclass
class PrintedTable:
    header: Line
    titles: list[str]
    separator: str | None
    """The character between cells, or None for white space."""
    prefix: re.Pattern[str]
    rows: list[Row] = field(default_factory=list)
    above: list[str] = field(default_factory=list)
    """The lines between the last row before it and its header, without blank ones and rules."""
    total: list[str] | None = None
    """The cells of the closing row, without empty ones."""
    skipped: list[Line] = field(default_factory=list)
    """Lines among the rows that hold digits, but are no rows."""

    def split(self, text: str) -> list[str]:
        if self.separator is None:
            return _CELL.findall(text)
        try:
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True), [])
        except csv.Error:
            return []
        return [cell.strip() for cell in cells]


@lru_cache(maxsize=1)
def searched_text(source: Source) -> str:
    """Returns the text that format sniffers search, in lower case.

    More of a log is read than of other files, since a report often comes long after its start.
    """
    text = source.head_text
    if text.count("\0", 0, 4096) > _STRAY_NULS:
        return ""
    if len(source.head) == HEAD_SIZE and source.name.removesuffix(".gz").endswith(_LOG_SUFFIXES):
        with source.open() as file:
            text = decode_text(file.read(_LOG_BYTES_SEARCHED))
    return _plain(text).lower()


def has_table(source: Source, layout: Layout) -> bool:
    words, text = words_of(*layout.required), searched_text(source)
    if not all(word in text for word in words):
        return False
    titles = layout.title_pattern()
    likely = (line for line in lines_of(text) if all(word in line.text for word in words))
    return any(_table_at(line, layout, titles) for line in likely)


def lines_of(text: str) -> Iterator[Line]:
    for number, line in enumerate(_plain(text).split("\n"), start=1):
        # A spreadsheet that took a whole line as one cell saves it in quotes.
        if line.startswith('"') and (cell := _ONE_QUOTED_CELL.fullmatch(line)):
            line = cell[1].replace('""', '"')
        yield Line(number, line)


def prefix_like(prefix: str) -> re.Pattern[str]:
    """Matches what a logger put before the header, with any other time in it."""
    parts = re.findall(r"\d+|\s+|.", prefix.rstrip())
    spelled = (
        r"\d+" if part.isdigit() else r"\s*" if part.isspace() else re.escape(part)
        for part in parts
    )
    return re.compile(f"^{''.join(spelled)} ?" if prefix.strip() else "^")


def is_rule(text: str) -> bool:
    """Whether the line is a horizontal rule, or blank."""
    return _RULE.fullmatch(text) is not None


def find_tables(source: Source, layout: Layout) -> list[PrintedTable]:
    """Every table that has rows. Sets ``source.cut_short`` if the file ends within a row."""
    tables: list[PrintedTable] = []
    titles = layout.title_pattern()
    lines = list(lines_of(source.read_table_text()))
    others: list[Line] = []
    for line in lines:
        if table := _table_at(line, layout, titles):
            above = (table.prefix.sub("", other.text, 1) for other in others)
            table.above, others = [text for text in above if not is_rule(text)], []
            tables.append(table)
        elif (
            tables
            and tables[-1].total is None
            and _take(tables[-1], line, layout, line is lines[-1])
        ):
            tables[-1].skipped += (other for other in others if _has_digits(tables[-1], other))
            others = []
        else:
            others.append(line)
    if tables and tables[-1].total is None and others:
        following, *_ = others
        if following is lines[-1] and following.text.strip():
            source.cut_short = True
        elif _has_digits(tables[-1], following):
            tables[-1].skipped.append(following)
    return [table for table in tables if table.rows]


def last_report(source: Source, layout: Layout, diagnostics: Diagnostics) -> PrintedTable:
    """Returns the file's last report, and notes what was left unread.

    A header that only repeats, as on a new page, does not begin another report.
    """
    reports: list[PrintedTable] = []
    name = layout.required[0]
    for table in find_tables(source, layout):
        before = reports[-1] if reports and reports[-1].total is None else None
        if before is None or table.rows[0].cells[name] == before.rows[0].cells[name]:
            reports.append(table)
        else:
            before.rows += table.rows
            before.skipped += table.skipped
            before.total = table.total
    if not reports:
        raise source.error("its table has a header, but no row that can be read")
    note_unread(source, diagnostics, len(reports) - 1, reports[-1].header, reports[-1].skipped)
    return reports[-1]


def note_unread(
    source: Source, diagnostics: Diagnostics, others: int, header: Line, skipped: Sequence[Line]
) -> None:
    diagnostics.add(
        "several_reports",
        f"{source.path} holds {others + 1} reports, and only the one at line {header.number} was "
        "read. To read another, save it as a file of its own.",
        others,
    )
    for line in skipped[:1]:
        diagnostics.add(
            "lines_skipped",
            f"{source.path}: lines within the table are not rows and were left out, first line "
            f"{line.number}: {line.text.strip()[:60]!r}. If one is a broken row, mend it.",
            len(skipped),
        )


def note_missing_rows(source: Source, diagnostics: Diagnostics, listed_share: float) -> None:
    diagnostics.add(
        "rows_missing",
        f"{source.path}: its rows add up to {listed_share:.1%} of the total that it states, so "
        "shares are of the listed operators only. Print or copy the whole report.",
    )


def _plain(text: str) -> str:
    if _NOTEBOOK.match(text):
        # A notebook shows a returned string as Python spells it, inside its own JSON string.
        literals = (_LITERAL.match(line) for line in _JSON_MEMBER.sub("", text).split("\n"))
        text = "".join(f"{_unescaped(literal) if literal else ''}\n" for literal in literals)
    if "\\n" in text:
        # A whole report has several line ends, which a name with a backslash has not.
        text = _LITERAL.sub(
            lambda literal: _unescaped(literal) if literal[2].count("\\n") > 1 else literal[0], text
        )
    if any(character in text for character in "\x1b\0\x1a\ufeff"):
        text = _INVISIBLE.sub("", text)
    return text.replace("\xa0", " ")


def _unescaped(literal: re.Match[str]) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) == 1:
            return _ESCAPED.get(code, code)
        return chr(int(code[1:], 16)).encode(errors="replace").decode()

    return _ESCAPE.sub(character, literal[2]).removesuffix("\n")


def _squeezed(title: str) -> str:
    return column_key(title).replace(" ", "")


def _has_digits(table: PrintedTable, line: Line) -> bool:
    return any(map(str.isdigit, table.prefix.sub("", line.text, 1)))


def _table_at(line: Line, layout: Layout, titles: re.Pattern[str]) -> PrintedTable | None:
    if len(line.text) > _LONGEST_HEADER:
        return None
    # A log's prefix may hold a title's word too, so the last use of each title counts.
    found = {layout.spelling(match[0]): match for match in titles.finditer(line.text)}
    if not found.keys() >= set(layout.required):
        return None
    first, second, *_ = sorted(found.values(), key=lambda match: match.start())
    gap = line.text[first.end() : second.start()].lstrip(" \"'")
    separator = gap[0] if gap.startswith(_SEPARATORS) and gap[:2] != "\t\t" else None
    prefix = line.text[: first.start()].rstrip(" \"'")
    if separator and prefix.endswith(separator):
        prefix = ""
    table = PrintedTable(line, [], separator, prefix_like(prefix))
    text = line.text[len(prefix) :]
    cells = table.split(text) if separator else re.findall(rf"(?i){titles.pattern}|\S+", text)
    table.titles = [layout.spelling(cell) for cell in cells]
    return table if set(table.titles) >= set(layout.required) else None


def _take(table: PrintedTable, line: Line, layout: Layout, is_last: bool) -> bool:
    """Add the line to the table, if it is a row or the closing row."""
    cells = table.split(table.prefix.sub("", line.text, 1))
    filled = [cell for cell in cells if cell]
    label = column_key(filled[0]) if filled else ""
    # An operator may be called `sum` too, but a row of totals leaves cells empty.
    if label in (layout.total, "total") and table.rows:
        fewest = min(sum(map(bool, row.cells.values())) for row in table.rows)
        if sum(not is_rule(cell) for cell in filled) < fewest:
            table.total = filled if label == layout.total else None
            return True
    if table.separator is None:
        cells = _aligned(cells, table.titles, layout)
    row = dict(zip(table.titles, cells, strict=False))
    numbers = [row.get(title) for title in layout.numbers if title in table.titles]
    numeric = sum(bool(_NUMERIC.fullmatch(cell or "")) for cell in numbers)
    # Between spaces, other text may have a number in the right place by chance.
    if None in numbers or numeric <= (0 if table.separator else len(numbers) // 2):
        return False
    if is_last and len(row) < min((len(earlier.cells) for earlier in table.rows), default=0):
        return False
    if not row.get(layout.required[0]) or not all(title in row for title in layout.required):
        return False
    # A line break within quotes has moved the cells.
    if table.separator and line.text.count('"') % 2:
        return False
    table.rows.append(Row(line.number, row))
    return True


def _aligned(cells: list[str], titles: list[str], layout: Layout) -> list[str]:
    """Lines up cells that were split at white space with their titles.

    A name with spaces has become several cells, and empty shapes have become none.
    """
    if titles[0] == layout.required[0]:
        first_number = next(at for at, title in enumerate(titles) if title in layout.numbers)
        surplus = len(cells) - len(titles)
        if surplus > 0 and _NUMERIC.fullmatch(cells[first_number + surplus]):
            cells = [" ".join(cells[: surplus + 1]), *cells[surplus + 1 :]]
    for at, title in enumerate(titles):
        if title.endswith("Shapes") and at < len(cells) and not cells[at].endswith("]"):
            cells = [*cells[:at], "", *cells[at:]]
    return cells
