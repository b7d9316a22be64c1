"""``opclock source``."""

from typing import Annotated

import typer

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
from opclock.cli.output import print_answer
from opclock.query import source as query
from opclock.query.summary import diagnostics


def source(
    paths: Paths,
    libraries: Annotated[
        bool, typer.Option("--libraries", help="Give the frames of libraries rows of their own.")
    ] = False,
    per_step: Annotated[bool, typer.Option("--per-step", help="The mean of one step.")] = False,
    warm_up: WarmUp = True,
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """List the Python functions, with their own time, their operators' and their kernels'."""
    trace = open_run(paths, run, clock_hz)
    asked = query.SourceQuery(
        libraries=libraries, step=step, rank=rank, per_step=per_step, warm_up=warm_up
    )
    print_answer(query.source(trace, asked), output, diagnostics(trace), limit)
