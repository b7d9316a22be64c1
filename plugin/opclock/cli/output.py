"""Results to standard output, and diagnostics to standard error. Names stay plain text."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from opclock.cli.options import Format
from opclock.model.diagnostics import Diagnostic
from opclock.query.table import Column, TableAnswer, flat_fields, printable, to_csv
from opclock.render.blocks import Table, table_text
from opclock.render.cells import ESTIMATE_KEY
from opclock.render.rows import table_of

_WIDTH_WHEN_PIPED = 160
_PARAGRAPH_WIDTH = 98


def print_json(value: object) -> None:
    _print_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def print_csv(rows: Iterable[Mapping[str, object]], fields: Sequence[str]) -> None:
    _print_bytes(to_csv(rows, fields).encode())


def _print_bytes(data: bytes) -> None:
    """Writes bytes, so data is UTF-8 with plain newlines on any system and in any terminal."""
    sys.stdout.flush()
    sys.stdout.buffer.write(data)


def print_paragraph(text: str, indent: str = "", later_indent: str | None = None) -> None:
    """Prints wrapped text. Lines break at spaces only, so that names and flags can be copied."""
    lines = textwrap.fill(
        printable(text),
        _PARAGRAPH_WIDTH,
        initial_indent=indent,
        subsequent_indent=later_indent or indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
    print(lines)


def print_record(record: object, output: Format) -> None:
    """A nested result as JSON, or as CSV with one row for each of its values."""
    if output == Format.json:
        print_json(record)
    else:
        print_csv(_flattened(msgspec.to_builtins(record)), ("field", "value"))


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        count = f" ×{diagnostic.count:,}" if diagnostic.count > 1 else ""
        print(f"note [{diagnostic.code}{count}]: {printable(diagnostic.message)}", file=sys.stderr)


def print_answer(
    answer: TableAnswer[Any], output: Format, diagnostics: list[Diagnostic], limit: int = 0
) -> None:
    """Prints a table command's whole output: its rows, notes and diagnostics."""
    fields = msgspec.to_builtins(answer)
    if output == Format.json:
        del fields["columns"]
        print_json(fields | {"diagnostics": diagnostics})
    elif output == Format.csv:
        print_csv(fields["rows"], flat_fields(answer))
    else:
        if answer.rows or not answer.notes:
            print_rows(fields["rows"], (), answer.columns, output, [], limit)
        for note in answer.notes:
            print_paragraph(note)
    print_diagnostics(diagnostics)


def print_rows(
    rows: Sequence[Mapping[str, Any]],
    fields: Sequence[str],
    shown: Sequence[Column],
    output: Format,
    diagnostics: list[Diagnostic],
    limit: int = 0,
    count: int | None = None,
) -> None:
    """Prints rows in the chosen format: ``fields`` in CSV, the ``shown`` columns in a table.

    ``count`` is the number of rows in all, where ``rows`` has only those within the limit.
    """
    count = len(rows) if count is None else count
    if output == Format.json:
        print_json({"rows": rows, "diagnostics": diagnostics})
    elif output == Format.csv:
        print_csv(rows, fields)
    else:
        print_table(rows[: limit or None], shown)
        if 0 < limit < count:
            print(f"{count - limit:,} more rows: pass --limit 0 to see all.")
    print_diagnostics(diagnostics)


def print_table(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[Column], estimates: Sequence[str] = ()
) -> None:
    if not rows:
        print("No rows.")
        return
    print_cells(table_of(rows, columns, estimates))
    if any(row.get("estimated") for row in rows):
        print(ESTIMATE_KEY)


def print_cells(table: Table) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_WHEN_PIPED
    print(table_text(table, width))


def _flattened(value: object, path: str = "") -> Iterator[dict[str, object]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(inner, f"{path}.{key}".lstrip("."))
    else:
        yield {"field": path, "value": value}
