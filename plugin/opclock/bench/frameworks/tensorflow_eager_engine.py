"""Runs calls eagerly, for the Keras models that TensorFlow cannot turn into graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from opclock.bench.frameworks.tensorflow_engine import device_of as device_of
from opclock.bench.frameworks.tensorflow_engine import flat_tensors, taped, train
from opclock.bench.subject import Call
from opclock.bench.task import Calls, NothingToTimeError, Task, repeated


def forward(call: Call) -> Task:
    return Task.calling(partial(call.function, *call.tensors))


def backward(call: Call) -> Task:
    @contextmanager
    def prepare(number: int) -> Iterator[Calls]:
        gradients, seeds = taped(call, call.function, persistent=True)
        if not flat_tensors(gradients(*seeds)):
            raise NothingToTimeError
        yield repeated(partial(gradients, *seeds), number)

    return Task(prepare)


def step(loss: Call, optimizer: Any) -> Task:
    return Task.calling(partial(train, loss, optimizer, *loss.tensors))


def evaluate(function: Callable[..., Any], tensors: list[Any]) -> Any:
    return function(*tensors)


def scope_of(path: str) -> str | None:
    return path
