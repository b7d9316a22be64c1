"""Runs calls in PyTorch."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch

from opclock.bench.subject import Call
from opclock.bench.task import Calls, NothingToTimeError, Task, repeated
from opclock.bench.values import arrays_in
from opclock.model.operators import HOST

_COPIES_BYTES = 256 << 20


def forward(call: Call) -> Task:
    @contextmanager
    def prepare(number: int) -> Iterator[Calls]:
        with torch.set_grad_enabled(bool(call.weights) or any(call.needs_gradient)):
            yield _calls(call, call.function, number)

    return Task(prepare, _most_calls(call))


def backward(call: Call) -> Task:
    @contextmanager
    def prepare(number: int) -> Iterator[Calls]:
        # Built anew for each repeat: a training step in between changes the weights in place.
        with torch.enable_grad():
            leaves = _leaves(call)
            results = call.function(*(_copies(leaves) if call.in_place else leaves))
        outputs = [
            output for output in arrays_in(results) if getattr(output, "requires_grad", False)
        ]
        sources = [
            tensor for tensor in (*dict.fromkeys(leaves), *_weights(call)) if tensor.requires_grad
        ]
        if not sources or all(output.grad_fn is None for output in outputs):
            raise NothingToTimeError
        seeds = [torch.ones_like(output) for output in outputs]
        gradients = partial(
            torch.autograd.grad, outputs, sources, seeds, retain_graph=True, allow_unused=True
        )
        yield repeated(gradients, number)

    return Task(prepare)


def step(loss: Call, optimizer: Any) -> Task:
    """A task that runs one training step with a Keras optimizer."""

    def update(value: Any) -> None:
        found = torch.autograd.grad(value, _weights(loss), allow_unused=True)
        with torch.no_grad():
            optimizer.apply(list(found), loss.weights)

    return stepping(loss, update)


def stepping(loss: Call, update: Callable[[Any], None]) -> Task:
    @contextmanager
    def prepare(number: int) -> Iterator[Calls]:
        with torch.enable_grad():
            yield _calls(loss, lambda *tensors: update(loss.function(*tensors)), number)

    return Task(prepare, _most_calls(loss))


def evaluate(function: Callable[..., Any], tensors: list[Any]) -> Any:
    with torch.no_grad():
        return function(*tensors)


def scope_of(path: str) -> str | None:
    """The profile's name for the running layer's scope; None if its inputs are unavailable."""
    return path.partition("/")[2] or path


def device_of(tensors: list[Any]) -> str:
    for device in (tensor.device for tensor in tensors if tensor.device.type != "cpu"):
        return f"{'GPU' if device.type == 'cuda' else device.type.upper()}:{device.index or 0}"
    return HOST


def keeping_random_state() -> AbstractContextManager[None]:
    used = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    kept: AbstractContextManager[None] = torch.random.fork_rng(devices=used)
    return kept


def _calls(call: Call, function: Callable[..., Any], number: int) -> Calls:
    leaves = _leaves(call)
    if not call.in_place:
        return repeated(partial(function, *leaves), number)
    fresh = [_copies(leaves) for _ in range(number)]
    return lambda: [function(*tensors) for tensors in fresh][-1]


def _leaves(call: Call) -> list[Any]:
    """Detaches the call's tensors, to make them the leaves of a new autograd graph.

    A tensor given twice stays one tensor, since attention has a faster path for that.
    """
    made = {
        id(tensor): tensor.detach().requires_grad_(wanted and _is_differentiable(tensor))
        for tensor, wanted in zip(call.tensors, call.needs_gradient, strict=True)
    }
    return [made[id(tensor)] for tensor in call.tensors]


def _is_differentiable(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _copies(tensors: list[Any]) -> list[Any]:
    return [tensor.clone() for tensor in tensors]


def _weights(call: Call) -> list[Any]:
    return [getattr(weight, "value", weight) for weight in call.weights]


def _most_calls(call: Call) -> int:
    if not call.in_place:
        return Task.most_calls
    size: int = sum(tensor.numel() * tensor.element_size() for tensor in call.tensors)
    return max(_COPIES_BYTES // max(size, 1024), 1)
