"""Tables of separated values, as they are after a spreadsheet or a paste."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from opclock.decode.numbers import parse_number
from opclock.io.source import Source
from opclock.model.errors import InputError

_SEPARATORS = ",;\t|"
_HEADER_LINES = 200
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


@cache
def words_of(*titles: str) -> list[str]:
    """The words in lower case, the longest first. A text that lacks one lacks these titles."""
    return sorted(set(re.findall("[a-z]+", " ".join(titles).lower())), key=len, reverse=True)


def has_header(source: Source, required: Collection[str]) -> bool:
    """For sniffers: whether the file's head has a line that names these columns."""
    has_words = all(word in source.head_lowercase for word in words_of(*required))
    return has_words and find_header(source.head_text, required) is not None


def find_header(text: str, required: Collection[str]) -> Header | None:
    """The first line that has all the required columns, under any usual separator."""
    wanted = {column_key(title) for title in required}
    for index, line in enumerate(text.split("\n", _HEADER_LINES)[:_HEADER_LINES]):
        for separator in _SEPARATORS:
            if line.count(separator) + 1 >= len(wanted):
                cells = [column_key(cell) for cell in line.lstrip("# ").split(separator)]
                if wanted <= set(cells):
                    positions = dict.fromkeys(cells, 0)
                    positions.update(reversed([(cell, at) for at, cell in enumerate(cells)]))
                    return Header(separator, index, positions)
    return None


class DelimitedTable:
    """Reads a table's rows, and its numbers in either decimal convention."""

    def __init__(self, source: Source, required: Collection[str]) -> None:
        self._source = source
        self.text = source.read_table_text()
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
        return next((position for position in positions if position is not None), None)

    def rows(self) -> Iterator[list[str]]:
        """Stripped cells, padded to the header's width, without blank rows or repeated headers."""
        header = self.header
        body = "".join(self.text.split("\n", header.line + 1)[header.line + 1 :])
        reader = csv.reader(io.StringIO(body), delimiter=header.separator, skipinitialspace=True)
        width = max(header.columns.values()) + 1
        title, position = next(column for column in header.columns.items() if column[0])
        try:
            for cells in filter(None, reader):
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
        value = self.number(cell, column, is_whole=True)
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

    def number(self, cell: str, column: str, *, is_whole: bool = False) -> Decimal | None:
        """An exact number, or None for an empty cell."""
        if cell.casefold() in _BLANKS:
            return None
        decimal_mark = "," if self.header.separator == ";" else "."
        value = parse_number(cell, decimal_mark=None if is_whole else decimal_mark)
        if value is None:
            raise self.error(f"{column} is {cell[:40]!r}, which is not a number")
        return value
