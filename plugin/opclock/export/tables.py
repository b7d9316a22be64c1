"""The tables that have one record for each row. Adding one is a function and a line in TABLES."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast, get_args

import msgspec
from msgspec import Struct

from opclock.analysis.offload.breakdown import CallRow
from opclock.analysis.operators.grouping import GroupBy
from opclock.analysis.operators.table import OperatorRow
from opclock.analysis.operators.times import Times
from opclock.analysis.subset import Subset
from opclock.analysis.transfers.copies import TransferBy, TransferRow
from opclock.model.errors import QueryError
from opclock.model.trace import Trace
from opclock.query import calls, transfers
from opclock.query.filters import Filter
from opclock.query.operators import OperatorsQuery, operator_records, record_fields

_ARROW_TYPES = {bool: "bool", int: "int64", float: "float64"}


class Records(NamedTuple):
    rows: list[dict[str, Any]]
    types: dict[str, str]
    """Each field's type in Arrow. A column keeps it where nothing was recorded."""


def _ops(trace: Trace, subset: Subset, by: str | None) -> Records:
    query = OperatorsQuery(by=cast(GroupBy, by or "node"), **subset._asdict())
    types = _types(OperatorRow, record_fields(query))
    if not subset.per_step:
        types |= dict.fromkeys(
            (*Times._fields, "forward_ns", "backward_ns", "recompute_ns"), "int64"
        )
    return Records(operator_records(trace, query), types)


def _calls(trace: Trace, subset: Subset, by: str | None) -> Records:
    if by is not None:
        raise QueryError("the calls table cannot be grouped: leave out --by")
    rows = calls.calls(trace, Filter(**subset._asdict())).rows
    return Records(msgspec.to_builtins(rows), _types(CallRow, calls.FIELDS))


def _transfers(trace: Trace, subset: Subset, by: str | None) -> Records:
    query = transfers.TransfersQuery(by=cast(TransferBy, by or "direction"), **subset._asdict())
    rows = transfers.transfers(trace, query).rows
    return Records(msgspec.to_builtins(rows), _types(TransferRow, transfers.FIELDS))


TABLES: dict[str, Callable[[Trace, Subset, str | None], Records]] = {
    "ops": _ops,
    "calls": _calls,
    "transfers": _transfers,
}


def _types(row: type[Struct], fields: Sequence[str]) -> dict[str, str]:
    declared = {
        field.name: (get_args(field.type) or [field.type])[0]
        for field in msgspec.structs.fields(row)
    }
    return {field: _ARROW_TYPES.get(declared[field], "string") for field in fields}


def records_arrow(records: Records) -> Iterator[Any]:
    import pyarrow

    yield pyarrow.Table.from_pylist(records.rows, pyarrow.schema(records.types))
