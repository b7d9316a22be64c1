"""The results that ``opclock.bench`` stores. Each repeat reads as one step."""

import re

import msgspec

from opclock.io.source import ReadOptions, Source
from opclock.model.benchmark import MAGIC, VERSION, Benchmark, Layer, Timing
from opclock.model.operators import HOST, Operator, ReportedTime
from opclock.model.recording import Recording
from opclock.readers.reader import Reader

FORMAT = "opclock-benchmark"
_MARK = re.compile(rf'"magic"\s*:\s*"{re.escape(MAGIC)}"')


class _Header(msgspec.Struct):
    format_version: int


def sniff(source: Source) -> bool:
    return source.head_text.lstrip().startswith("{") and bool(_MARK.search(source.head_text))


def read(source: Source, options: ReadOptions) -> list[Recording]:
    benchmark = _decode(source)
    recording = Recording(source.path, FORMAT, benchmarks=[benchmark])
    # A model's whole passes hold its layers, so they would count the same work twice.
    for timing in () if benchmark.is_model else benchmark.timings:
        function = Operator(timing.name, "function", scope="", phase="other", in_graph=False)
        _add(recording, function, timing, timing.case)
    for layer in benchmark.layers:
        forward, backward = _operators(layer, benchmark)
        _add(recording, forward, layer.forward, layer.shapes)
        _add(recording, backward, layer.backward, layer.shapes)
    recording.diagnostics.add(
        "benchmark_sweep",
        f"{benchmark.name} is a sweep, so each operator's row adds up all its inputs. Group by "
        "shape, or open the Benchmarks view, to see them apart.",
        len({timing.case for timing in benchmark.timings}) > 1,
    )
    recording.diagnostics.add(
        "benchmark_layers_missing",
        f"Parts of {benchmark.name} could not run alone, and are missing from the totals. The "
        "Benchmarks view gives the reasons.",
        sum(bool(layer.reason) for layer in benchmark.layers),
    )
    for caveat in benchmark.warnings:
        recording.diagnostics.add(caveat.code, f"{benchmark.name}: {caveat.message}")
    for timing in benchmark.timings:
        for caveat in timing.warnings:
            recording.diagnostics.add(caveat.code, f"{timing.name}: {caveat.message}")
    return [recording]


def _decode(source: Source) -> Benchmark:
    text = source.read_text()
    try:
        if (
            version := msgspec.json.decode(text, type=_Header, strict=False).format_version
        ) > VERSION:
            raise source.error(
                f"the benchmark has format version {version}. Upgrade opclock to read it."
            )
        benchmark = msgspec.json.decode(text, type=Benchmark, strict=False)
    except msgspec.DecodeError as error:
        raise source.error(f"the benchmark's result is damaged ({error})") from error
    if not benchmark.timings or (benchmark.kind == "comparison" and len(benchmark.timings) != 2):
        raise source.error("the benchmark's result is damaged (it lacks timings)")
    return benchmark


def _operators(layer: Layer, benchmark: Benchmark) -> tuple[Operator, Operator]:
    """A layer's forward and backward operators, named as in a profile.

    For a graph node, the scope and phase are left unset, because its own name says them.
    """
    is_node = benchmark.kind == "nodes"
    forward = Operator(
        layer.name,
        layer.type,
        device=layer.device,
        scope=None if is_node else layer.scope,
        phase=None if is_node else "forward",
    )
    backward = msgspec.structs.replace(
        forward, name=f"gradient_tape/{layer.name}", scope=layer.scope, phase="backward"
    )
    return forward, backward


def _add(recording: Recording, operator: Operator, timing: Timing | None, shape: str) -> None:
    for repeat, seconds in enumerate(timing.results if timing else ()):
        row = ReportedTime(recording.operators[operator], shape=shape, step=repeat)
        # Elsewhere than on the host, a wall-clock time cannot be split between host and device.
        if operator.device == HOST:
            row.host_ns = round(seconds * 1e9)
        else:
            row.total_ns = round(seconds * 1e9)
        recording.reported.append(row)


READERS = (Reader(FORMAT, sniff, read, names=("*.benchmark.json",)),)
