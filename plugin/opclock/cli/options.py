"""The arguments that the commands share."""

from enum import Enum
from typing import Annotated

import typer

from opclock.cli.progress import describe_load, showing
from opclock.io.source import ReadOptions
from opclock.model.trace import Trace
from opclock.store.loading import load_paths
from opclock.store.progress import Progress, reporting_to


class Format(str, Enum):
    table = "table"
    json = "json"
    csv = "csv"


Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Files or folders. Together they are one run."),
]
OutputFormat = Annotated[
    Format, typer.Option("--format", help="JSON and CSV hold all rows, in nanoseconds.")
]
RunName = Annotated[str | None, typer.Option("--run", help="Which of a folder's runs to read.")]
ClockHz = Annotated[
    float | None, typer.Option(min=1, help="The device's clock rate. Overrides the file's.")
]
StepNumber = Annotated[int | None, typer.Option("--step", help="Only this step.")]
Rank = Annotated[int | None, typer.Option(help="Only this rank.")]
WarmUp = Annotated[bool, typer.Option(help="Count the steps that were found to be warm-up.")]
PeakFlops = Annotated[
    str | None, typer.Option(help="The device's peak for every precision, such as 989TFLOP/s.")
]
PeakBandwidth = Annotated[
    str | None, typer.Option(help="The bandwidth of the device's memory, such as 3.35TB/s.")
]
Limit = Annotated[int, typer.Option(min=0, help="Rows to print in a table; 0 for all.")]


def open_run(paths: list[str], run: str | None, clock_hz: float | None) -> Trace:
    progress = Progress()
    with reporting_to(progress), showing(lambda: describe_load(progress)):
        return load_paths(paths, run, ReadOptions(clock_hz))
