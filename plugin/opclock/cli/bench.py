"""``opclock bench``."""

import sys
from contextlib import redirect_stdout
from enum import Enum
from typing import Annotated, Any

import msgspec
import typer

from opclock.cli.options import Format, OutputFormat
from opclock.cli.output import print_csv, print_diagnostics, print_json
from opclock.model.diagnostics import Diagnostic
from opclock.model.errors import InputError, QueryError
from opclock.query.benchmarks import BenchmarkReport, records, report

_NOT_IN_CSV = ("results_ns", "cooldowns", "readings", "warnings", "waited_for")


class Unit(str, Enum):
    s = "s"
    ms = "ms"
    us = "us"
    ns = "ns"


class SensorName(str, Enum):
    cpu_temperature = "cpu-temperature"
    cpu_frequency = "cpu-frequency"
    gpu = "gpu"


def _option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def bench(
    targets: Annotated[
        list[str],
        typer.Argument(
            metavar="TARGET [OTHER]",
            help="module:function, file.py:function, a .keras or .onnx file, or a SavedModel. "
            "With two, the second is compared against the first.",
        ),
    ],
    shape: Annotated[
        list[str] | None,
        _option("Inputs", "As 8x32x32x3, or 8x64:int32,8x4 for two inputs. Repeat it to sweep."),
    ] = None,
    batch: Annotated[
        list[int] | None, _option("Inputs", "A model's batch size. Repeat it to sweep.", min=1)
    ] = None,
    whole: Annotated[
        bool, _option("Models", "Time whole inference only, not each layer.", "--whole")
    ] = False,
    inference: Annotated[
        bool, _option("Models", "Time each layer in inference, so forward only.", "--inference")
    ] = False,
    only: Annotated[str | None, _option("Models", "The one layer, node or scope to time.")] = None,
    number: Annotated[int | None, _option("Repeats", "Calls per repeat.", min=1)] = None,
    repeat: Annotated[int | None, _option("Repeats", "How many repeats.", min=1)] = None,
    warmup: Annotated[int | None, _option("Repeats", "Calls before the first.", min=0)] = None,
    min_repeat_ms: Annotated[
        float | None, _option("Repeats", "Raise --number until a repeat lasts this long.", min=0)
    ] = None,
    max_seconds: Annotated[float | None, _option("Repeats", "Cap the whole.", min=0)] = None,
    fetch: Annotated[
        bool, _option("Repeats", "Include copying each result to the host.", "--fetch")
    ] = False,
    flush_cache: Annotated[
        bool, _option("Repeats", "Flush the caches before each repeat.", "--flush-cache")
    ] = False,
    cooldown_interval_ms: Annotated[
        float | None, _option("Cooldown", "How long to pause.", min=0)
    ] = None,
    repeats_to_cooldown: Annotated[
        int | None, _option("Cooldown", "Repeats between cooldowns.", min=1)
    ] = None,
    cpu_below: Annotated[
        float | None, _option("Cooldown", "Wait until the CPU is under this, in °C.")
    ] = None,
    gpu_below: Annotated[
        float | None, _option("Cooldown", "Wait until GPU 0 is under this, and not throttled.")
    ] = None,
    cooldown_timeout_s: Annotated[
        float | None, _option("Cooldown", "The longest such wait.", min=0)
    ] = None,
    sensor: Annotated[
        list[SensorName] | None, _option("Cooldown", "Record this with each repeat.")
    ] = None,
    logdir: Annotated[str | None, typer.Option(help="Also store the result in this run.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call the result.")] = None,
    unit: Annotated[Unit | None, typer.Option(help="One unit for all times.")] = None,
    progress: Annotated[
        bool | None, typer.Option(help="Show a progress bar. By default, in a terminal.")
    ] = None,
    output: OutputFormat = Format.table,
) -> None:
    """Time a function or a model, with repeats and cooldown. This runs the target's code."""
    from opclock import bench as library
    from opclock.bench.command import benchmark_targets
    from opclock.bench.results import store

    if len(targets) > 2:
        raise QueryError("give one target, or two to compare")
    sensors = {
        SensorName.cpu_temperature: library.CpuTemperature,
        SensorName.cpu_frequency: library.CpuFrequency,
        SensorName.gpu: library.NvidiaGpu,
    }
    limits = ((library.CpuTemperature, cpu_below), (library.NvidiaGpu, gpu_below))
    try:
        options = {
            "number": number,
            "repeat": repeat,
            "warmup": warmup,
            "min_repeat_ms": min_repeat_ms,
            "max_seconds": max_seconds,
            "fetch": fetch,
            "before_repeat": library.flush_cache if flush_cache else None,
            "cooldown_interval_ms": cooldown_interval_ms,
            "repeats_to_cooldown": repeats_to_cooldown,
            "cooldown_until": [make(limit) for make, limit in limits if limit is not None],
            "cooldown_timeout_s": cooldown_timeout_s,
            "sensors": [sensors[kind]() for kind in sensor or ()],
            "logdir": logdir,
            "name": name,
            "progress": sys.stderr.isatty() if progress is None else progress,
        }
    except library.SensorError as error:
        raise QueryError(str(error)) from error
    layers = {"training": False if inference else None, "only": only}
    # What the target prints must not get into the result.
    with redirect_stdout(sys.stderr):
        benchmark, settings = benchmark_targets(
            targets, shape or [], batch or [], None if whole else layers, options
        )
    _print(report(benchmark), unit and unit.value, output)
    try:
        store(benchmark, settings)
    except OSError as error:
        raise InputError(str(logdir), error.strerror or str(error)) from error


def _print(result: BenchmarkReport, unit: str | None, output: Format) -> None:
    from opclock.bench.display import as_text, warnings_of

    diagnostics = [Diagnostic(caveat.code, 1, caveat.message) for caveat in warnings_of(result)]
    rows = records(result)
    if output == Format.table:
        print(as_text(result, unit))
    elif output == Format.csv:
        rows = _in_unit(
            [{k: v for k, v in row.items() if k not in _NOT_IN_CSV} for row in rows], unit
        )
        print_csv(rows, list(rows[0]))
    else:
        fields = (
            "name",
            "kind",
            "framework",
            "sums",
            "overhead_ns",
            "backward_overhead_ns",
            "ratio",
        )
        about = {field: getattr(result, field) for field in fields}
        about = _in_unit(msgspec.to_builtins(about | {"rows": rows}), unit)
        print_json(about | {"diagnostics": diagnostics})
    print_diagnostics(diagnostics)


def _in_unit(value: Any, unit: str | None, scale: float | None = None) -> Any:
    """Converts and renames every field that ends in ``_ns``."""
    from opclock.bench.display import UNIT_NS

    if unit is None:
        return value
    if isinstance(value, list):
        return [_in_unit(item, unit, scale) for item in value]
    if isinstance(value, dict):
        return dict(
            (key[:-2] + unit, _in_unit(item, unit, UNIT_NS[unit]))
            if key.endswith("_ns")
            else (key, _in_unit(item, unit))
            for key, item in value.items()
        )
    return value / scale if scale and value is not None else value
