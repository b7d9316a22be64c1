"""``opclock export``."""

import sys
from enum import Enum
from typing import Annotated

import typer

from opclock.cli.options import ClockHz, Paths, Rank, RunName, StepNumber, open_run
from opclock.cli.output import print_diagnostics
from opclock.model.errors import QueryError
from opclock.query.export import ExportQuery, write_export
from opclock.query.summary import diagnostics


class FileFormat(str, Enum):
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
            help="chrome: the timeline, for Perfetto. dot, json: the graph. csv, parquet: a table.",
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
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
) -> None:
    """Write the timeline, the graph or a table in a format that other tools read."""
    query = ExportQuery(
        format=file_format.value, table=table, by=by, per_step=per_step, step=step, rank=rank
    )
    query.check()
    if query.format == "parquet" and output == "-" and sys.stdout.isatty():
        raise QueryError("Parquet is not text: name a file with -o")
    trace = open_run(paths, run, clock_hz)
    write_export(trace, query, None if output == "-" else output)
    print_diagnostics(diagnostics(trace))
