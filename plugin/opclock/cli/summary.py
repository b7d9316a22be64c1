"""``opclock summary``."""

from opclock.analysis.ledger.accounts import Ledger
from opclock.cli.options import (
    ClockHz,
    Format,
    OutputFormat,
    Paths,
    Rank,
    RunName,
    StepNumber,
    open_run,
)
from opclock.cli.output import print_diagnostics, print_record, print_table
from opclock.query.filters import Filter
from opclock.query.run_info import run_info
from opclock.query.summary import summary as summarise
from opclock.query.table import printable
from opclock.render.summary import LEDGER_COLUMNS, ledger_rows, summary_facts


def summary(
    paths: Paths,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Show a run's wall time, kernels, copies and graph, and where each instant went."""
    trace, query = open_run(paths, run, clock_hz), Filter(step=step, rank=rank)
    result = summarise(trace, query)
    if output != Format.table:
        print_record(result, output)
    else:
        info = run_info(trace, query)
        for title, text in summary_facts(result, info):
            print(f"{title:<13}{printable(text)}")
        if result.ledger and result.wall_ns:
            print()
            print_ledger(result.ledger, result.wall_ns, estimated=info.estimated_ledger)
    print_diagnostics(result.diagnostics)


def print_ledger(ledger: Ledger, wall_ns: int, *, estimated: bool = False) -> None:
    print_table(ledger_rows(ledger, wall_ns, estimated=estimated), LEDGER_COLUMNS)
