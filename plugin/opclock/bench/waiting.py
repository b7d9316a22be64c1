"""Waits for the work that frameworks do after a call has returned. None is ever imported here."""

import sys
from collections.abc import Callable
from typing import Any

from opclock.bench.values import arrays_in

Wait = Callable[[object], object]
"""Takes the last call's result."""


def find_waits(result: object, hook: Callable[[], object] | None) -> dict[str, Wait]:
    """By name. Ask after a first call, which is when a framework starts using its device."""
    if hook is not None:
        return {"the sync hook": lambda _: hook()}
    waits: dict[str, Wait] = {}
    for name, find in (("torch", _torch), ("tensorflow", _tensorflow), ("jax", _jax)):
        if framework := sys.modules.get(name):
            waits |= find(framework, result)
    return waits


def _torch(torch: Any, result: object) -> dict[str, Wait]:
    waits: dict[str, Wait] = {}
    for kind in ("cuda", "xpu"):
        if (api := getattr(torch, kind, None)) and api.is_initialized():
            # Waiting for a device that is not in use would first set it up.
            used = [it for it in range(api.device_count()) if api.memory_reserved(it)]
            for index in used or [api.current_device()]:
                waits[f"PyTorch {kind}:{index}"] = _ignoring_result(api.synchronize, index)
    if torch.backends.mps.is_available():
        waits["PyTorch mps"] = _ignoring_result(torch.mps.synchronize)
    return waits


def _tensorflow(tf: Any, result: object) -> dict[str, Wait]:
    from opclock.capture.tensorflow.collector import is_ready

    # Waiting for a TensorFlow that was only imported would start it, and claim the GPU.
    if not is_ready():
        return {}
    has_device = any(it.device_type != "CPU" for it in tf.config.get_visible_devices())
    is_async = has_device or not tf.config.experimental.get_synchronous_execution()
    # A session returns only when it is done.
    if is_async and tf.executing_eagerly():
        return {"TensorFlow": _ignoring_result(tf.test.experimental.sync_devices)}
    return {}


def _jax(jax: Any, result: object) -> dict[str, Wait]:
    if any(isinstance(it, jax.Array) for it in arrays_in(jax.tree_util.tree_leaves(result))):
        return {"JAX": lambda last: jax.block_until_ready([last, *arrays_in(last)])}
    # TensorFlow imports JAX, and asking an unused JAX for its arrays would claim the GPU.
    if sys.modules["jax._src.xla_bridge"].backends_are_initialized():
        return {"JAX's live arrays": lambda _: jax.block_until_ready(jax.live_arrays())}
    return {}


def _ignoring_result(function: Callable[..., object], *arguments: object) -> Wait:
    return lambda _: function(*arguments)
