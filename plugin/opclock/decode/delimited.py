"""Tables of separated values, as they are after a spreadsheet or a paste."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from opclock.io.source import Source
from opclock.model.errors import InputError

_SEPARATORS = ",;\t|"
_HEADER_LINES = 200
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})*")
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'’_](?=\d{3}(?!\d))")  # noqa: RUF001
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?")
_BLANKS = ("", "-", "--", "n/a", "na", "nan", "null", "none", "#n/a")


def column_key(title: str) -> str:
    """Column titles compare without regard to case, spacing or underscores."""
    return re.sub(r"[\s_-]+", " ", title.strip().strip("\ufeff\"'")).strip().casefold()


@dataclass(frozen=True)
class Header:
    separator: str
    line: int
    """Its index among the file's lines."""
    columns: dict[str, int]
    """From ``column_key`` to position."""


def find_header(text: str, required: Collection[str]) -> Header | None:
    """The first line that has all the required columns, under any usual separator."""
    wanted = {column_key(title) for title in required}
    for index, line in enumerate(text.split("\n", _HEADER_LINES)[:_HEADER_LINES]):
        for separator in _SEPARATORS:
            if line.count(separator) + 1 >= len(wanted):
                cells = [column_key(it) for it in line.lstrip("# ").split(separator)]
                if wanted <= set(cells):
                    positions = {cell: cells.index(cell) for cell in cells}
                    return Header(separator, index, positions)
    return None


class Table:
    """Reads a table's rows, and its numbers in either decimal convention."""

    def __init__(self, source: Source, required: Collection[str]) -> None:
        self._source = source
        self.text = source.read_text()
        header = find_header(self.text, required)
        if header is None:
            raise source.error(f"no line names the columns {', '.join(required)}")
        self.header = header
        self.line = header.line + 1
        """The number of the line last read, for messages."""

    @property
    def preamble(self) -> list[str]:
        """The lines above the header."""
        return self.text.split("\n", self.header.line)[: self.header.line]

    def column(self, *titles: str) -> int | None:
        """The position of the first of these columns that the table has."""
        positions = (self.header.columns.get(column_key(title)) for title in titles)
        return next((it for it in positions if it is not None), None)

    def rows(self) -> Iterator[list[str]]:
        """Stripped cells, padded to the header's width, without blank rows or repeated headers."""
        header = self.header
        body = "".join(self.text.split("\n", header.line + 1)[header.line + 1 :])
        reader = csv.reader(io.StringIO(body), delimiter=header.separator, skipinitialspace=True)
        width = max(header.columns.values()) + 1
        title, position = next(it for it in header.columns.items() if it[0])
        try:
            for cells in reader:
                self.line = header.line + 1 + reader.line_num
                cells = [cell.strip() for cell in cells] + [""] * (width - len(cells))
                first = cells[position]
                is_header = first[:1].lower() == title[0] and column_key(first) == title
                if any(cells) and not (is_header and self._repeats_header(cells)):
                    yield cells
        except csv.Error as error:
            raise self.error(f"it is not a valid table ({error})") from error

    def _repeats_header(self, cells: list[str]) -> bool:
        return all(column_key(cells[at]) == title for title, at in self.header.columns.items())

    @property
    def at_cut_end(self) -> bool:
        """Whether the line last read is the file's last, and has no line ending."""
        return not self.text.endswith("\n") and self.line > self.text.count("\n")

    def error(self, cause: str) -> InputError:
        return self._source.error(f"line {self.line}: {cause}")

    def integer(self, cell: str, column: str) -> int | None:
        """A whole number, or None for an empty cell. Digits that were rounded away are an error."""
        if cell.isascii() and cell.isdigit() and len(cell) <= 20:
            return int(cell)
        # A whole number has no decimals, so any mark before three digits groups them.
        grouped = _GROUPED.fullmatch(cell)
        value = self.number(cell.replace(grouped[1], "") if grouped else cell, column)
        if value is None:
            return None
        if value != value.to_integral_value() or abs(value) >= 2**64:
            raise self.error(f"{column} is {cell!r}, but must be a whole number below 2^64")
        if int(value.as_tuple().exponent) > 0:
            raise self.error(
                f"{column} is {cell!r}: a spreadsheet has rounded its last digits away. "
                "Use the original file, or format the column as text before saving."
            )
        return int(value)

    def is_rounded(self, cell: str, column: str) -> bool:
        """Whether a spreadsheet has shortened a long number, as to ``1.24826E+13``."""
        value = self.number(cell, column) if "E" in cell or "e" in cell else None
        return value is not None and int(value.as_tuple().exponent) > 0

    def number(self, cell: str, column: str) -> Decimal | None:
        """An exact number, or None for an empty cell."""
        if cell.casefold() in _BLANKS:
            return None
        value = parse_number(cell, decimal_comma=self.header.separator == ";")
        if value is None:
            raise self.error(f"{column} is {cell[:40]!r}, which is not a number")
        return value


def parse_number(text: str, *, decimal_comma: bool = False) -> Decimal | None:
    """Read ``1,234.5``, ``1.234,5`` or ``1 234,5``. ``decimal_comma`` settles ``1,234``."""
    text = _GROUPING_SPACE.sub("", text.strip().lstrip("'=").strip('"').replace("−", "-"))
    if "," in text and "." in text:
        grouping = "," if text.rindex(",") < text.rindex(".") else "."
        text = text.replace(grouping, "")
    elif (grouped := _GROUPED.fullmatch(text)) and (
        text.count(grouped[1]) > 1 or (grouped[1] == "," and not decimal_comma)
    ):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    try:
        return Decimal(text) if _PLAIN.fullmatch(text) and text.isascii() else None
    except InvalidOperation:
        return None
