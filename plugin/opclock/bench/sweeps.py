"""One function or model on several inputs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from opclock.bench.functions import bound, name_of, time_functions
from opclock.bench.models import benchmark_model, is_model, model_options
from opclock.bench.options import Options
from opclock.bench.results import ModelProfile, Sweep, publish
from opclock.bench.subject import Request
from opclock.bench.values import as_arguments, shapes_of
from opclock.model.benchmark import Benchmark, Timing


def sweep(target: Any, inputs: Iterable[Any] | Mapping[str, Any], /, **options: Any) -> Sweep:
    """Time a function, or profile a model, on each of ``inputs``, for one table.

    Each case is named by its shapes, or by its key if ``inputs`` is a dictionary. The options are
    those of ``measure``, or for a model those of ``profile_model``.
    """
    cases = labelled(inputs)
    results: dict[str, Timing | ModelProfile]
    if is_model(target):
        request, settings = model_options(options)
        each = sweep_model(target, cases, request, settings)
        results = {label: ModelProfile(result) for label, result in zip(cases, each, strict=True)}
        benchmark = joined(each)
    else:
        settings = Options.of(options)
        benchmark = sweep_function(settings.name or name_of(target), target, cases, settings)
        results = {timing.case: timing for timing in benchmark.timings}
    return Sweep(publish(benchmark, settings), results)


def labelled(inputs: Iterable[Any] | Mapping[str, Any]) -> dict[str, Any]:
    cases: dict[str, Any] = {}
    for key, value in inputs.items() if isinstance(inputs, Mapping) else enumerate(inputs):
        label = str(key) if isinstance(inputs, Mapping) else shapes_of(value) or repr(value)[:60]
        cases[f"{label} #{len(cases)}" if label in cases else label] = value
    if not cases:
        raise ValueError("a sweep needs at least one set of inputs")
    return cases


def sweep_function(
    name: str, function: Callable[..., object], cases: dict[str, Any], options: Options
) -> Benchmark:
    calls = [(name, bound(function, as_arguments(inputs))) for inputs in cases.values()]
    timings = time_functions(calls, options)
    for label, timing in zip(cases, timings, strict=True):
        timing.case = label
    return Benchmark(name=name, kind="function", timings=timings)


def sweep_model(
    model: Any, cases: dict[str, Any], request: Request, options: Options
) -> list[Benchmark]:
    """Benchmarks the cases one after another, since each holds all of the model's activations."""
    if options.max_seconds is not None:
        options = replace(options, max_seconds=options.max_seconds / len(cases))
    each = [benchmark_model(model, inputs, request, options) for inputs in cases.values()]
    for label, benchmark in zip(cases, each, strict=True):
        for timing in benchmark.timings:
            timing.case = label
        for layer in benchmark.layers:
            layer.case = label
    return each


def joined(each: list[Benchmark]) -> Benchmark:
    return msgspec.structs.replace(
        each[0],
        timings=[timing for benchmark in each for timing in benchmark.timings],
        layers=[layer for benchmark in each for layer in benchmark.layers],
        warnings=list(dict.fromkeys(caveat for benchmark in each for caveat in benchmark.warnings)),
    )
