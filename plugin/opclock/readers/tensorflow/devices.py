"""TensorFlow's many spellings of a device."""

import re
from functools import cache

from opclock.model.operators import HOST

_DEVICE = re.compile(r"(?:^|/)(?:device:)?(?!job|replica|task|stream)(?:XLA_)?(\w+):(\d+)", re.I)
_TASK = re.compile(r"/job:(?!localhost\b)([^/]+)(?:/replica:\d+)?/task:(\d+)")


@cache
def device_name(spelled: str) -> str:
    """``/job:localhost/replica:0/task:0/device:GPU:0`` and ``/gpu:0/stream:12`` are ``GPU:0``.

    Every CPU is the host. With no device in the text, the result is empty.
    """
    found = _DEVICE.search(spelled)
    if not found:
        return ""
    if found[1].upper() in ("CPU", "HOST"):
        return HOST
    task = _TASK.match(spelled)
    return f"{found[1].upper()}:{found[2]}" + (f" ({task[1]} {task[2]})" if task else "")


def allocator_device(allocator: str) -> str:
    """``GPU_0_bfc`` is of ``GPU:0``. Others, such as ``gpu_host_bfc``, hold the host's memory."""
    found = re.match(r"GPU_(?:\w+_)?(\d+)_bfc|gpu_async_(\d+)", allocator)
    return f"GPU:{found[1] or found[2]}" if found else HOST
