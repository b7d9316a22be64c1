"""``opclock memory``."""

from typing import Annotated

import msgspec
import typer

from opclock.analysis.memory.live import MemoryBy
from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
    OutputFormat,
    Paths,
    Rank,
    RunName,
    StepNumber,
    WarmUp,
    open_run,
)
from opclock.cli.output import print_answer, print_diagnostics, print_paragraph, print_rows
from opclock.model.units import format_size, format_time
from opclock.query import memory as query
from opclock.query.summary import diagnostics


def memory(
    paths: Paths,
    by: Annotated[MemoryBy, typer.Option(help="What one row stands for.")] = "operator",
    device: Annotated[
        str | None, typer.Option(help="Such as GPU:0. By default the fullest accelerator.")
    ] = None,
    at_ns: Annotated[
        int | None, typer.Option(help="Show what is live at this time, and not at the peak.")
    ] = None,
    warm_up: WarmUp = True,
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Show a device's peak memory, and what holds it."""
    trace = open_run(paths, run, clock_hz)
    asked = query.MemoryQuery(
        by=by, device=device, at_ns=at_ns, step=step, rank=rank, warm_up=warm_up
    )
    answer = query.memory(trace, asked)
    if output != Format.table:
        print_answer(answer, output, diagnostics(trace))
        return
    if at_ns is not None and answer.live_bytes is not None:
        print(f"Live at {format_time(at_ns)}: {format_size(answer.live_bytes)}")
    print_answer(answer, output, [], limit)
    others = dict.fromkeys(peak.device for peak in answer.devices if peak.device != answer.device)
    if others:
        print_paragraph(f"With --device, there is also {', '.join(others)}.")
    if answer.programs:
        print()
        programs = msgspec.to_builtins(answer.programs)
        print_rows(programs, (), query.PROGRAM_COLUMNS, output, [], limit)
    for finding in answer.findings:
        print()
        print_paragraph(f"{finding.title}. {finding.evidence} {finding.advice}")
    print_diagnostics(diagnostics(trace))
