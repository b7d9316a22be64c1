"""``opclock collectives``."""

from typing import Annotated

import msgspec
import typer

from opclock.analysis.collectives.table import CollectivesBy
from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
    OutputFormat,
    Paths,
    Rank,
    RunName,
    StepNumber,
    WarmUp,
    open_run,
)
from opclock.cli.output import print_answer, print_diagnostics, print_json, print_rows
from opclock.query import collectives as query
from opclock.query.summary import diagnostics


def collectives(
    paths: Paths,
    by: Annotated[CollectivesBy, typer.Option(help="What one row stands for.")] = "type",
    per_step: Annotated[bool, typer.Option("--per-step", help="The mean of one step.")] = False,
    warm_up: WarmUp = True,
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """List the collectives, with their bandwidth, exposed time and the rank that arrives last."""
    trace = open_run(paths, run, clock_hz)
    asked = query.CollectivesQuery(by=by, step=step, rank=rank, per_step=per_step, warm_up=warm_up)
    answer, notes = query.collectives(trace, asked), diagnostics(trace)
    fields = msgspec.to_builtins(answer)
    if output == Format.json:
        del fields["columns"], fields["arrival_columns"]
        print_json(fields | {"diagnostics": notes})
    else:
        print_answer(answer, output, [], limit)
        if output == Format.table and answer.arrivals:
            print()
            print_rows(fields["arrivals"], (), answer.arrival_columns, output, [], limit)
    print_diagnostics(notes)
