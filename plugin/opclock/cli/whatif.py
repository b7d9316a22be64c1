"""``opclock whatif``."""

from typing import Annotated

import msgspec
import typer

from opclock.cli.options import (
    ClockHz,
    Format,
    OutputFormat,
    Paths,
    PeakBandwidth,
    PeakFlops,
    Rank,
    RunName,
    StepNumber,
    WarmUp,
    open_run,
)
from opclock.cli.output import print_answer, print_diagnostics, print_paragraph, print_table
from opclock.model.units import format_time
from opclock.query import whatif as query
from opclock.query.summary import diagnostics


def whatif(
    paths: Paths,
    scale: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT=FACTOR",
            help="Multiply durations: 0.5 is twice as fast. WHAT is kernels, host, python, launch, "
            "input, communication, h2d, d2h, kernel:TEXT, or a row of the table such as type:NAME, "
            "scope:NAME, kind:NAME, region:NAME or function:NAME.",
        ),
    ] = None,
    change: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="cuda-graph, prefetch, hide-copies, no-straggler, no-sync, no-sync:OPERATOR, "
            "roof or roof:WHAT.",
        ),
    ] = None,
    peak_flops: PeakFlops = None,
    peak_bandwidth: PeakBandwidth = None,
    per_step: Annotated[bool, typer.Option("--per-step", help="The mean of one step.")] = False,
    warm_up: WarmUp = True,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Predict what a change would save. With none, rank what is worth speeding up."""
    trace = open_run(paths, run, clock_hz)
    asked = query.WhatIfQuery(
        scale=tuple(scale or ()),
        change=tuple(change or ()),
        peak_flops=peak_flops,
        peak_bandwidth=peak_bandwidth,
        per_step=per_step,
        warm_up=warm_up,
        step=step,
        rank=rank,
    )
    answer, notes = query.whatif(trace, asked), diagnostics(trace)
    if output != Format.table:
        print_answer(answer, output, notes)
        return
    if scale or change:
        _print_prediction(answer)
    else:
        _print_ranking(answer)
    print()
    for note in (_trust(answer), *answer.notes):
        print_paragraph(note)
    print_diagnostics(notes)


def _print_prediction(answer: query.WhatIf) -> None:
    share = abs(answer.saving_ns) / answer.measured_ns
    print_paragraph(
        f"Wall time: {format_time(answer.measured_ns)} measured, "
        f"~{format_time(answer.predicted_ns)} predicted "
        f"({share:.1%} {'less' if answer.saving_ns >= 0 else 'more'})."
    )
    if answer.measured_step_ns and answer.predicted_step_ns is not None:
        print_paragraph(
            f"Mean step: {format_time(answer.measured_step_ns)} measured, "
            f"~{format_time(answer.predicted_step_ns)} predicted."
        )
    if answer.limit:
        print_paragraph(f"The limit is then {answer.limit.words}.")
    print("\nEach change by itself:" if len(answer.rows) > 1 else "")
    _print_rows(answer.rows, with_factor=True)


def _print_ranking(answer: query.WhatIf) -> None:
    limit = f" The limit is {answer.limit.words}." if answer.limit else ""
    print_paragraph(f"Wall time: {format_time(answer.measured_ns)}.{limit}")
    print("\nTwice as fast (--scale WHAT=0.5):")
    _print_rows(answer.rows, with_factor=False)
    if answer.named_changes:
        print("\nNamed changes (--change WHAT):")
        _print_rows(answer.named_changes, with_factor=False)


def _print_rows(rows: list[query.WhatIfRow], *, with_factor: bool) -> None:
    columns = [column for column in query.COLUMNS if with_factor or column.field != "factor"]
    marked = [fields | {"estimated": True} for fields in msgspec.to_builtins(rows)]
    print_table(marked, columns, ["saving_ns"])


def _trust(answer: query.WhatIf) -> str:
    inferred = (
        ""
        if answer.inferred_share is None
        else f", and {answer.inferred_share:.1%} of its dependencies are inferred"
    )
    return (
        f"With no change the replay is off by {abs(answer.replay_error):.1%}{inferred}. "
        "It does not know contention."
    )
