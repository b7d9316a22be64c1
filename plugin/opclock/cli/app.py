"""The ``opclock`` command."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from opclock import __version__
from opclock.cli.streams import guard_streams, output_failure
from opclock.model.errors import InputError, QueryError

UNUSABLE_INPUT = 2
UNEXPECTED_ERROR = 3
COMMANDS = (
    "record", "trigger", "view", "summary", "overview", "ops", "kernels", "roofline", "calls",
    "transfers", "plan", "ranks", "collectives", "memory", "source", "whatif", "compare", "ab",
    "sql", "export", "bench", "ingest",
)  # fmt: skip
"""Each is the function of that name, in the module of that name."""


def build_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_main_options)
    for name in commands:
        app.command()(getattr(import_module(f"opclock.cli.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"opclock {__version__}")
        raise typer.Exit


def _main_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Where a model's time goes, operator by operator, on the CPU and the accelerator."""


def main() -> None:
    guard_streams()
    # Importing every command would take as long as reopening a run.
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    if asked not in (["bench"], ["record"], ["ab"]) and "numpy" not in sys.modules:
        _start_lightly()
    try:
        build_app(asked or COMMANDS)()
    except SystemExit:
        if failure := output_failure():
            _refuse(f"standard output cannot be written: {failure.strerror}")
        raise
    except (InputError, QueryError) as error:
        _refuse(str(error))
    except Exception as error:
        # Python's own code for this is 1, which would pass for a failed gate.
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(UNEXPECTED_ERROR)


def _refuse(message: str) -> NoReturn:
    from opclock.query.table import printable

    print("opclock:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(UNUSABLE_INPUT)


def _start_lightly() -> None:
    """For a process that runs none of the user's code."""
    # Nothing here multiplies large matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nearly all that imports and loading make is kept to the end.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
