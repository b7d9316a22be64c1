"""Timing a model layer by layer, or a graph node by node."""

import difflib
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

import numpy as np

from opclock.bench.options import Options
from opclock.bench.results import ModelProfile, publish
from opclock.bench.subject import Part, Request, Subject, reason_of
from opclock.bench.task import NothingToTimeError
from opclock.bench.timer import Series, Timer
from opclock.model.benchmark import Benchmark, Caveat


def profile_model(
    model: Any,
    inputs: Any,
    *,
    loss: Any = None,
    optimizer: Any = None,
    targets: Any = None,
    training: bool | None = None,
    only: str | None = None,
    **options: Any,
) -> ModelProfile:
    """Time each layer or node alone on its real inputs, and the whole passes beside them.

    Weights, optimizer state, batch-norm statistics and random state are left as they were.

    Args:
        model: A Keras model, a PyTorch module, a ``tf.function`` or a ``GraphDef``.
        inputs: One batch. For PyTorch or a function, a tuple is its arguments and a dictionary
            its keyword arguments. For a ``GraphDef``, a dictionary by placeholder.
        loss: The framework's loss, or a function of the outputs. By default a compiled Keras
            model's own, or else the sum of the outputs.
        optimizer: With one, a training step is timed too. By default a compiled Keras model's own.
        targets: For the loss. Without them, it is given zeros.
        training: False times inference only. By default True, except for a graph that has no
            trainable variables or computes gradients itself.
        only: The name of the one layer or node to time, or of a scope.
        options: As for ``measure``. By default, 10 repeats of at least 5 ms.
    """
    _, settings = model_options(options)
    request = Request(loss, optimizer, targets, training, only)
    return ModelProfile(publish(benchmark_model(model, inputs, request, settings), settings))


def model_options(given: dict[str, Any]) -> tuple[Request, Options]:
    rest = dict(given)
    request = Request(
        **{field.name: rest.pop(field.name) for field in fields(Request) if field.name in rest}
    )
    options = Options.of(rest, repeat=10, long_enough_ms=5)
    if options.fetch:
        raise ValueError("fetch does not apply to layers, whose results stay on their device")
    # The first call of a layer compiles it.
    return request, replace(options, warmup=max(options.warmup, 1))


def is_model(model: object) -> bool:
    return _adapter_of(model) is not None


def _adapter_of(model: object) -> str | None:
    """The name of the module that handles this kind of model, or None.

    Keras is checked first, because its layers can be PyTorch modules too.
    """
    for name in ("keras", "tf_keras"):
        if (keras := sys.modules.get(name)) and isinstance(model, keras.layers.Layer):
            return "keras_layers"
    if (torch := sys.modules.get("torch")) and isinstance(model, torch.nn.Module):
        return "torch_modules"
    if (tf := sys.modules.get("tensorflow")) and isinstance(
        model, tf.types.experimental.Callable | tf.Graph | tf.compat.v1.GraphDef
    ):
        return "tensorflow_nodes"
    return None


def benchmark_model(model: Any, inputs: Any, request: Request, options: Options) -> Benchmark:
    adapter = _adapter_of(model)
    if adapter is None:
        raise TypeError(
            "expected a Keras model, a PyTorch module, a tf.function or a GraphDef, not "
            f"{type(model).__name__}. Time other functions with measure()."
        )
    if request.training is False and (request.loss, request.optimizer) != (None, None):
        raise ValueError("loss and optimizer need training; leave them out to time inference")
    timer = Timer(options)
    opened = import_module(f"opclock.bench.frameworks.{adapter}").opened
    with _keeping_random_state(), opened(model, inputs, request) as subject:
        return _time(subject, request.only, timer, options.name or subject.name)


def _time(subject: Subject, only: str | None, timer: Timer, name: str) -> Benchmark:
    parts = subject.parts if only is None else _chosen(subject.parts, only)
    passes = [
        (part.layer, Series(phase, task, is_part=True))
        for part in parts
        for phase, task in (("forward", part.forward), ("backward", part.backward))
        if task is not None
    ]
    whole = [Series(phase, task) for phase, task in subject.whole.items()]
    empty = [Series("forward", subject.empty, is_part=True)]
    if any(part.backward for part in parts):
        empty.append(Series("backward", subject.empty_backward, is_part=True))
    timer.run([*whole, *empty, *(series for _, series in passes)])
    overheads = {series.name: series.timing.p50 for series in empty if series.timing}
    for layer, series in passes:
        setattr(layer, series.name, series.timing)
        if series.failure and not isinstance(series.failure, NothingToTimeError):
            failed = f"Its {series.name} pass failed with {reason_of(series.failure)}"
            layer.reason = layer.reason or failed
    if len(parts) < len(subject.parts):
        message = f"Only {only} was timed, so the sums cover {len(parts)} of {len(subject.parts)}"
        subject.warnings.append(Caveat("partial", f"{message} {subject.kind}."))
    return Benchmark(
        name=name,
        kind=subject.kind,
        framework=subject.framework,
        timings=[series.timing for series in whole if series.timing],
        layers=[part.layer for part in parts],
        overhead=overheads.get("forward"),
        backward_overhead=overheads.get("backward"),
        warnings=subject.warnings,
    )


def _chosen(parts: list[Part], only: str) -> list[Part]:
    """Selects the parts whose full name is ``only``, or else that have it as path components."""
    chosen = [part for part in parts if part.layer.name == only]
    chosen = chosen or [part for part in parts if f"/{only}/" in f"/{part.layer.name}/"]
    if not chosen:
        nearest = difflib.get_close_matches(only, {part.layer.name for part in parts}, 5, 0)
        raise ValueError(f"nothing to time is named {only!r}. The nearest: {', '.join(nearest)}")
    return chosen


@contextmanager
def _keeping_random_state() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
