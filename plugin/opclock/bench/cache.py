"""Empties the caches between repeats."""

import sys
from functools import cache
from pathlib import Path

import numpy as np

_UNKNOWN_CACHE_BYTES = 128 << 20


def flush_cache() -> None:
    """For ``before_repeat``: push the data out of this core's caches, and PyTorch's GPU's L2.

    Only the first call of a repeat finds them cold, so use it with ``number=1``.
    """
    buffer = _buffer()
    # Reading as well as writing, because plain large writes can bypass the cache.
    buffer += 1
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        size = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
        torch.zeros(2 * size, dtype=torch.int8, device="cuda")


@cache
def _buffer() -> np.ndarray:
    listed = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    texts = [path.read_text().strip() for path in listed]
    sizes = [int(text[:-1]) << 10 for text in texts if text.endswith("K")]
    return np.zeros(2 * max(sizes, default=_UNKNOWN_CACHE_BYTES), np.uint8)
