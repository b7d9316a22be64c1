"""The ``opclock`` command."""

import io
import sys
from typing import Annotated

import typer

from opclock import __version__
from opclock.cli.bench import bench
from opclock.cli.calls import calls
from opclock.cli.compare import compare
from opclock.cli.export import export
from opclock.cli.ingest import ingest
from opclock.cli.ops import ops
from opclock.cli.overview import overview
from opclock.cli.plan import plan
from opclock.cli.ranks import ranks
from opclock.cli.summary import summary
from opclock.cli.transfers import transfers
from opclock.cli.view import view
from opclock.model.errors import InputError, QueryError
from opclock.query.table import printable

UNUSABLE_INPUT = 2

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    view,
    summary,
    overview,
    ops,
    calls,
    transfers,
    plan,
    ranks,
    compare,
    export,
    bench,
    ingest,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"opclock {__version__}")
        raise typer.Exit


@app.callback()
def _main_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Where a model's time goes, operator by operator, on the CPU and the accelerator."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A name or a unit that the terminal's encoding lacks must not end the command.
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, QueryError) as error:
        lines = map(printable, str(error).split("\n"))
        print("opclock:", "\n".join(lines), file=sys.stderr)
        sys.exit(UNUSABLE_INPUT)
