"""What the vendors' CSV readers share."""

import csv
from collections.abc import Callable, Collection, Iterator

from opclock.columns.arrays import NONE
from opclock.decode.delimited import DelimitedTable, has_header
from opclock.io.source import Source


def has_columns(required: Collection[str]) -> Callable[[Source], bool]:
    return lambda source: has_header(source, required)


def whole_rows(
    table: DelimitedTable, source: Source, *titles: str | tuple[str, ...]
) -> Iterator[list[str]]:
    """The cells of these columns, empty where one is absent. A row that was cut is left out."""
    positions = [table.column(*((title,) if isinstance(title, str) else title)) for title in titles]
    for cells in table.rows():
        if table.at_cut_end and _last_line_is_short(table):
            source.cut_short = True
        elif not cells[0].startswith("#"):
            yield ["" if position is None else cells[position] for position in positions]


def _last_line_is_short(table: DelimitedTable) -> bool:
    line = table.text.rpartition("\n")[2]
    cells = next(csv.reader([line], delimiter=table.header.separator))
    return len(cells) <= max(at for title, at in table.header.columns.items() if title)


def count_in(table: DelimitedTable, cell: str, column: str) -> int:
    """A count of cycles or nanoseconds, or NONE for an empty cell."""
    value = table.integer(cell, column)
    if value is not None and not 0 <= value < 2**62:
        raise table.error(f"{column} is {value}, but must be from 0 to 2^62")
    return NONE if value is None else value
