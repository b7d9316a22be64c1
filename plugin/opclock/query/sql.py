"""Runs the user's SQL over a run, on DuckDB.

It is never a route: a query can read and write the user's files.
"""

import math
import re
import tempfile
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from opclock.analysis.subset import Subset
from opclock.model.errors import QueryError
from opclock.model.events import is_constant
from opclock.model.trace import Trace
from opclock.query.sql_views import SQL_VIEWS, TABLES, Table
from opclock.query.table import AskedColumn, Column, Unit

SCHEMA_COLUMNS = [
    Column(field, field.capitalize(), "text") for field in ("view", "column", "type", "description")
]
_SMALLEST_COUNT = 0.1
"""A count is shown to two decimals, which would round less than this away."""


class SqlAnswer(NamedTuple):
    rows: list[dict[str, Any]]
    columns: list[Column]


def schema() -> list[dict[str, str]]:
    return [
        {"view": name, "column": field.name, "type": field.type, "description": field.description}
        for name, view in SQL_VIEWS.items()
        for field in view.fields
    ]


def require_engine() -> None:
    try:
        import duckdb  # noqa: F401
        import pyarrow  # noqa: F401
    except ImportError:
        raise QueryError("SQL needs DuckDB and pyarrow: pip install 'opclock[sql]'") from None


def run_sql(
    trace: Trace, query: str, step: int | None = None, rank: int | None = None
) -> SqlAnswer:
    require_engine()
    import duckdb

    Subset(step, rank).check(trace)
    # Left alone, DuckDB spills into the working folder, downloads extensions, and takes Python's
    # variables for tables.
    settings: dict[str, Any] = {"autoinstall_known_extensions": False}
    settings["python_enable_replacements"] = False
    with (
        tempfile.TemporaryDirectory() as scratch,
        duckdb.connect(config=settings | {"temp_directory": scratch}) as connection,
    ):
        connection.execute("set enable_progress_bar = false")
        _create_views(connection, trace, query, {"step": step, "rank": rank})
        try:
            result = connection.execute(query)
            if result is None or not result.description:
                raise QueryError("the query is empty")
            names, values = _distinct([found[0] for found in result.description]), result.fetchall()
        except duckdb.Error as error:
            raise QueryError(
                f"{error}\nThe views are {', '.join(SQL_VIEWS)}: 'opclock sql --schema' lists "
                "their columns."
            ) from None
    rows = [dict(zip(names, map(_plain, row), strict=True)) for row in values]
    columns: list[Column] = [
        AskedColumn(name, name, _unit(name, [row[name] for row in rows])) for name in names
    ]
    return SqlAnswer(rows, columns)


def _create_views(connection: Any, trace: Trace, query: str, chosen: dict[str, int | None]) -> None:
    """Those that the query names, since some take work. All of them if it names none."""
    words = set(re.findall(r"\w+", query.lower()))
    views = {name: view for name, view in SQL_VIEWS.items() if name in words} or SQL_VIEWS
    for name in {name for view in views.values() for name in re.findall(r"\b_\w+", view.source)}:
        _register(connection, name, TABLES[name](trace))
    filters = [f"{name} = {int(value)}" for name, value in chosen.items() if value is not None]
    for name, view in views.items():
        fields = ", ".join(
            f'({field.sql})::{field.type} as "{field.name}"' for field in view.fields
        )
        connection.execute(
            f"create view {name} as from (select {fields} from {view.source}) "
            f"where {' and '.join(filters) or 'true'}"
        )


def _register(connection: Any, name: str, table: Table) -> None:
    """Arrow shares an array's memory. A column that is one value repeated stays one value."""
    import pyarrow

    arrays, constants = {}, ""
    for column, values in table.items():
        if isinstance(values, tuple):
            of = pyarrow.list_(pyarrow.int64()) if values[0] == "list" else values[0]
            arrays[column] = pyarrow.array(values[1], of)
        elif arrays and not np.ma.isMaskedArray(values) and is_constant(values):
            constants += f', {values[0].item()} as "{column}"'
        else:
            arrays[column] = pyarrow.array(values)
    connection.register(f"{name}_arrays", pyarrow.table(arrays))
    connection.execute(f"create view {name} as select *{constants} from {name}_arrays")


def _distinct(names: Sequence[str]) -> list[str]:
    """A join can give two columns one name, and a row is a dictionary."""
    distinct: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in range(2, len(names) + 2))
        taken = {*distinct, *names}
        distinct.append(
            next(new for new in numbered if new not in taken) if name in distinct else name
        )
    return distinct


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    return value if isinstance(value, int | str | None) else str(value)


def _unit(name: str, values: list[Any]) -> Unit:
    """A column's name gives its unit, as in all of opclock's JSON."""
    known = [value for value in values if value is not None]
    if not all(isinstance(value, int | float) for value in known):
        return "text"
    endings: dict[str, Unit] = {
        "_ns": "ns", "_bytes": "bytes", "_bytes_accessed": "bytes", "_bytes_per_s": "bytes/s",
        "_flops": "flops", "_flops_per_s": "flops/s", "_share": "share",
    }  # fmt: skip
    plain: Unit = "text" if any(0 < abs(value) < _SMALLEST_COUNT for value in known) else "count"
    return next((unit for ending, unit in endings.items() if f"_{name}".endswith(ending)), plain)
