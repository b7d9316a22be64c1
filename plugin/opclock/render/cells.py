"""The values of a table, each in its column's unit."""

from collections.abc import Mapping, Sequence
from typing import Any

from opclock.model.units import format_flops, format_rate, format_size, format_time
from opclock.query.table import Column, printable

NOT_RECORDED = "–"
ESTIMATE_KEY = "~ marks an estimate."


def format_rows(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[Column], estimates: Sequence[str] = ()
) -> list[list[str]]:
    """In an estimated row, ``estimates`` or else all times are marked."""
    marked = estimates or [column.field for column in columns if column.unit == "ns"]
    return [
        [
            format_cell(
                row.get(column.field), column, row.get("estimated") and column.field in marked
            )
            for column in columns
        ]
        for row in rows
    ]


def format_cell(value: Any, column: Column, estimated: object = False) -> str:
    if value is None:
        return NOT_RECORDED
    if estimated:
        return f"~{format_cell(value, column)}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if column.unit == "text":
        text = printable(str(value))
        return text if len(text) <= 160 else f"{text[:100]}…{text[-59:]}"
    if column.unit == "ns":
        return format_time(value)
    if column.unit == "share":
        return "<0.1%" if 0 < value < 0.0005 else f"{value:,.1%}"
    if column.unit == "bytes":
        return format_size(value)
    if column.unit == "bytes/s":
        return format_rate(value)
    if column.unit in ("flops", "flops/s"):
        return format_flops(value, "FLOP" if column.unit == "flops" else "FLOP/s")
    number = f"{value:,}" if isinstance(value, int) else f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{number}×" if column.unit == "ratio" else number
