"""What a framework hands over to have a model timed layer by layer."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from opclock.bench.task import Task
from opclock.model.benchmark import Caveat, Layer

NOT_CALLED = "The model does not call it on these inputs."
_LONGEST_ARGUMENTS = 300


@dataclass(frozen=True)
class Request:
    loss: Any = None
    optimizer: Any = None
    targets: Any = None
    training: bool | None = None
    only: str | None = None


@dataclass
class Call:
    """A layer or a model, with its real inputs."""

    function: Callable[..., Any]
    """Runs the layer or model, given ``tensors`` as its arguments."""
    tensors: list[Any]
    needs_gradient: list[bool]
    """For each tensor, whether training would compute its gradient."""
    weights: list[Any] = field(default_factory=list)
    """The trainable weights."""
    state: list[Any] = field(default_factory=list)
    """The other Keras variables, which JAX must be handed."""
    in_place: bool = False
    """Whether the function overwrites its inputs."""
    compiled: Any = field(default=None, init=False)
    """The engine's own form of ``function``."""


@dataclass
class Part:
    layer: Layer
    forward: Task | None = None
    backward: Task | None = None


@dataclass
class Subject:
    name: str
    kind: Literal["layers", "nodes"]
    framework: str
    parts: list[Part]
    whole: dict[str, Task]
    empty: Task
    """A layer that does nothing."""
    warnings: list[Caveat]
    empty_backward: Task
    """The backward pass of a layer that negates one number: an identity has none."""


def flat_call(
    function: Callable[..., Any],
    leaves: list[Any],
    rebuild: Callable[[list[Any]], Any],
    is_tensor: Callable[[Any], bool],
) -> Call:
    """Wraps a function as a call that takes only its tensor arguments.

    ``leaves`` are the flattened arguments, and ``rebuild`` makes ``(args, kwargs)`` of them.
    """
    places = [index for index, leaf in enumerate(leaves) if is_tensor(leaf)]
    tensors = [leaves[index] for index in places]
    args, kwargs = rebuild(leaves)
    if len(args) == len(tensors) and all(map(operator.is_, args, tensors)):
        return Call(partial(function, **kwargs), tensors, [False] * len(tensors))
    others = [None if index in places else leaf for index, leaf in enumerate(leaves)]

    def with_tensors(*given: Any) -> Any:
        filled = list(others)
        for index, tensor in zip(places, given, strict=True):
            filled[index] = tensor
        args, kwargs = rebuild(filled)
        return function(*args, **kwargs)

    return Call(with_tensors, tensors, [False] * len(tensors))


@contextmanager
def keeping_variables(variables: list[Any]) -> Iterator[Callable[[], None]]:
    """Put Keras or TensorFlow variables back at the end. Yields a function that does so sooner."""
    values = [np.array(variable.numpy()) for variable in variables]

    def reset() -> None:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)

    try:
        yield reset
    finally:
        reset()


def bind_loss(
    alone: Callable[[Any], Any],
    against: Callable[[Any, Any], Any],
    outputs: Any,
    targets: Any,
    stand_ins: Iterable[Callable[[], Any]],
    warnings: list[Caveat],
) -> Callable[[Any], Any]:
    """The loss as a function of the outputs. ``against`` takes outputs and targets.

    If it needs targets and has none, it gets the first of the ``stand_ins`` that it accepts.
    """
    if targets is not None:
        return lambda outputs: against(outputs, targets)
    try:
        alone(outputs)
    except TypeError as error:
        failure: Exception = error
    else:
        return alone
    for make in stand_ins:
        try:
            against(outputs, made_up := make())
        except Exception as error:
            failure = error
        else:
            message = "The loss was computed against zeros. Pass targets= to use your own."
            warnings.append(Caveat("constructed_targets", message))
            return lambda outputs: against(outputs, made_up)
    raise ValueError(f"the loss cannot be computed ({reason_of(failure)}). Pass targets=.")


def reason_of(error: BaseException) -> str:
    """Describes an error on one line, without the terminal colours that Keras adds."""
    words = re.sub(r"\x1b\[\d*m", "", str(error)).split()
    return f"{type(error).__name__}: {' '.join(words)[:300]}"


def describe_arguments(arguments: Mapping[str, object]) -> str:
    """Formats the plain arguments. Nested ones, such as initializers, say nothing of speed."""
    text = ", ".join(f"{name}={value!r}" for name, value in arguments.items() if _is_plain(value))
    return text if len(text) <= _LONGEST_ARGUMENTS else text[: _LONGEST_ARGUMENTS - 1] + "…"


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and all(map(_is_plain, value))
    return isinstance(value, int | float | str)
