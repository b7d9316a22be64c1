"""``opclock compare``."""

import sys
from enum import Enum
from fnmatch import fnmatchcase
from typing import Annotated, cast

import typer

from opclock.analysis.compare.comparison import COMPARED_BY, CompareBy
from opclock.analysis.compare.gate import check_limits
from opclock.cli.compare_report import print_markdown, print_text
from opclock.cli.options import ClockHz, Limit, Rank, StepNumber, WarmUp, open_run
from opclock.cli.output import print_csv, print_diagnostics, print_json
from opclock.io.storage import real
from opclock.model.errors import InputError
from opclock.model.trace import Trace
from opclock.query.compare import CompareQuery, JudgedComparison, flat_rows, judged_comparison
from opclock.store.discovery import find_runs
from opclock.store.loading import is_folder

THRESHOLD_CROSSED = 1


class Format(str, Enum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"


By = Annotated[str, typer.Option(metavar="|".join(COMPARED_BY), help="What a row is.")]
Depth = Annotated[
    int | None, typer.Option(min=1, help="With --by scope: add up scopes to this depth.")
]
FailAbove = Annotated[
    str | None,
    typer.Option(metavar="5%", help="Exit 1 if the step is significantly slower by more."),
]
FailAboveMemory = Annotated[
    str | None, typer.Option(metavar="5%", help="Exit 1 if the peak memory rises by more.")
]
FailUnclear = Annotated[
    bool, typer.Option("--fail-unclear", help='Exit 1 if the verdict is "cannot tell", too.')
]
Html = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Also write a report that opens offline, pass or fail."),
]
OutputFormat = Annotated[
    Format, typer.Option("--format", help="JSON and CSV hold all rows, in ns per step.")
]
DeviceTime = Annotated[
    bool, typer.Option("--device-time", help="Compare only the time during which kernels ran.")
]


def compare(
    base: Annotated[str, typer.Argument(help="A file, a run's folder, or a folder of repeats.")],
    new: Annotated[str, typer.Argument(help="The same, after the change.")],
    more_base: Annotated[
        list[str] | None,
        typer.Option("--base", metavar="PATH", help="A further base run. Can be repeated."),
    ] = None,
    more_new: Annotated[
        list[str] | None,
        typer.Option("--new", metavar="PATH", help="A further new run. Can be repeated."),
    ] = None,
    by: By = "node",
    depth: Depth = None,
    fail_above: FailAbove = None,
    fail_above_memory: FailAboveMemory = None,
    fail_unclear: FailUnclear = False,
    html: Html = None,
    warm_up: WarmUp = False,
    run: Annotated[
        str | None, typer.Option(help="Which of a folder's runs to read. * matches anything.")
    ] = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    limit: Limit = 20,
    output: OutputFormat = Format.table,
    device_time: DeviceTime = False,
) -> None:
    """Say what changed between two programs, and whether it stands out from the noise."""
    # Loading may take long, so a slip is reported first.
    check_limits(fail_above, fail_above_memory, fail_unclear=fail_unclear)
    query = CompareQuery(
        by=cast(CompareBy, by),
        depth=depth,
        device_time=device_time,
        warm_up=warm_up,
        step=step,
        rank=rank,
    )
    olds = _open_side([base, *(more_base or ())], run, clock_hz)
    news = _open_side([new, *(more_new or ())], run, clock_hz)
    result = judged_comparison(
        olds, news, query, fail_above, fail_above_memory, fail_unclear=fail_unclear
    )
    report(result, olds, news, query, output, limit, html)


def report(
    result: JudgedComparison,
    olds: list[Trace],
    news: list[Trace],
    query: CompareQuery,
    output: Format,
    limit: int,
    html: str | None,
) -> None:
    """Print the comparison, write its report, and exit with the gate's verdict."""
    _print(result, output, limit)
    if output == Format.table and query.by == "scope":
        deeper = f", and at depth {query.depth} its sublayers too" if query.depth else ""
        print(f"Each row holds a layer's own operators{deeper}.")
    if html is not None:
        # Imported here, so that a plain comparison starts no slower.
        from opclock.export import Sides, write_comparison

        write_comparison(Sides(olds, news, query, result.gate), html)
    if result.gate and result.gate.verdict == "fail":
        raise typer.Exit(THRESHOLD_CROSSED)


def _open_side(paths: list[str], pattern: str | None, clock_hz: float | None) -> list[Trace]:
    """Opens the runs of one side. Each path is a run, and so is each run of a folder."""
    runs: dict[tuple[str, ...], tuple[str, str | None]] = {}
    for path in paths:
        found = find_runs(path) if is_folder(path) else []
        chosen = [
            run
            for run in found
            if pattern in (None, run.name) or fnmatchcase(run.name, pattern or "")
        ]
        if found and not chosen:
            names = "".join(f"\n  {run.name}" for run in found)
            raise InputError(path, f"no run's name matches {pattern!r}. Its runs are:{names}")
        if not found:
            runs[real(path),] = path, None
        for run in chosen:
            runs[tuple(real(file.path) for file in run.files)] = path, run.name
    return [open_run([path], name, clock_hz) for path, name in runs.values()]


def _print(result: JudgedComparison, output: Format, limit: int) -> None:
    if output == Format.json:
        print_json(result)
    elif output == Format.csv:
        print_csv(*flat_rows(result.rows))
    elif output == Format.markdown:
        print_markdown(result, limit)
    else:
        print_text(result, limit)
    sys.stdout.flush()
    print_diagnostics(result.diagnostics)
    if result.gate and output != Format.table:
        # Where the report goes to a file, the log must still say why the job ended as it did.
        print(f"opclock: {result.gate.message}", file=sys.stderr)
