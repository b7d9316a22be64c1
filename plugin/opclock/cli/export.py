"""``opclock export``."""

import sys
from enum import Enum
from typing import Annotated

import typer

from opclock.cli.options import ClockHz, Paths, Rank, RunName, StepNumber, open_run
from opclock.cli.output import print_diagnostics
from opclock.export import ExportQuery, write_export
from opclock.model.errors import QueryError
from opclock.query.summary import diagnostics


class FileFormat(str, Enum):
    html = "html"
    chrome = "chrome"
    dot = "dot"
    json = "json"
    csv = "csv"
    parquet = "parquet"


def export(
    paths: Paths,
    file_format: Annotated[
        FileFormat,
        typer.Option(
            "--format",
            help="html: a report that opens offline. chrome: the timeline, for Perfetto. "
            "dot, json: the graph. csv, parquet: a table.",
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Gzipped if it ends in .gz. - is standard output.",
        ),
    ] = "-",
    table: Annotated[
        str | None, typer.Option(help="ops (the default), events, calls or transfers.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="What one row stands for, as in ops and transfers.")
    ] = None,
    per_step: Annotated[
        bool, typer.Option("--per-step", help="The mean of one step, in place of totals.")
    ] = False,
    steps: Annotated[
        str | None,
        typer.Option(metavar="3,7-9", help="The steps of a report's timeline. Default: what fits."),
    ] = None,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
) -> None:
    """Write a report, or the timeline, the graph or a table for other tools."""
    query = ExportQuery(
        format=file_format.value,
        table=table,
        by=by,
        steps=steps,
        per_step=per_step,
        step=step,
        rank=rank,
    )
    query.check()
    if query.format in ("parquet", "html") and output == "-" and sys.stdout.isatty():
        raise QueryError(f"{query.format} is not for a terminal: name a file with -o")
    trace = open_run(paths, run, clock_hz)
    write_export(trace, query, None if output == "-" else output)
    print_diagnostics(diagnostics(trace))
