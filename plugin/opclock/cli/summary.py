"""``opclock summary``."""

from opclock.analysis.ledger import Ledger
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
from opclock.model.units import format_size, format_time
from opclock.query.filters import Filter
from opclock.query.summary import ACTIVITY_TITLES, Summary
from opclock.query.summary import summary as summarise
from opclock.query.table import Column, printable

_SOURCES_SHOWN = 5
_COPY_TITLES = {"h2d": "To device", "d2h": "To host", "d2d": "On device", "other": "Other copies"}
_LEDGER_COLUMNS = (
    Column("title", "Wall time went to", "text"),
    Column("ns", "Time", "ns"),
    Column("share", "Share", "share"),
)


def summary(
    paths: Paths,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """Show a run's wall time, kernels, copies and graph, and where each instant went."""
    result = summarise(open_run(paths, run, clock_hz), Filter(step=step, rank=rank))
    if output != Format.table:
        print_record(result, output)
    else:
        for title, text in _facts(result):
            print(f"{title:<13}{printable(text)}")
        if result.ledger and result.wall_ns:
            print()
            print_ledger(result.ledger, result.wall_ns)
    print_diagnostics(result.diagnostics)


def _facts(result: Summary) -> list[tuple[str, str]]:
    facts = [("Source", f"{it.path} ({it.format})") for it in result.sources[:_SOURCES_SHOWN]]
    if len(result.sources) > _SOURCES_SHOWN:
        facts.append(("", f"and {len(result.sources) - _SOURCES_SHOWN} more"))
    wall = "not recorded" if result.wall_ns is None else format_time(result.wall_ns)
    facts += [("Steps", f"{result.steps:,}"), ("Wall time", wall)]
    if kernels := result.kernels:
        times = f"busy {format_time(kernels.busy_ns)}, sum {format_time(kernels.sum_ns)}"
        facts.append(("Kernels", f"{kernels.count:,}: {times}"))
    else:
        facts.append(("Kernels", "not recorded"))
    for field, title in _COPY_TITLES.items():
        if (copies := getattr(result.copies, field)).count:
            size = "size not recorded" if copies.bytes is None else format_size(copies.bytes)
            facts.append((title, f"{copies.count:,}: sum {format_time(copies.sum_ns)}, {size}"))
    if graph := result.graph:
        timed = f"{graph.host_nodes:,} timed on the host and {graph.device_nodes:,} on devices"
        matched = f"{graph.matched_share:.1%} of operator time found its node"
        facts.append(("Graph", f"{graph.nodes:,} nodes, {timed}; {matched}"))
    for device, peak in result.peak_memory_bytes.items():
        facts.append(("Peak memory", f"{format_size(peak)} on {device}"))
    return facts


def print_ledger(ledger: Ledger, wall_ns: int) -> None:
    times = {title: getattr(ledger, field) for field, title in ACTIVITY_TITLES.items()}
    rows = [
        {"title": title, "ns": ns, "share": None if ns is None else ns / wall_ns}
        for title, ns in times.items()
    ]
    print_table(rows, _LEDGER_COLUMNS)
