"""``opclock plan``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from opclock.analysis.plan.report import NodeRow, Prediction
from opclock.analysis.plan.words import format_range
from opclock.cli.options import (
    ClockHz,
    Format,
    Limit,
    OutputFormat,
    Paths,
    Rank,
    RunName,
    StepNumber,
    open_run,
)
from opclock.cli.output import (
    print_diagnostics,
    print_json,
    print_paragraph,
    print_rows,
    print_table,
)
from opclock.model.errors import InputError
from opclock.model.units import format_size, format_time
from opclock.query.plan import Plan, PlanQuery, patterns, plannable, whole_plan
from opclock.query.summary import diagnostics
from opclock.query.table import Column, printable


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Text = str | None
Texts = list[str] | None


def plan(
    paths: Paths,
    other: Annotated[
        Texts, _option("PATH", "A run of the same model with operators on the other side.")
    ] = None,
    speedup: Annotated[
        Text, _option("N|A..B", "How much faster the device is, where unmeasured. Default 2..20.")
    ] = None,
    bandwidth: Annotated[Text, _option("RATE", "Of copies, as 12GB/s. Default: fitted.")] = None,
    latency: Annotated[Text, _option("TIME", "Of one copy, as 10us. Default: fitted.")] = None,
    call_cost: Annotated[
        Text, _option("TIME", "Of one offload call, as 200us. Default: measured.")
    ] = None,
    supported: Annotated[
        Texts,
        _option(
            "PATTERN", "The device runs only these, and the types seen on it. 'seen': no more."
        ),
    ] = None,
    unsupported: Annotated[Texts, _option("PATTERN", "The device cannot run these.")] = None,
    on_host: Annotated[Texts, _option("PATTERN", "Pin a type, node or scope to the host.")] = None,
    on_device: Annotated[Texts, _option("PATTERN", "Pin one to the device.")] = None,
    node_lists: Annotated[
        Path | None, _option("FILE", "Write the node lists for a partitioner, as JSON.")
    ] = None,
    run: RunName = None,
    step: StepNumber = None,
    rank: Rank = None,
    clock_hz: ClockHz = None,
    limit: Limit = 15,
    output: OutputFormat = Format.table,
) -> None:
    """Propose which operators to run on the host and on the device, and predict the step."""
    query = PlanQuery(
        speedup=speedup,
        bandwidth=bandwidth,
        latency=latency,
        call_cost=call_cost,
        supported=patterns(supported),
        unsupported=patterns(unsupported),
        on_host=patterns(on_host),
        on_device=patterns(on_device),
        step=step,
        rank=rank,
    )
    trace = open_run(paths, run, clock_hz)
    if reason := plannable(trace, query).reason:
        raise InputError(", ".join(paths), reason)
    result = whole_plan(trace, query, open_run(other, None, clock_hz) if other else None)
    if node_lists:
        try:
            node_lists.write_bytes(msgspec.json.format(msgspec.json.encode(result.node_lists)))
        except OSError as error:
            raise InputError(str(node_lists), error.strerror or str(error)) from None
    notes = diagnostics(trace)
    if output == Format.csv:
        print_rows(msgspec.to_builtins(result.rows), NodeRow.__struct_fields__, (), output, notes)
        for caution in result.cautions:
            print(printable(caution), file=sys.stderr)
        return
    if output == Format.json:
        print_json({**msgspec.structs.asdict(result), "diagnostics": notes})
    else:
        _print_plan(result, limit)
    print_diagnostics(notes)


def _print_plan(result: Plan, limit: int) -> None:
    print_paragraph(result.advice)
    current, proposed = _facts(result.current), _facts(result.proposed)
    _print_cells(
        ("Predicted, per step", "Current", "Proposed"),
        [(name, current[name], proposed[name]) for name in current],
    )
    print()
    if result.measured_step_ns is not None:
        print_paragraph(
            f"Check: the measured step is {format_time(result.measured_step_ns)}, and the model of "
            f"the current placement is off by {result.model_error:+.1%}. It is built from this "
            "run, so that shows only whether its parts add up."
        )
    print_paragraph(
        f"Compute, copies and calls are {result.gap:.1%} above the minimum cut's lower bound of "
        f"{format_time(result.lower_bound_ns)}. ~ marks an estimate; a single figure is for the "
        "cautious end of the speed-up."
    )
    if result.moves:
        _print_cells(
            ("Move", "To", "Operators", "Now", "Then"),
            [
                (
                    move.name,
                    move.to,
                    move.nodes,
                    format_time(move.time_ns),
                    f"~{format_range(move.moved_ns)}",
                )
                for move in result.moves[: limit or None]
            ],
        )
    if 0 < limit < len(result.moves):
        print(f"{len(result.moves) - limit:,} more moves: pass --limit 0 to see all.")
    print("\nThe plan rests on:")
    for basis in result.basis:
        flag = f" [--{basis.setting.replace('_', '-')}]" if basis.setting else ""
        how = f"{basis.source}: {basis.how}" if basis.how else basis.source
        print_paragraph(f"{basis.name}: {basis.value} ({how}){flag}", "  ", "    ")
    print(end="\n" * bool(result.cautions))
    for caution in result.cautions:
        print_paragraph(caution)


def _facts(prediction: Prediction) -> dict[str, str]:
    return {
        "Step, one at a time": f"~{format_range(prediction.latency_ns)}",
        "Step, pipelined": f"~{format_range(prediction.period_ns)}",
        "Pipeline limited by": prediction.bottleneck,
        "Host operators": f"~{format_time(prediction.host_ns)}",
        "Device operators": f"~{format_time(prediction.device_ns)}",
        "Copies": (
            f"~{format_time(prediction.transfer_ns)}, {format_size(prediction.transfer_bytes)}"
        ),
        "Offload calls": f"~{format_time(prediction.call_ns)} for {prediction.calls:,}",
        "Outside the graph": format_time(prediction.outside_ns),
    }


def _print_cells(titles: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    print()
    columns = [Column(title, title, "text") for title in titles]
    print_table([dict(zip(titles, row, strict=True)) for row in rows], columns)
