"""Paragraphs and tables of finished text, laid out as plain text or as HTML."""

from collections.abc import Iterable
from typing import NamedTuple

from opclock.markup import html_paragraph, html_table
from opclock.query.table import printable
from opclock.render.cells import NOT_RECORDED


class Table(NamedTuple):
    labels: list[str]
    """The titles of the text columns, which come first."""
    figures: list[str]
    rows: list[list[str]]


Block = Table | str


def blocks_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_table_text(it) if isinstance(it, Table) else printable(it) for it in blocks)


def blocks_html(blocks: Iterable[Block]) -> str:
    return "".join(
        html_table(_columns(it)) if isinstance(it, Table) else html_paragraph(printable(it))
        for it in blocks
    )


def _columns(table: Table) -> list[tuple[list[str], bool]]:
    """Each column that holds anything, with its title first, and whether it is of figures."""
    titles = table.labels + table.figures
    columns = [[printable(it) for it in column] for column in zip(titles, *table.rows, strict=True)]
    return [
        (column, index >= len(table.labels))
        for index, column in enumerate(columns)
        if any(cell not in ("", NOT_RECORDED) for cell in column[1:])
    ]


def _table_text(table: Table) -> str:
    padded = []
    for column, numeric in _columns(table):
        width = max(map(len, column))
        cells = [column[0], "─" * width, *column[1:]]
        padded.append([it.rjust(width) if numeric else it.ljust(width) for it in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
