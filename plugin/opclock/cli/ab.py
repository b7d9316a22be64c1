"""``opclock ab``."""

import math
import os
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from typing import Annotated, cast

import typer

from opclock.analysis.compare.comparison import CompareBy, headline_time
from opclock.analysis.compare.difference import Change
from opclock.analysis.compare.gate import check_limits, parse_threshold
from opclock.analysis.compare.pairs import FEWEST_PAIRS, steps_until_decided
from opclock.analysis.compare.series import Series
from opclock.capture.automatic.launch import record_command
from opclock.cli.compare import (
    By,
    Depth,
    DeviceTime,
    FailAbove,
    FailAboveMemory,
    FailUnclear,
    Format,
    Html,
    OutputFormat,
    report,
)
from opclock.cli.options import Limit, WarmUp
from opclock.cli.record import parse_steps
from opclock.io import storage
from opclock.model.errors import InputError, QueryError
from opclock.model.trace import Trace
from opclock.query.compare import CompareQuery, judged_comparison
from opclock.store.loading import load_files

_SIDES = ("base", "new")
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_LINES_QUOTED = 20
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


def ab(
    base: Annotated[str, typer.Argument(help="A shell command, as in 'python old/train.py'.")],
    new: Annotated[str, typer.Argument(help="The same, after the change.")],
    fail_above: FailAbove = None,
    fail_above_memory: FailAboveMemory = None,
    fail_unclear: FailUnclear = False,
    budget: Annotated[
        str, typer.Option(metavar="90s|5m|1h", help="The most time to spend recording.")
    ] = "5m",
    steps: Annotated[
        str | None,
        typer.Option(metavar="FIRST-LAST", help="The steps to profile, as for 'opclock record'."),
    ] = None,
    logdir: Annotated[
        str | None, typer.Option("--output", "-o", help="Keep the runs in this folder.")
    ] = None,
    by: By = "node",
    depth: Depth = None,
    device_time: DeviceTime = False,
    warm_up: WarmUp = False,
    html: Html = None,
    limit: Limit = 20,
    output: OutputFormat = Format.table,
) -> None:
    """Record two programs in turns, until it is clear whether the new one is slower."""
    query = CompareQuery(
        by=cast(CompareBy, by), depth=depth, device_time=device_time, warm_up=warm_up, paired=True
    )
    # Recording takes minutes, so slips are reported first.
    query.check()
    check_limits(fail_above, fail_above_memory, fail_unclear=fail_unclear)
    budget_s, window = parse_budget(budget), parse_steps(steps)
    for side in _SIDES if logdir else ():
        if storage.is_folder(earlier := storage.join(logdir or "", side)):
            raise InputError(earlier, "it exists already. Choose another folder, or remove it.")
    with ExitStack() as stack:
        folder = logdir or stack.enter_context(tempfile.TemporaryDirectory(prefix="opclock-ab-"))
        runs = _Runs((base, new), folder, window, query, budget_s)
        runs.record_until_decided(parse_threshold(fail_above or 0))
        olds, news = runs.pairs()
        result = judged_comparison(
            olds, news, query, fail_above, fail_above_memory, fail_unclear=fail_unclear
        )
        report(result, olds, news, query, output, limit, html)


def parse_budget(text: str) -> float:
    """Seconds, from ``90s``, ``5m`` or ``1.5h``."""
    found = re.fullmatch(r"(\d+\.?\d*) *([smh])", text.strip())
    if not found or not 0 < (seconds := float(found[1]) * _SECONDS[found[2]]) < math.inf:
        raise QueryError(f"{text!r} is not a budget: write it as 90s, 5m or 1h")
    return seconds


class _Runs:
    """The runs of both commands, in the order of their pairs."""

    def __init__(
        self,
        commands: tuple[str, str],
        folder: str,
        steps: tuple[int, int] | None,
        query: CompareQuery,
        budget_s: float,
    ) -> None:
        self._commands = commands
        self._folder = folder
        self._steps = steps
        self._query = query
        self._budget_s = budget_s
        self._began = time.monotonic()
        self._traces: tuple[list[Trace], list[Trace]] = [], []

    def record_until_decided(self, threshold: float) -> None:
        try:
            for step in steps_until_decided(self._record, threshold):
                self._say(step)
        except TimeoutError:
            print(f"opclock: the budget is spent, after {self._spent_s():.0f} s.", file=sys.stderr)

    def pairs(self) -> tuple[list[Trace], list[Trace]]:
        """Without a run whose partner the budget had no room for."""
        olds, news = self._traces
        count = min(len(olds), len(news))
        if not count:
            raise QueryError(
                f"the budget ended before both programs had run once. A verdict takes at least "
                f"{FEWEST_PAIRS} runs of each: raise --budget, or end the programs after the "
                "profiled steps."
            )
        return olds[:count], news[:count]

    def _spent_s(self) -> float:
        return time.monotonic() - self._began

    def _record(self, side: int) -> Series:
        """Run one side once, and return its step time."""
        left_s = self._budget_s - self._spent_s()
        if left_s <= 0:
            raise TimeoutError
        command, traces = self._commands[side], self._traces[side]
        logdir = storage.join(self._folder, _SIDES[side], f"{len(traces) + 1:03}")
        shell = [os.environ["COMSPEC"], "/c"] if os.name == "nt" else ["sh", "-c"]
        with tempfile.TemporaryFile() as log:
            outcome = record_command(
                [*shell, command], logdir, output=log, timeout_s=left_s, steps=self._steps
            )
            if outcome.exit_code or not outcome.captures:
                log.seek(0)
                lines = _COLOURS.sub("", log.read().decode(errors="replace")).splitlines()[
                    -_LINES_QUOTED:
                ]
                cause = f"nothing was recorded. {outcome.why_empty}"
                if outcome.exit_code:
                    cause = f"it ended with exit code {outcome.exit_code}."
                quoted = [f"{cause} Its output ends:", *lines] if lines else [cause]
                raise InputError(command, "\n  ".join(quoted))
        trace = load_files(outcome.captures)
        traces.append(trace)
        return headline_time(
            _SIDES[side], trace, self._query.subset, device_time=self._query.device_time
        )

    def _say(self, step: Change) -> None:
        said = f"{len(self._traces[0])} pairs in {self._spent_s():.0f} s"
        if step.change_share is not None:
            said += f": {step.change_share:+.1%}"
        if step.base_ns and step.low_ns is not None and step.high_ns is not None:
            said += f" ({step.low_ns / step.base_ns:+.1%} to {step.high_ns / step.base_ns:+.1%})"
        print(f"opclock: {said}", file=sys.stderr, flush=True)
