"""``opclock ops``."""

from typing import Annotated

import typer

from opclock.analysis.operators.grouping import GroupBy
from opclock.analysis.operators.names import short_keys
from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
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
from opclock.cli.output import print_rows
from opclock.query.operator_columns import EFFICIENCY, main_columns
from opclock.query.operators import OperatorsQuery, operator_page, record_fields, records_of
from opclock.query.summary import diagnostics


def ops(
    paths: Paths,
    by: Annotated[GroupBy, typer.Option(help="What one row stands for.")] = "node",
    tree: Annotated[
        bool, typer.Option("--tree", help="Layers as a tree, each with all that ran within it.")
    ] = False,
    depth: Annotated[
        int | None, typer.Option(min=1, help="With --tree: how many levels to list.")
    ] = None,
    fold: Annotated[
        bool, typer.Option("--fold", help="One row for repeated blocks, such as h/*/mlp.")
    ] = False,
    search: Annotated[
        str, typer.Option(help="Words that a row's name, type or kernels must hold.")
    ] = "",
    device: Annotated[str | None, typer.Option(help="Only calls on this device.")] = None,
    per_step: Annotated[
        bool, typer.Option("--per-step", help="The mean of one step, in place of totals.")
    ] = False,
    critical: Annotated[
        bool, typer.Option("--critical", help="Add each row's critical time and slack.")
    ] = False,
    peak_flops: PeakFlops = None,
    peak_bandwidth: PeakBandwidth = None,
    warm_up: WarmUp = True,
    sort: Annotated[str, typer.Option(help="The field to sort by, largest first.")] = "total_ns",
    limit: Limit = 30,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    output: OutputFormat = Format.table,
) -> None:
    """List the operators, with their host, device and copy time."""
    query = OperatorsQuery(
        by="scope" if tree else by,
        tree=tree,
        depth=depth,
        fold=fold,
        search=search,
        device=device,
        per_step=per_step,
        critical=critical or sort in ("critical_ns", "slack_ns"),
        peak_flops=peak_flops,
        peak_bandwidth=peak_bandwidth,
        warm_up=warm_up,
        sort=sort,
        descending=sort not in ("name", "type", "device", "bound"),
        step=step,
        rank=rank,
        limit=limit if output == Format.table and limit > 0 else None,
    )
    trace = open_run(paths, run, clock_hz)
    page = operator_page(trace, query)
    rows = records_of(page, query)
    shown = main_columns(query.by, sort, *(EFFICIENCY if any(query.peaks) else ()))
    if output == Format.table:
        # A name alone would not tell apart the rows that differ only in their phase.
        short = short_keys(trace)
        rows = [row | {"name": short.get(row["key"], row["key"])} for row in rows]
    print_rows(rows, record_fields(query), shown, output, diagnostics(trace), limit, page.count)
    if output == Format.table and by == "scope" and not tree:
        print("Each row holds a layer's own operators. --tree adds its sublayers.")
