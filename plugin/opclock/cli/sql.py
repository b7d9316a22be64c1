"""``opclock sql``."""

from typing import Annotated

import typer

from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
    OutputFormat,
    Rank,
    RunName,
    StepNumber,
    open_run,
)
from opclock.cli.output import print_rows
from opclock.model.errors import QueryError
from opclock.query import sql as engine
from opclock.query.summary import diagnostics


def sql(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH... QUERY", help="The run's files or folders, then the query."),
    ] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Describe the views instead.")] = False,
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Ask in SQL about events, kernels, copies, operators, steps and allocations."""
    if schema:
        fields = [column.field for column in engine.SCHEMA_COLUMNS]
        print_rows(engine.schema(), fields, engine.SCHEMA_COLUMNS, output, [])
        return
    if not words or len(words) < 2:
        raise QueryError("give a path and a query, as in: opclock sql trace.json 'from kernels'")
    engine.require_engine()
    trace = open_run(words[:-1], run, clock_hz)
    rows, columns = engine.run_sql(trace, words[-1], step, rank)
    fields = [column.field for column in columns]
    print_rows(rows, fields, columns, output, diagnostics(trace), limit)
