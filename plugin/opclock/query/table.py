"""What all tables share: columns that explain themselves, sorting and CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Literal, TypeVar

from msgspec import Struct

Row = TypeVar("Row")
Unit = Literal["text", "count", "ns", "bytes", "share", "bytes/s", "ratio"]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Column(Struct, frozen=True):
    field: str
    title: str
    unit: Unit
    description: str = ""


def sort_rows(rows: Sequence[Row], field: str, descending: bool) -> list[Row]:
    """Stable, and rows with no value come last in either direction."""
    value_of = attrgetter(field)
    unknown = [row for row in rows if value_of(row) is None]
    known = [row for row in rows if value_of(row) is not None] if unknown else list(rows)
    is_text = known and isinstance(value_of(known[0]), str)
    known.sort(
        key=(lambda it: value_of(it).casefold()) if is_text else value_of, reverse=descending
    )
    known += unknown
    return known


def to_csv(rows: Iterable[Mapping[str, object]], fields: Sequence[str]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(fields)
    writer.writerows([_cell(row.get(field)) for field in fields] for row in rows)
    return output.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer a terminal or split a row."""
    if text.isprintable():
        return text
    return "".join(it if it.isprintable() else it.encode("unicode_escape").decode() for it in text)
