"""``opclock ranks``."""

from typing import Annotated

import msgspec
import typer

from opclock.analysis.ranks.spread import SpreadBy
from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
    OutputFormat,
    Paths,
    RunName,
    StepNumber,
    WarmUp,
    open_run,
)
from opclock.cli.output import (
    print_diagnostics,
    print_json,
    print_paragraph,
    print_rows,
    print_table,
)
from opclock.query import ranks as query
from opclock.query.summary import ACTIVITY_TITLES, diagnostics

_OPERATORS_IN_TABLE = 10


def ranks(
    paths: Paths,
    by: Annotated[SpreadBy, typer.Option(help="What one row of operators stands for.")] = "node",
    warm_up: WarmUp = True,
    limit: Limit = 16,
    run: RunName = None,
    step: StepNumber = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Compare a job's ranks: their ledgers, the stragglers, and each operator's spread."""
    trace = open_run(paths, run, clock_hz)
    shown = None if output == Format.json else _OPERATORS_IN_TABLE
    asked = query.RanksQuery(by=by, step=step, warm_up=warm_up, limit=shown)
    result, notes = query.ranks(trace, asked), diagnostics(trace)
    rows = msgspec.to_builtins(result.rows)
    if output == Format.json:
        print_json(query.ranks_record(result) | {"diagnostics": notes})
    elif output == Format.csv:
        fields = [
            *(column.field for column in query.COLUMNS),
            "straggler",
            "cause",
            *ACTIVITY_TITLES,
        ]
        fields.append("incomplete")
        print_rows([row | row["ledger"] for row in rows], fields, query.COLUMNS, output, [])
    else:
        print_paragraph(result.verdict)
        print()
        rows.sort(key=lambda row: -(row["excess_ns"] or 0))
        print_rows(rows, [], query.COLUMNS, output, [], limit)
        if len(rows) > 1:
            print("\nThe operators that differ most. In a collective, the late rank takes least.")
            print_table(msgspec.to_builtins(result.operators), query.OPERATOR_COLUMNS)
    print_diagnostics(notes)
