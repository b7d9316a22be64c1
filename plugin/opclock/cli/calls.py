"""``opclock calls``."""

import msgspec

from opclock.cli.options import (
    ClockHz,
    Format,
    OutputFormat,
    Paths,
    Rank,
    RunName,
    StepNumber,
    open_run,
)
from opclock.cli.output import (
    print_diagnostics,
    print_json,
    print_paragraph,
    print_rows,
    print_table,
)
from opclock.query import calls as query
from opclock.query.filters import Filter
from opclock.query.summary import diagnostics
from opclock.query.table import printable

_EXPLAINED = 10


def calls(
    paths: Paths,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Split each offload call into copies, device execution, CPU work and a remainder."""
    trace = open_run(paths, run, clock_hz)
    result = query.calls(trace, Filter(step=step, rank=rank))
    notes = diagnostics(trace)
    if output == Format.csv:
        print_rows(msgspec.to_builtins(result.rows), query.FIELDS, query.COLUMNS, output, notes)
        return
    if output == Format.json:
        print_json({"rows": result.rows, "engines": result.engines, "diagnostics": notes})
    else:
        _print_explained(result)
    print_diagnostics(notes)


def _print_explained(result: query.Calls) -> None:
    if result.rows:
        rows = msgspec.to_builtins(result.rows)
        print_table(rows, query.COLUMNS, estimates=query.ESTIMATES)
    else:
        print("No host node in this run hands a compiled program to a device.")
    for row in result.rows[:_EXPLAINED]:
        print(f"\n{printable(row.name)}")
        print_paragraph(row.explanation, "  ")
    if result.engines:
        print()
        print_table(msgspec.to_builtins(result.engines), query.ENGINE_COLUMNS)
