"""``opclock record``."""

import re
import shlex
import signal
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from opclock.capture.automatic.launch import record_command
from opclock.capture.files import manifests_in
from opclock.capture.schedule import DEFAULT_STEPS, Schedule
from opclock.cli.output import print_paragraph
from opclock.io import storage
from opclock.model.errors import InputError
from opclock.model.units import format_time
from opclock.query import overview as query
from opclock.store.loading import load_files
from opclock.store.recordings import recordings_among

_FINDINGS_SHOWN = 3


def record(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="As in: python train.py")
    ],
    logdir: Annotated[str, typer.Option("--output", "-o", help="The run's folder.")],
    steps: Annotated[
        str | None,
        typer.Option(
            metavar="FIRST-LAST",
            help="The steps to profile, counted from 0. By default {}-{}.".format(*DEFAULT_STEPS),
        ),
    ] = None,
    every: Annotated[
        int | None, typer.Option(help="Repeat the profile at this interval, in steps.")
    ] = None,
    stacks: Annotated[
        bool, typer.Option("--stacks", help="Also time every Python call in the profiled steps.")
    ] = False,
    on_demand: Annotated[
        bool, typer.Option("--on-demand", help="Profile when 'opclock trigger' asks.")
    ] = False,
) -> None:
    """Run a program as it is, and record its steps. The exit code is the program's."""
    outcome = record_command(
        command,
        logdir,
        steps=parse_steps(steps, every),
        every=every,
        stacks=stacks,
        on_demand=on_demand,
    )
    # Standard output is the program's alone.
    with redirect_stdout(sys.stderr):
        if outcome.captures:
            print_recorded(outcome.captures, logdir, f" A step is {outcome.step}.")
        else:
            print_paragraph(f"opclock: nothing was recorded. {outcome.why_empty}")
    if outcome.exit_code < 0:
        sys.stderr.flush()
        if -outcome.exit_code != signal.SIGKILL:
            signal.signal(-outcome.exit_code, signal.SIG_DFL)
        signal.raise_signal(-outcome.exit_code)
    raise typer.Exit(outcome.exit_code)


def parse_steps(text: str | None, every: int | None = None) -> tuple[int, int] | None:
    steps = None
    if text is not None:
        if not (match := re.fullmatch(r"(\d+)(?:[-,](\d+))?", text)):
            raise typer.BadParameter(f"expected a step or a range such as 10-15, not {text!r}")
        steps = int(match[1]), int(match[2] or match[1])
    try:
        Schedule.of(steps or DEFAULT_STEPS, every)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    return steps


def print_recorded(captures: list[str], logdir: str, remark: str = "") -> None:
    """Print the top findings of these captures, and how to open their run."""
    own_path = logdir
    if recordings := recordings_among(manifests_in(logdir)):
        # The command may have run several programs. The last one is described.
        paths = [[file.path for file in recording.files] for recording in recordings]
        last = max((at for at, own in enumerate(paths) if set(own) & set(captures)), default=0)
        captures = [path for path in captures if path in paths[last]]
        own_path = storage.join(logdir, recordings[last].name)
        remark += f" The folder holds {len(recordings)} recordings, and this is number {last + 1}."
    try:
        result = query.overview(load_files(captures), query.OverviewQuery())
    except InputError as error:
        print_paragraph(f"opclock: what was recorded cannot be read: {error}")
        return
    count = len({step.number for step in result.steps or ()})
    print()
    print_paragraph(f"opclock: recorded {count} step{'s' * (count != 1)}.{remark}")
    for number, finding in enumerate(result.findings[:_FINDINGS_SHOWN], start=1):
        saving = f"{format_time(finding.saving_ns)}, {finding.saving_share:.0%}"
        print_paragraph(f"{number}. {finding.title} (could save at most {saving})", "  ")
    if not result.findings:
        print_paragraph(f"No findings.{_longest_operators(result)}", "  ")
    print(f"Open it with:  opclock view {shlex.quote(logdir)}")
    print(f"Or print it:   opclock overview {shlex.quote(own_path)}")


def _longest_operators(result: query.Overview) -> str:
    if not (result.wall_ns and result.critical_path and result.critical_path.operators):
        return ""
    longest = result.critical_path.operators[:_FINDINGS_SHOWN]
    shares = (f"{row.key} ({row.critical_ns / result.wall_ns:.0%})" for row in longest)
    return f" Longest on the critical path: {', '.join(shares)}."
