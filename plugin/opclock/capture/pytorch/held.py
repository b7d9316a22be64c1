"""Notes the tensors that are live when a window begins, which PyTorch's profiler never sees."""

import gc
import sys
import time
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_flatten

from opclock.model.counters import MemoryRole
from opclock.model.operators import HOST
from opclock.readers.pytorch.held import HeldBlock, HeldMemory


class _Use(NamedTuple):
    tensor: Any
    role: MemoryRole
    weight: int = 0
    """The ``id`` of the weight that it is, or that it belongs to."""


class HeldTensors:
    """Holds only weak references, so every tensor is freed when it would have been."""

    def __init__(self) -> None:
        self._blocks: list[tuple[HeldBlock, int]] = []
        self._watchers: list[weakref.ref[Any]] = []
        found: dict[tuple[str, int], tuple[Any, _Use]] = {}
        for use in _uses():
            # Sparse, fake and lazy tensors have no storage of their own.
            with suppress(Exception):
                storage = getattr(use.tensor, "_local_tensor", use.tensor).untyped_storage()
                if storage.device.type != "meta" and storage.data_ptr() and storage.nbytes():
                    found.setdefault((_device(storage.device), storage.data_ptr()), (storage, use))
        ends: Counter[str] = Counter()
        for (device, address), (storage, use) in sorted(found.items()):
            # Slices of one numpy array each get a storage, though they share its memory.
            if (size := address + storage.nbytes() - max(address, ends[device])) > 0:
                ends[device] = address + storage.nbytes()
                block = HeldBlock(device, size, use.role, address=address)
                self._blocks.append((block, use.weight))
                self._watchers.append(weakref.ref(storage, partial(_note_free, block)))

    def stop(self, layers: Iterable[tuple[Any, str]]) -> HeldMemory:
        """``layers`` gives each weight with the name of its module."""
        self._watchers.clear()
        layer_of = {id(weight): name.replace(".", "/") for weight, name in layers}
        listed = []
        lasting: Counter[str] = Counter()
        for block, weight in self._blocks:
            block.layer = layer_of.get(weight, "")
            # A data set may be a million tensors.
            if block.role == "other tensors" and block.freed_unix_ns is None:
                lasting[block.device] += block.size
            else:
                listed.append(block)
        sums = [HeldBlock(device, size, "other tensors") for device, size in lasting.items()]
        return HeldMemory(listed + sums)


def _note_free(block: HeldBlock, _: object) -> None:
    block.freed_unix_ns = time.time_ns()


def _uses() -> Iterator[_Use]:
    """Where tensors share a storage, the first one's role counts."""
    keras = sys.modules.get("keras.src.optimizers.base_optimizer")
    tensors, modules, torch_optimizers, keras_optimizers = _instances(
        torch.Tensor, torch.nn.Module, torch.optim.Optimizer, keras and keras.BaseOptimizer
    )
    for optimizer in keras_optimizers:
        yield from (_Use(own.value, "optimizer state") for own in optimizer.variables)
    parameters = [tensor for tensor in tensors if isinstance(tensor, torch.nn.Parameter)]
    optimizers = [vars(optimizer) for optimizer in torch_optimizers]
    for optimizer in optimizers:
        parameters += [
            own for group in optimizer.get("param_groups", ()) for own in group["params"]
        ]
    yield from (_Use(weight, "weights", id(weight)) for weight in parameters)
    for module in modules:
        buffers = vars(module).get("_buffers", {}).values()
        yield from (_Use(buffer, "weights", id(buffer)) for buffer in buffers)
    yield from (
        _Use(weight.grad, "gradients", id(weight)) for weight in parameters if weight.is_leaf
    )
    for optimizer in optimizers:
        for weight, state in optimizer.get("state", {}).items():
            yield from (_Use(own, "optimizer state", id(weight)) for own in tree_flatten(state)[0])
    yield from (_Use(tensor, "other tensors") for tensor in tensors)


def _instances(*bases: object) -> list[list[Any]]:
    objects = gc.get_objects()
    try:
        # `isinstance` would wake lazy modules and proxies, by asking for their `__class__`.
        classes = set(map(type, objects))
        wanted = {known for known in classes if any(base in known.__mro__ for base in bases)}
        found = [value for value in objects if type(value) in wanted]
        return [[value for value in found if base in type(value).__mro__] for base in bases]
    finally:
        # The list may be part of a cycle, which would keep every object alive.
        objects.clear()


def _device(device: Any) -> str:
    if device.type == "cpu":
        return HOST
    return f"{'GPU' if device.type == 'cuda' else device.type.upper()}:{device.index or 0}"
