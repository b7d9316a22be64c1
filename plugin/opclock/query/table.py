"""What all tables share: columns that explain themselves, sorting and CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Generic, Literal, TypeVar

from msgspec import Struct, inspect

Row = TypeVar("Row")
Unit = Literal["text", "count", "ns", "bytes", "share", "bytes/s", "ratio", "flops", "flops/s"]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Column(Struct, frozen=True):
    field: str
    title: str
    unit: Unit
    description: str = ""


class AskedColumn(Column, frozen=True):
    """A column that the user wrote. It is shown as it is, even if empty."""


class TableAnswer(Struct, Generic[Row], kw_only=True):
    """The answer of a table command. Every front can show one, and a subclass may add fields."""

    rows: list[Row]
    """Largest first. The times of a row whose ``estimated`` is true are marked as estimates."""
    columns: list[Column]
    """The columns that people see. JSON and CSV have every field of a row."""
    notes: list[str] = []
    """Sentences that go with the table: totals, what it covers, or why it is empty."""


def flat_fields(answer: TableAnswer[Row]) -> list[str]:
    """The fields of a table's rows that fit in a CSV cell."""
    rows = inspect.type_info(type(answer)).fields  # type: ignore[attr-defined]
    row = next(field.type.item_type for field in rows if field.name == "rows")
    return [field.encode_name for field in row.fields if not _is_nested(field.type)]


def _is_nested(described: inspect.Type) -> bool:
    if isinstance(described, inspect.UnionType):
        return any(map(_is_nested, described.types))
    return isinstance(described, inspect.CollectionType | inspect.DictType | inspect.StructType)


def sort_rows(rows: Sequence[Row], field: str, descending: bool) -> list[Row]:
    """Sort rows stably by a field. Rows with no value come last in either direction."""
    value_of = attrgetter(field)
    unknown = [row for row in rows if value_of(row) is None]
    known = [row for row in rows if value_of(row) is not None] if unknown else list(rows)
    is_text = known and isinstance(value_of(known[0]), str)
    known.sort(
        key=(lambda row: value_of(row).casefold()) if is_text else value_of, reverse=descending
    )
    known += unknown
    return known


def to_csv(rows: Iterable[Mapping[str, object]], fields: Sequence[str]) -> str:
    """Write rows as CSV.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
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
    return "".join(
        char if char.isprintable() else char.encode("unicode_escape").decode() for char in text
    )
