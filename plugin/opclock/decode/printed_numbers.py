"""The numbers of a printed table, in the decimal convention that the table shows."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from opclock.decode.numbers import grouping_mark, parse_number
from opclock.decode.printed import Row
from opclock.io.source import Source
from opclock.model.errors import InputError

NS_PER = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_LARGEST = 2**53
"""Leaves room for sums in 64 bits."""
_LAST_MARK = re.compile(r"([.,])\d+(?:[eE][-+]?\d+)?%?$")


class Numbers:
    def __init__(self, source: Source, rows: Iterable[Row], titles: Sequence[str]) -> None:
        """``titles`` are the columns whose numbers have decimals."""
        self._source = source
        cells = (row.get(title) for row in rows for title in titles)
        self._decimal_marks = {
            mark[1]
            for cell in cells
            if not grouping_mark(cell) and (mark := _LAST_MARK.search(cell))
        }

    def scaled(self, row: Row, title: str, scale: int) -> int:
        """The cell times ``scale``, as a whole number."""
        cell = row.get(title)
        if (mark := grouping_mark(cell)) and self._is_ambiguous(cell, mark):
            raise self._error(
                row,
                title,
                f"in which '{mark}' may mark decimals or thousands. Use the original file, "
                "or write the column with decimal points and no thousands separators",
            )
        return self._checked(row, title, self.parse(cell), scale)

    def count(self, row: Row, title: str) -> int:
        value = parse_number(row.get(title), decimal_mark=None)
        if value is not None and value != value.to_integral_value():
            raise self._error(row, title, "but must be a whole number. Correct it")
        return self._checked(row, title, value, 1)

    def parse(self, cell: str) -> Decimal | None:
        return parse_number(cell, decimal_mark="," if self._decimal_marks == {","} else ".")

    def _is_ambiguous(self, cell: str, mark: str) -> bool:
        if mark == ",":
            return len(self._decimal_marks) != 1
        # Where decimals take a comma, a spreadsheet reads 266.93344 as 26.693.344.
        return "," in self._decimal_marks or cell.count(".") > 1

    def _checked(self, row: Row, title: str, value: Decimal | None, scale: int) -> int:
        if value is None:
            raise self._error(row, title, "which is not a number. Correct it, or remove the line")
        if not 0 <= value * scale < _LARGEST:
            raise self._error(row, title, "which is out of range. Correct it, or remove the line")
        return round(value * scale)

    def _error(self, row: Row, title: str, problem: str) -> InputError:
        return self._source.error(
            f"line {row.line}: {title} is {row.get(title)[:40]!r}, {problem}."
        )


def whole(value: Decimal | float, scale: int) -> int:
    """``value`` times ``scale``. Raises ``ValueError`` for what no time or size can be."""
    if not 0 <= value * scale < _LARGEST:
        raise ValueError(f"{value} is out of range")
    return round(value * scale)
