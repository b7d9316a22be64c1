"""The library's tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, overload

import msgspec

from opclock.query.table import AskedColumn, Column, TableAnswer
from opclock.render.blocks import Block, Heading, Table, blocks_html, blocks_text
from opclock.render.cells import ESTIMATE_KEY, format_rows

_SHOWN = 30
_INDENT = "· "


class Rows(list[dict[str, Any]]):
    """A table: a list with one dictionary per row, as in the command line's JSON."""

    def __init__(
        self,
        rows: Iterable[dict[str, Any]] = (),
        columns: Sequence[Column] = (),
        estimates: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__(rows)
        self._columns, self._estimates, self._notes = columns, estimates, notes

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Rows": ...
    def __getitem__(self, index: SupportsIndex | slice, /) -> "dict[str, Any] | Rows":
        if isinstance(index, slice):
            return Rows(super().__getitem__(index), self._columns, self._estimates, self._notes)
        return super().__getitem__(index)

    def to_pandas(self) -> Any:
        """As a DataFrame. What was not recorded is missing there too, not 0."""
        import pandas

        return pandas.DataFrame(self).convert_dtypes()

    def __repr__(self) -> str:
        return blocks_text(self._blocks())

    def _repr_html_(self) -> str:
        return blocks_html(self._blocks())

    def _blocks(self) -> list[Block]:
        if not self:
            return list(self._notes) or ["No rows."]
        shown = self[:_SHOWN]
        notes = [ESTIMATE_KEY] if any(row.get("estimated") for row in shown) else []
        if len(self) > _SHOWN:
            notes.append(f"{len(self) - _SHOWN:,} more rows: slice it, or call to_pandas().")
        return [table_of(shown, self._columns, self._estimates), *notes, *self._notes]


def rows_of(answer: TableAnswer[Any]) -> Rows:
    """What a method of ``Run`` returns for a table command."""
    return Rows(msgspec.to_builtins(answer.rows), answer.columns, notes=answer.notes)


def table_of(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[Column], estimates: Sequence[str] = ()
) -> Table:
    """Rows that have a ``depth`` are a tree, and are indented."""
    cells = format_rows(rows, columns, estimates)
    is_asked = any(isinstance(column, AskedColumn) for column in columns)
    for row, row_cells in zip(rows, cells, strict=True):
        if not is_asked and (depth := row.get("depth")):
            row_cells[0] = _INDENT * depth + row_cells[0].rpartition("/")[2]
    headings = [
        Heading(column.title, "names" if column.unit == "text" else "figures", is_asked)
        for column in columns
    ]
    return Table(headings, cells)
