"""Takes a Keras model apart into the calls of its layers, on any of Keras's back ends."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial, wraps
from importlib import import_module
from typing import Any

import numpy as np

from opclock.bench.frameworks.keras_package import KerasPackage
from opclock.bench.subject import (
    NOT_CALLED,
    Call,
    Part,
    Request,
    Subject,
    describe_arguments,
    keeping_variables,
    reason_of,
)
from opclock.bench.task import restoring
from opclock.bench.values import shapes_of
from opclock.model.benchmark import Caveat, Layer

_IN_CONTROL_FLOW = "It runs inside a compiled loop or branch, where its inputs cannot be had."
_UNINFORMATIVE = ("name", "trainable")


@dataclass(eq=False)
class _Seen:
    """One call of a layer in the model's own forward pass."""

    layer: Any
    path: str
    scope: str | None
    call: Call
    has_children: bool = False


@contextmanager
def opened(model: Any, inputs: Any, request: Request) -> Iterator[Subject]:
    keras = KerasPackage(model)
    engine: Any = import_module(f"opclock.bench.frameworks.{keras.backend}_engine")
    inputs = keras.tensors(inputs)
    if not model.built:
        model(inputs)
    training = request.training is not False
    warnings: list[Caveat] = []
    with engine.keeping_random_state(), keeping_variables(keras.all_variables(model)) as reset:
        root = keras.call_of(model, (inputs,), {"training": training}, training)
        engine, seen, outputs = _record_somehow(keras, engine, model, root, warnings)
        whole = {"forward": engine.forward(root)}
        if training:
            loss = keras.loss(model, request, outputs, warnings)
            to_loss = replace(root, function=lambda *tensors: loss(root.function(*tensors)))
            whole["backward"] = engine.backward(to_loss)
            optimizer = request.optimizer or getattr(model, "optimizer", None)
            if optimizer is not None and root.weights:
                step = engine.step(to_loss, keras.fresh_optimizer(optimizer, root.weights))
                whole["step"] = restoring(step, reset)
        if keras.backend == "tensorflow" and getattr(model, "jit_compile", None) is True:
            message = "XLA fuses layers, so it was left out. Use measure() to time with it."
            warnings.append(Caveat("not_compiled", message))
        parts = _parts(keras, engine, model, seen, training)
        zero = keras.tensors(np.zeros(1, "f"))
        empty = engine.forward(Call(lambda tensor: tensor, [zero], [False]))
        empty_backward = engine.backward(Call(lambda tensor: -tensor, [zero], [True]))
        yield Subject(
            model.name, "layers", keras.description, parts, whole, empty, warnings, empty_backward
        )


def _record_somehow(
    keras: KerasPackage, engine: Any, model: Any, root: Call, warnings: list[Caveat]
) -> tuple[Any, list[_Seen], Any]:
    """Returns the engine that could run the model, its layers' calls, and its outputs."""
    if keras.backend != "tensorflow":
        return engine, *_record(keras, engine, model, root)
    cause = "run_eagerly is set"
    if not getattr(model, "run_eagerly", False):
        try:
            return engine, *_record(keras, engine, model, root)
        except Exception as error:
            cause = reason_of(error)
    message = (
        f"The model ran eagerly, so times include Python's, which a graph would not ({cause})."
    )
    warnings.append(Caveat("eager", message))
    engine = import_module("opclock.bench.frameworks.tensorflow_eager_engine")
    return engine, *_record(keras, engine, model, root)


