"""Runs the calls of Keras layers in JAX, compiled, with their variables as arguments."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import jax
import keras

from opclock.bench.subject import Call
from opclock.bench.task import NothingToTimeError, Task, repeated
from opclock.model.operators import HOST

keeping_random_state: Callable[[], AbstractContextManager[None]] = nullcontext
"""JAX has no random state of its own."""


def forward(call: Call) -> Task:
    function = jax.jit(partial(_stateless, call))
    return _calling(lambda: partial(function, call.tensors, *_values(call)))


def backward(call: Call) -> Task:
    def build() -> Callable[[], object]:
        weights, state = _values(call)
        inputs = enumerate(zip(call.tensors, call.needs_gradient, strict=True))
        sources = {
            index: tensor
            for index, (tensor, wanted) in inputs
            if wanted and _is_differentiable(tensor)
        }
        if not sources and not weights:
            raise NothingToTimeError

        def differentiated(given: dict[int, Any], weights: list[Any]) -> list[Any]:
            tensors = [given.get(index, tensor) for index, tensor in enumerate(call.tensors)]
            outputs, _ = _stateless(call, tensors, weights, state)
            return list(filter(_is_differentiable, jax.tree_util.tree_leaves(outputs)))

        outputs, pull_back = jax.jit(partial(jax.vjp, differentiated))(sources, weights)
        if not outputs:
            raise NothingToTimeError
        seeds = [jax.numpy.ones_like(output) for output in outputs]
        return partial(jax.jit(lambda pull, seeds: pull(seeds)), pull_back, seeds)

    return _calling(build)


def step(loss: Call, optimizer: Any) -> Task:
    @jax.jit  # type: ignore[untyped-decorator]
    def train(tensors: list[Any], weights: list[Any], state: list[Any], slots: list[Any]) -> Any:
        differentiated = jax.grad(partial(_stateless, loss, tensors), has_aux=True)
        gradients, state = differentiated(weights, state)
        return optimizer.stateless_apply(slots, gradients, weights), state

    slots = [variable.value for variable in optimizer.variables]
    return _calling(lambda: partial(train, loss.tensors, *_values(loss), slots))


def evaluate(function: Callable[..., Any], tensors: list[Any]) -> Any:
    return function(*tensors)


def scope_of(path: str) -> str | None:
    """The layer's scope, or None inside a traced loop or branch, where inputs have no values."""
    return None if isinstance(jax.numpy.zeros(()), jax.core.Tracer) else path


def device_of(tensors: list[Any]) -> str:
    devices = (
        device for tensor in tensors for device in tensor.devices() if device.platform != "cpu"
    )
    return next((f"{device.platform.upper()}:{device.id}" for device in devices), HOST)


def _stateless(call: Call, tensors: list[Any], weights: list[Any], state: list[Any]) -> Any:
    values = list(zip([*call.weights, *call.state], [*weights, *state], strict=True))
    with keras.StatelessScope(state_mapping=values, collect_losses=True) as scope:
        outputs = call.function(*tensors)
    return outputs, [scope.get_current_value(variable) for variable in call.state]


def _values(call: Call) -> tuple[list[Any], list[Any]]:
    return [weight.value for weight in call.weights], [variable.value for variable in call.state]


def _is_differentiable(array: Any) -> bool:
    return bool(jax.numpy.issubdtype(array.dtype, jax.numpy.inexact))


def _calling(build: Callable[[], Callable[[], object]]) -> Task:
    built = cache(build)
    return Task(lambda number: nullcontext(repeated(built(), number)))
