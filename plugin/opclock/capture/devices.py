"""Finds the devices that a framework has in use, and how to wait for their queued work."""

from collections.abc import Callable
from functools import partial
from typing import Any

Waits = dict[str, Callable[[], object]]
"""By the device's name."""


def torch_waits(torch: Any) -> Waits:
    waits: Waits = {}
    for kind in ("cuda", "xpu"):
        if (api := getattr(torch, kind, None)) and api.is_initialized():
            # Waiting for a device that is not in use would first set it up.
            used = [index for index in range(api.device_count()) if api.memory_reserved(index)]
            for index in used or [api.current_device()]:
                waits[f"PyTorch {kind}:{index}"] = partial(api.synchronize, index)
    if torch.backends.mps.is_available():
        waits["PyTorch mps"] = torch.mps.synchronize
    return waits


def tensorflow_waits(tf: Any) -> Waits:
    from opclock.capture.tensorflow.collector import is_ready

    # Waiting for a TensorFlow that was only imported would start it, and claim the GPU.
    if not is_ready():
        return {}
    has_device = any(device.device_type != "CPU" for device in tf.config.get_visible_devices())
    is_async = has_device or not tf.config.experimental.get_synchronous_execution()
    # A session returns only when it is done.
    if is_async and tf.executing_eagerly():
        return {"TensorFlow": tf.test.experimental.sync_devices}
    return {}
