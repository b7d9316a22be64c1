"""Benchmarks with their statistics, in nanoseconds like every other answer."""

from typing import Any

import msgspec
from msgspec import Struct

from opclock.model.benchmark import Benchmark, Caveat, Cooldown, Layer, Ratio, Timing, paired_ratio
from opclock.model.errors import QueryError
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.view import View, no_requests

_NS = 1e9


class TimingRow(Struct):
    name: str
    case: str
    number: int
    repeats: int
    repeats_asked: int
    mean_ns: float
    ci_low_ns: float | None
    ci_high_ns: float | None
    std_ns: float | None
    min_ns: float
    p50_ns: float
    p90_ns: float
    p99_ns: float
    max_ns: float
    fetched: bool
    waited_for: list[str]
    results_ns: list[float]
    cooldowns: list[Cooldown]
    readings: dict[str, list[float | None]]
    warnings: list[Caveat]


class LayerRow(Struct):
    name: str
    scope: str
    type: str
    device: str
    shapes: str
    arguments: str
    case: str
    reason: str
    forward: TimingRow | None
    backward: TimingRow | None


class PassSum(Struct):
    """The layers' medians added up, against the median of the whole pass."""

    name: str
    case: str
    layers_ns: float
    whole_ns: float


class BenchmarkReport(Struct):
    name: str
    kind: str
    framework: str
    timings: list[TimingRow]
    layers: list[LayerRow]
    sums: list[PassSum]
    overhead_ns: float | None
    backward_overhead_ns: float | None
    ratio: Ratio | None
    """In a comparison, the second time over the first."""
    warnings: list[Caveat]


def report(benchmark: Benchmark) -> BenchmarkReport:
    return BenchmarkReport(
        name=benchmark.name,
        kind=benchmark.kind,
        framework=benchmark.framework,
        timings=[_timing_row(timing) for timing in benchmark.timings],
        layers=[_layer_row(layer) for layer in benchmark.layers],
        sums=_sums(benchmark),
        overhead_ns=benchmark.overhead and benchmark.overhead * _NS,
        backward_overhead_ns=benchmark.backward_overhead and benchmark.backward_overhead * _NS,
        ratio=paired_ratio(*benchmark.timings) if benchmark.kind == "comparison" else None,
        warnings=benchmark.warnings,
    )


def _timing_row(timing: Timing) -> TimingRow:
    ci = timing.ci
    return TimingRow(
        name=timing.name,
        case=timing.case,
        number=timing.number,
        repeats=timing.repeats,
        repeats_asked=timing.repeats_asked,
        mean_ns=timing.mean * _NS,
        ci_low_ns=ci[0] * _NS if ci else None,
        ci_high_ns=ci[1] * _NS if ci else None,
        std_ns=timing.std * _NS if ci else None,
        min_ns=timing.min * _NS,
        p50_ns=timing.p50 * _NS,
        p90_ns=timing.p90 * _NS,
        p99_ns=timing.p99 * _NS,
        max_ns=timing.max * _NS,
        fetched=timing.fetched,
        waited_for=timing.waited_for,
        results_ns=[seconds * _NS for seconds in timing.results],
        cooldowns=timing.cooldowns,
        readings=timing.readings,
        warnings=timing.warnings,
    )


def _layer_row(layer: Layer) -> LayerRow:
    fields = msgspec.structs.asdict(layer)
    for name in ("forward", "backward"):
        fields[name] = fields[name] and _timing_row(fields[name])
    return LayerRow(**fields)


def _sums(benchmark: Benchmark) -> list[PassSum]:
    sums = []
    for whole in benchmark.timings:
        if whole.name in ("forward", "backward"):
            parts = (
                getattr(layer, whole.name) for layer in benchmark.layers if layer.case == whole.case
            )
            if medians := [timing.p50 for timing in parts if timing]:
                sums.append(PassSum(whole.name, whole.case, sum(medians) * _NS, whole.p50 * _NS))
    return sums


def records(result: BenchmarkReport) -> list[dict[str, Any]]:
    """One table: a row for each whole, and for each pass of each layer. ``part`` says which."""
    rows = [{"part": "whole", **msgspec.to_builtins(timing)} for timing in result.timings]
    for layer in result.layers:
        about = msgspec.to_builtins(layer)
        passes = {phase: about.pop(phase) for phase in ("forward", "backward")}
        timed = [{**timing, "phase": phase} for phase, timing in passes.items() if timing]
        rows += [{"part": "layer", **timing, **about} for timing in timed or [{}]]
    fields = ["part", "name"]
    if result.layers:
        fields += ["phase", "scope", "type", "device", "shapes", "arguments", "reason"]
    fields += TimingRow.__struct_fields__[1:]
    return [{field: row.get(field) for field in fields} for row in rows]


class Listed(Struct):
    name: str
    created_s: float


class BenchmarkList(Struct):
    rows: list[Listed]
    """Oldest first."""


def benchmarks(trace: Trace, query: Filter) -> BenchmarkList:
    return BenchmarkList(
        [Listed(stored.name, stored.created_unix_ns / _NS) for stored in trace.benchmarks]
    )


class BenchmarkQuery(Filter, frozen=True, kw_only=True):
    index: int = 0


def benchmark(trace: Trace, query: BenchmarkQuery) -> BenchmarkReport:
    if not 0 <= query.index < len(trace.benchmarks):
        raise QueryError(
            f"there is no benchmark {query.index}: the run has {len(trace.benchmarks)}"
        )
    return report(trace.benchmarks[query.index])


QUERIES = {"benchmarks": benchmarks, "benchmark": benchmark}
VIEWS = {"benchmarks": View(lambda trace: bool(trace.benchmarks), no_requests)}
