"""``opclock roofline``."""

from typing import Annotated

import typer

from opclock.analysis.efficiency.roofline import RooflineBy
from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
    OutputFormat,
    Paths,
    PeakBandwidth,
    PeakFlops,
    Rank,
    RunName,
    StepNumber,
    WarmUp,
    open_run,
)
from opclock.cli.output import print_answer
from opclock.query import roofline as query
from opclock.query.summary import diagnostics


def roofline(
    paths: Paths,
    by: Annotated[RooflineBy | None, typer.Option(help="What one row stands for.")] = None,
    device: Annotated[str | None, typer.Option(help="Only calls on this device.")] = None,
    peak_flops: PeakFlops = None,
    peak_bandwidth: PeakBandwidth = None,
    per_step: Annotated[
        bool, typer.Option("--per-step", help="The mean of one step, in place of totals.")
    ] = False,
    warm_up: WarmUp = True,
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Show how close operators come to their device's peak FLOP/s and bandwidth."""
    trace = open_run(paths, run, clock_hz)
    asked = query.RooflineQuery(
        by=by,
        device=device,
        peak_flops=peak_flops,
        peak_bandwidth=peak_bandwidth,
        per_step=per_step,
        warm_up=warm_up,
        step=step,
        rank=rank,
    )
    print_answer(query.roofline(trace, asked), output, diagnostics(trace), limit)
