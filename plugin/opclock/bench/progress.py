"""A progress bar that is drawn between repeats only, so that it never competes with one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, int], None]
"""Takes what is being done, how much of it is done, and of how much."""

_REDRAW_S = 0.1


@contextmanager
def progress_bar(shown: bool) -> Iterator[Report]:
    if not shown:
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        # Or else each line that the function prints would redraw the bar, inside the timer.
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("Starting")
        drawn = 0.0

        def report(stage: str, done: int, total: int) -> None:
            nonlocal drawn
            if time.monotonic() - drawn > _REDRAW_S:
                bar.update(task, description=stage, completed=done, total=total, refresh=True)
                drawn = time.monotonic()

        yield report
