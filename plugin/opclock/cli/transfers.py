"""``opclock transfers``."""

from typing import Annotated

import msgspec
import typer

from opclock.analysis.transfers.copies import TransferBy
from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
    OutputFormat,
    Paths,
    Rank,
    RunName,
    StepNumber,
    open_run,
)
from opclock.cli.output import print_diagnostics, print_json, print_rows, print_table
from opclock.query import transfers as query
from opclock.query.summary import diagnostics


def transfers(
    paths: Paths,
    by: Annotated[TransferBy, typer.Option(help="What one row stands for.")] = "direction",
    bandwidth: Annotated[
        str | None, typer.Option(help="Such as 12GB/s. Times the copies that were not recorded.")
    ] = None,
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """List the copies, with their bytes, bandwidth and the time not hidden behind computation."""
    trace = open_run(paths, run, clock_hz)
    asked = query.TransfersQuery(by=by, bandwidth=bandwidth, step=step, rank=rank)
    result = query.transfers(trace, asked)
    notes = diagnostics(trace) + result.diagnostics
    if output == Format.json:
        print_json({"rows": result.rows, "fits": result.fits, "diagnostics": notes})
    else:
        print_rows(msgspec.to_builtins(result.rows), query.FIELDS, query.COLUMNS, output, [], limit)
    if output == Format.table and result.fits:
        print("\nFitted to the run's copies: time = latency + bytes / bandwidth")
        print_table(msgspec.to_builtins(result.fits), query.FIT_COLUMNS)
    print_diagnostics(notes)
