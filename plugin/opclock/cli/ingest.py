"""``opclock ingest``."""

from typing import Annotated

import msgspec
import typer

from opclock.cli.options import ClockHz, Format, Limit, OutputFormat
from opclock.cli.output import print_rows
from opclock.cli.progress import showing
from opclock.io.source import ReadOptions
from opclock.model.errors import InputError
from opclock.query.table import Column

_COLUMNS = (
    Column("run", "Run", "text"),
    Column("status", "Status", "text"),
    Column("files", "Files", "count"),
    Column("decoded", "Decoded now", "count"),
    Column("ranks", "Ranks", "count"),
    Column("events", "Events", "count"),
)


def ingest(
    logdir: Annotated[str, typer.Argument(help="A folder of runs, searched to any depth.")],
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Use this Dask cluster. Its workers must see LOGDIR and $OPCLOCK_CACHE.",
        ),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Local processes. By default, one for each core.")
    ] = None,
    limit: Limit = 30,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Read every run into the cache ahead of time. If interrupted, run it again to resume."""
    # Here, so that the other commands start no slower.
    from opclock.ingest.coordinator import Ingestion
    from opclock.ingest.workers import DaskWorkers, LocalWorkers
    from opclock.io.worker import usable_cores

    if scheduler and jobs:
        raise typer.BadParameter("--jobs is for local cores; a cluster has its own workers")
    ingestion = Ingestion(logdir, ReadOptions(clock_hz))
    workers = DaskWorkers(scheduler) if scheduler else LocalWorkers(jobs or usable_cores())
    try:
        with showing(lambda: ingestion.doing):
            rows = ingestion.run(workers)
    finally:
        workers.close()
    fields = [column.field for column in _COLUMNS]
    notes = list(ingestion.diagnostics)
    print_rows(msgspec.to_builtins(rows), fields, _COLUMNS, output, notes, limit)
    if all(row.status == "failed" for row in rows):
        raise InputError(logdir, "none of its runs could be prepared")
