"""Chooses the kind of benchmark that the command line's targets and inputs call for."""

from itertools import product
from typing import Any

from opclock.bench.functions import benchmark_functions, bound
from opclock.bench.models import benchmark_model, model_options
from opclock.bench.options import Options
from opclock.bench.subject import reason_of
from opclock.bench.sweeps import joined, labelled, sweep_function, sweep_model
from opclock.bench.targets import Target, load_target
from opclock.model.benchmark import Benchmark, Caveat
from opclock.model.errors import InputError, QueryError

_RANDOM_INPUTS = Caveat(
    "constructed_inputs",
    "The inputs were random numbers, and zeros for integers. If the work depends on the values, "
    "pass real inputs to opclock.bench in Python.",
)


def benchmark_targets(
    sources: list[str],
    shapes: list[str],
    batches: list[int],
    layers: dict[str, Any] | None,
    options: dict[str, Any],
) -> tuple[Benchmark, Options]:
    """Load the targets and benchmark them.

    ``layers`` holds the options of ``profile_model``; None times the whole only.
    """
    if shapes and batches:
        raise QueryError("give --shape or --batch, not both")
    if len(sources) > 1 and len(shapes or batches) > 1:
        raise QueryError("two targets are compared on one shape at a time")
    try:
        settings = Options.of(options)
    except OSError as error:
        raise InputError(options["logdir"], error.strerror or str(error)) from error
    except ValueError as error:
        raise QueryError(str(error)) from error
    targets = [load_target(source) for source in sources]
    first = targets[0]
    by_layer = layers is not None and len(targets) == 1 and first.model is not None
    if not by_layer and layers and layers["only"]:
        raise InputError(first.source, "--only needs one Keras, PyTorch or TensorFlow model")
    if batches and not all(
        any(spec.shape and not spec.shape[0] for spec in t.specs) for t in targets
    ):
        raise InputError(first.source, "it has no open batch size for --batch. Give --shape.")
    given: list[str | None] = [*shapes] or [None]
    wanted = list(product(given, batches or [1]))
    try:
        inputs = [[target.inputs(*case) for case in wanted] for target in targets]
        if layers is not None and by_layer:
            request, settings = model_options(
                options | layers | {"name": settings.name or first.name}
            )
            cases = labelled(map(first.pack, inputs[0]))
            if len(cases) > 1:
                benchmark = joined(sweep_model(first.model, cases, request, settings))
            else:
                benchmark = benchmark_model(
                    first.model, first.pack(inputs[0][0]), request, settings
                )
        else:
            benchmark = _whole(targets, inputs, settings)
    except (InputError, QueryError):
        raise
    except Exception as error:
        raise InputError(" and ".join(sources), f"it failed with {reason_of(error)}") from error
    if inputs[0][0]:
        benchmark.warnings.append(_RANDOM_INPUTS)
    return benchmark, settings


def _whole(targets: list[Target], inputs: list[list[Any]], options: Options) -> Benchmark:
    for target in targets:
        target.for_inference()
    names = [target.name for target in targets]
    if len(set(names)) < len(names):
        names = [target.source for target in targets]
    elif len(names) == 1:
        names = [options.name or names[0]]
    if len(inputs[0]) > 1:
        return sweep_function(names[0], targets[0].run, labelled(inputs[0]), options)
    calls = [bound(target.run, cases[0]) for target, cases in zip(targets, inputs, strict=True)]
    return benchmark_functions(list(zip(names, calls, strict=True)), options)
