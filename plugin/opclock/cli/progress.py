"""One line of progress on standard error: only on a terminal, and only once work proves slow."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opclock.store.progress import Progress

_SLOW_S = 1.0
_REDRAW_S = 0.2


@contextmanager
def showing(describe: Callable[[], str]) -> Iterator[None]:
    """The line is wiped when the work ends."""
    if not sys.stderr.isatty():
        yield
        return
    ended = threading.Event()
    thread = threading.Thread(target=_draw, args=(describe, ended), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def describe_load(progress: Progress) -> str:
    report = progress.report()
    if report.stage != "reading":
        return {"linking": "Linking", "caching": "Saving to the cache"}.get(report.stage, "Opening")
    number = min(report.files_read + 1, report.files)
    which = f" file {number:,} of {report.files:,}" if report.files > 1 else ""
    return f"Reading{which}: {report.share_read:.0%}" if report.share_read else f"Reading{which}"


def _draw(describe: Callable[[], str], ended: threading.Event) -> None:
    began, width = time.monotonic(), 0
    while not ended.wait(_REDRAW_S if width else _SLOW_S):
        line = f"{describe()} ({time.monotonic() - began:.0f} s)"
        line = line[: shutil.get_terminal_size().columns - 1]
        width = max(width, len(line))
        print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)
    if width:
        print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
