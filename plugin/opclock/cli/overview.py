"""``opclock overview``."""

from typing import Annotated

import msgspec
import typer

from opclock.analysis.steps.drift import Shift
from opclock.cli.options import (
    ClockHz,
    Format,
    OutputFormat,
    Paths,
    Rank,
    RunName,
    StepNumber,
    WarmUp,
    open_run,
)
from opclock.cli.output import print_diagnostics, print_paragraph, print_record, print_table
from opclock.cli.summary import print_ledger
from opclock.model.units import format_time
from opclock.query import overview as query
from opclock.query.run_info import run_info
from opclock.query.summary import diagnostics
from opclock.query.table import Column

_CRITICAL_COLUMNS = (
    Column("key", "On the critical path (inferred)", "text"),
    Column("critical_ns", "Time", "ns"),
)
_IDLE_COLUMNS = (
    Column("name", "Idle time lies in", "text"),
    Column("kind", "Innermost", "text"),
    Column("time_ns", "Time", "ns"),
)
_LAUNCHES_SHOWN = 3


def overview(
    paths: Paths,
    device: Annotated[
        str | None, typer.Option(help="Give the steps' ledgers for this device.")
    ] = None,
    warm_up: WarmUp = True,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Say where the step went: findings, the ledger, the critical path and drift."""
    trace = open_run(paths, run, clock_hz)
    asked = query.OverviewQuery(device=device, warm_up=warm_up, step=step, rank=rank)
    result, notes = query.overview(trace, asked), diagnostics(trace)
    if output != Format.table:
        print_record(
            msgspec.to_builtins(result) | {"diagnostics": msgspec.to_builtins(notes)}, output
        )
    elif result.wall_ns and result.ledger:
        _print_findings(result)
        estimated = run_info(trace, asked).estimated_ledger
        print_ledger(result.ledger, result.wall_ns, estimated=estimated)
        _print_details(result)
    else:
        print("This profile has no timestamps, so it has no overview. See 'opclock ops'.")
    print_diagnostics(notes)


def _print_findings(result: query.Overview) -> None:
    for number, finding in enumerate(result.findings, start=1):
        saving = f"{format_time(finding.saving_ns)}, {finding.saving_share:.0%}"
        saving = "" if finding.link.view == "memory" else f" (could save at most {saving})"
        print_paragraph(f"{number}. {finding.title}{saving}")
        print_paragraph(f"{finding.evidence} {finding.advice}", "   ")
        if (predicted := finding.prediction) and finding.predicted_saving_ns is not None:
            limit = f" The limit is then {predicted.limit}." if predicted.limit else ""
            saving = format_time(finding.predicted_saving_ns)
            print_paragraph(f"A replay saves ~{saving} {predicted.assumes}.{limit}", "   ")
    print("" if result.findings else "No findings.\n")


def _print_details(result: query.Overview) -> None:
    if result.reconciliation:
        print()
        print_paragraph(result.reconciliation.explanation)
    if result.idle_in:
        print()
        print_table(msgspec.to_builtins(result.idle_in), _IDLE_COLUMNS)
    if result.critical_path and result.critical_path.operators:
        print()
        print_table(msgspec.to_builtins(result.critical_path.operators), _CRITICAL_COLUMNS)
    if result.costly_launches:
        print("\nThese cost more to launch than to run:")
    for row in result.costly_launches[:_LAUNCHES_SHOWN]:
        print_paragraph(f"{row.name}: {row.reason}", "  ")
    moved = [("Step time", shift) for shift in result.step_shifts]
    moved += [
        (series.name, shift)
        for series in result.operator_series
        for shift in series.shifts
        if shift.kind != "warmup"
    ]
    if moved and result.steps:
        print()
        for subject, shift in moved:
            print_paragraph(
                f"{subject}: {_describe(shift, [step.number for step in result.steps])}"
            )


def _describe(shift: Shift, numbers: list[int]) -> str:
    change = f"from {format_time(shift.before)} to {format_time(shift.after)}"
    if shift.kind == "warmup":
        return (
            f"warms up until step {numbers[shift.end - 1]}, {change}. --no-warm-up leaves that out."
        )
    return (
        f"{'drifts' if shift.kind == 'drift' else 'jumps'} {change} at step {numbers[shift.start]}."
    )
