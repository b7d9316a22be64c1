"""Lays out paragraphs and tables of finished text: for a terminal, a notebook or Markdown."""

import io
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from opclock.markup import html_paragraph, html_table
from opclock.query.table import printable
from opclock.render.cells import NOT_RECORDED

_UNLIMITED = 100_000
_MARKDOWN_MARKUP = re.compile(r"([\\`*_\[\]<>|~&$@#])")


class Heading(NamedTuple):
    title: str
    holds: Literal["figures", "words", "names"] = "words"
    """Figures are aligned right and never wrap. Markdown sets names from a trace as code."""
    stays: bool = False
    """It is shown even if its column is empty."""


class Table(NamedTuple):
    """A column with nothing in it is left out."""

    headings: Sequence[Heading]
    rows: Sequence[Sequence[str]]


Block = Table | str


def labelled(labels: Sequence[str], figures: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    """A table whose columns of text all come before its columns of figures."""
    return Table([*map(Heading, labels), *(Heading(title, "figures") for title in figures)], rows)


def blocks_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        table_text(block) if isinstance(block, Table) else printable(block) for block in blocks
    )


def blocks_html(blocks: Iterable[Block]) -> str:
    return "".join(
        _table_html(block) if isinstance(block, Table) else html_paragraph(printable(block))
        for block in blocks
    )


def table_text(table: Table, width: int | None = None) -> str:
    """With a ``width``, long text wraps to fit it."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    laid_out = RichTable(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True
    )
    columns = _filled_columns(table)
    for index, (heading, cells) in enumerate(columns):
        if heading.holds == "figures":
            # Padded here, since rich would drop the space that stands in for a trailing mark.
            widest = max(len(heading.title), *map(len, cells))
            cells[:] = (cell.rjust(widest) for cell in cells)
            laid_out.add_column(Text(heading.title.rjust(widest)), min_width=widest, no_wrap=True)
        else:
            widest_text = width and (28 if index else 80)
            laid_out.add_column(Text(heading.title), overflow="fold", max_width=widest_text)
    for row in zip(*(cells for _, cells in columns), strict=True):
        laid_out.add_row(*map(Text, row))
    page = io.StringIO()
    Console(
        file=page, width=width or _UNLIMITED, height=1, color_system=None, force_jupyter=False
    ).print(laid_out)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def table_markdown(table: Table) -> str:
    columns = [
        [
            markdown_text(heading.title),
            "--:" if heading.holds == "figures" else "---",
            *map(_markdown_code if heading.holds == "names" else markdown_text, cells),
        ]
        for heading, cells in _filled_columns(table)
    ]
    titles, rule, *rows = zip(*columns, strict=True)
    lines = [f"| {' | '.join(row)} |" for row in (titles, *rows)]
    return "\n".join([lines[0], f"|{'|'.join(rule)}|", *lines[1:]])


def markdown_text(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\1", printable(text.strip()))


def _markdown_code(name: str) -> str:
    """In a code span, a name can be no link, mention or tag."""
    text = name.replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or text.endswith("\\") else f"`{text}`"


def _table_html(table: Table) -> str:
    return html_table(
        ([heading.title, *cells], heading.holds == "figures")
        for heading, cells in _filled_columns(table)
    )


def _filled_columns(table: Table) -> list[tuple[Heading, list[str]]]:
    return [
        (heading._replace(title=printable(heading.title)), list(map(printable, cells)))
        for heading, *cells in zip(table.headings, *table.rows, strict=True)
        if heading.stays or any(cell not in ("", NOT_RECORDED) for cell in cells)
    ]
