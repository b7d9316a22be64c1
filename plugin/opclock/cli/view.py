"""``opclock view``."""

import os
import sys
import threading
import webbrowser
from typing import Annotated

import typer

from opclock.cli.options import ClockHz, open_run
from opclock.io import storage
from opclock.model.errors import InputError
from opclock.query.table import printable
from opclock.server.app import App
from opclock.server.paths import PathIndex
from opclock.server.standalone import LOOPBACK, bind
from opclock.store.loading import files_of_recording

_RUNS_NAMED = 5


def view(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files or folders, of one run or several."),
    ],
    together: Annotated[
        bool | None,
        typer.Option(
            "--together/--separate",
            help="Read all paths as one run, or each file as a run. Default: as in a folder.",
            show_default=False,
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 6116, or else any free port.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it in the browser.")] = True,
    clock_hz: ClockHz = None,
) -> None:
    """Open the dashboard on files or folders, without TensorBoard. Only this machine can see it."""
    index = PathIndex(paths, together)
    _check(index, paths, clock_hz)
    server = bind(App(index, clock_hz), port)
    names = list(index.listing().runs)
    more = f" and {len(names) - _RUNS_NAMED:,} more" if len(names) > _RUNS_NAMED else ""
    title = "Runs" if len(names) > 1 else "Run"
    print(printable(f"{title}: {', '.join(names[:_RUNS_NAMED])}{more}"), file=sys.stderr)
    address = f"http://{LOOPBACK}:{server.port}/"
    print(f"opclock is at {address} (Press Ctrl+C to quit)", flush=True)
    if browser and _has_screen():
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.serve_forever()


def _check(index: PathIndex, paths: list[str], clock_hz: float | None) -> None:
    """Raises for a path that cannot be read, as the other commands do.

    The runs in folders are read only when they are opened.
    """
    for path, given in index.files.items():
        if storage.stamp_of(path) is None:
            raise InputError(given, "it is not a regular file, and a server must read it again")
    runs = index.listing().runs.values()
    unread = set(index.files)
    for run in runs:
        if named := unread & {file.path for file in run.files}:
            unread -= named
            open_run([index.files.get(file.path, file.path) for file in run.files], None, clock_hz)
    held = [file.path for run in runs for file in run.files]
    for path in paths:
        whole = storage.absolute(path)
        if whole in index.recordings:
            files_of_recording(path.rstrip("/"))
        elif whole not in index.files and not any(
            held_path.startswith(storage.join(whole, "")) for held_path in held
        ):
            open_run([path], None, clock_hz)


def _has_screen() -> bool:
    """Whether a browser can be shown. If not, Python would start a text one in this terminal."""
    return sys.platform != "linux" or bool(
        {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & {*os.environ}
    )