def _record(keras: KerasPackage, engine: Any, model: Any, root: Call) -> tuple[list[_Seen], Any]:
    seen: list[_Seen] = []
    running: list[_Seen] = []
    # Whether each tensor depends on a trainable weight, by id. Holding the tensor stops id reuse.
    learned: dict[int, tuple[Any, bool]] = {}

    def watched(layer: Any, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call_and_note(*args: Any, **kwargs: Any) -> Any:
            if running and keras.is_indivisible(running[-1].layer):
                return method(*args, **kwargs)
            path = f"{running[-1].path}/{layer.name}" if running else layer.name
            call = keras.call_of(layer, args, kwargs, bool(root.weights))
            # A tensor from outside any layer is taken to depend on all the layers before it.
            guess = any(
                earlier.call.weights
                for earlier in seen
                if not earlier.has_children and earlier not in running
            )
            call.needs_gradient = [
                learned.get(id(tensor), (tensor, guess))[1] for tensor in call.tensors
            ]
            if running:
                running[-1].has_children = True
            running.append(_Seen(layer, path, engine.scope_of(path), call))
            seen.append(running[-1])
            try:
                outputs = method(*args, **kwargs)
            finally:
                running.pop()
            for output in keras.tree.flatten(outputs):
                learned[id(output)] = (output, bool(call.weights) or any(call.needs_gradient))
            return outputs

        return call_and_note

    def run(*tensors: Any) -> tuple[list[list[Any]], Any]:
        seen.clear()
        learned.update({id(tensor): (tensor, False) for tensor in tensors})
        outputs = root.function(*tensors)
        return [
            [] if layer_call.scope is None else layer_call.call.tensors for layer_call in seen
        ], outputs

    with ExitStack() as patches:
        for layer in {id(layer): layer for layer, _ in keras.walk(model)}.values():
            name = "quantized_call" if getattr(layer, "quantization_mode", None) else "call"
            patches.enter_context(_patched(layer, name, partial(watched, layer)))
        values, outputs = engine.evaluate(run, root.tensors)
    for layer_call, tensors in zip(seen, values, strict=True):
        layer_call.call.tensors = list(tensors)
    return seen, outputs


def _parts(
    keras: KerasPackage, engine: Any, model: Any, seen: list[_Seen], training: bool
) -> list[Part]:
    parts = []
    for layer_call in (layer_call for layer_call in seen if not layer_call.has_children):
        part = Part(_layer(layer_call.layer, layer_call.scope or layer_call.path))
        if layer_call.scope is None:
            part.layer.reason = _IN_CONTROL_FLOW
        else:
            if (
                not keras.is_layer(layer_call.layer)
                and layer_call.scope.rpartition("/")[2] != layer_call.layer.name
            ):
                # An operation such as `a + b` opens no scope of its own.
                part.layer.name = f"{layer_call.scope}/{layer_call.layer.name}"
            part.layer.shapes = shapes_of(layer_call.call.tensors)
            part.layer.device = engine.device_of(layer_call.call.tensors)
            part.forward = engine.forward(layer_call.call)
            part.backward = engine.backward(layer_call.call) if training else None
        parts.append(part)
    covered = {id(layer_call.layer) for layer_call in seen}
    covered |= {
        id(inner)
        for layer_call in seen
        if not layer_call.has_children
        for inner, _ in keras.walk(layer_call.layer)
    }
    for layer, path in keras.walk(model):
        if id(layer) not in covered and not keras.children(layer):
            parts.append(Part(_layer(layer, path)))
            parts[-1].layer.reason = NOT_CALLED
    return parts


def _layer(layer: Any, name: str) -> Layer:
    try:
        config = layer.get_config()
    except (NotImplementedError, TypeError, ValueError):
        config = {}
    arguments = describe_arguments({k: v for k, v in config.items() if k not in _UNINFORMATIVE})
    return Layer(name=name, scope=name, type=type(layer).__name__, arguments=arguments)


@contextmanager
def _patched(layer: Any, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Temporarily wrap a layer's method, through ``vars``: Keras would track a set attribute."""
    own = vars(layer).get(name)
    vars(layer)[name] = wrap(getattr(layer, name))
    try:
        yield
    finally:
        del vars(layer)[name]
        vars(layer).update({} if own is None else {name: own})
