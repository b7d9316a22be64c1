"""``opclock kernels``."""

from typing import Annotated

import typer

from opclock.analysis.kernels.table import KernelsBy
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
from opclock.query import kernels as query
from opclock.query.summary import diagnostics


def kernels(
    paths: Paths,
    by: Annotated[KernelsBy, typer.Option(help="What one row stands for.")] = "name",
    search: Annotated[
        str, typer.Option(help="Words that a row's name, kind or operator types must hold.")
    ] = "",
    per_step: Annotated[bool, typer.Option("--per-step", help="The mean of one step.")] = False,
    warm_up: WarmUp = True,
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """List the kernels that ran on the devices, with the operators that launched them."""
    trace = open_run(paths, run, clock_hz)
    asked = query.KernelsQuery(
        by=by, search=search, per_step=per_step, warm_up=warm_up, step=step, rank=rank
    )
    print_answer(query.for_text(query.kernels(trace, asked)), output, diagnostics(trace), limit)
