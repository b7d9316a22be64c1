"""Waits for the work that frameworks do after a call has returned. Imports no framework."""

import sys
from collections.abc import Callable
from typing import Any

from opclock.bench.values import arrays_in
from opclock.capture.devices import tensorflow_waits, torch_waits

Wait = Callable[[object], object]
"""A function that waits for asynchronous work, given the last call's result."""


def find_waits(result: object, hook: Callable[[], object] | None) -> dict[str, Wait]:
    """Returns the functions that wait for each framework's queued work, by name.

    Ask after a first call, which is when a framework starts using its device.
    """
    if hook is not None:
        return {"the sync hook": lambda _: hook()}
    waits: dict[str, Wait] = {}
    for name, find in (("torch", _torch), ("tensorflow", _tensorflow), ("jax", _jax)):
        if framework := sys.modules.get(name):
            waits |= find(framework, result)
    return waits


def _torch(torch: Any, result: object) -> dict[str, Wait]:
    return {name: _ignoring_result(wait) for name, wait in torch_waits(torch).items()}


def _tensorflow(tf: Any, result: object) -> dict[str, Wait]:
    return {name: _ignoring_result(wait) for name, wait in tensorflow_waits(tf).items()}


def _jax(jax: Any, result: object) -> dict[str, Wait]:
    if any(isinstance(array, jax.Array) for array in arrays_in(jax.tree_util.tree_leaves(result))):
        return {"JAX": lambda last: jax.block_until_ready([last, *arrays_in(last)])}
    # TensorFlow imports JAX, and asking an unused JAX for its arrays would claim the GPU.
    if sys.modules["jax._src.xla_bridge"].backends_are_initialized():
        return {"JAX's live arrays": lambda _: jax.block_until_ready(jax.live_arrays())}
    return {}


def _ignoring_result(function: Callable[[], object]) -> Wait:
    return lambda _: function()
