"""JAX's steps: calls of the outermost function that the program gave to ``jit`` or ``pmap``."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import wrapt

from opclock.capture.automatic.steps import Source, StepFinder


def hook(jax: Any, finder: StepFinder) -> None:
    # JAX's own functions, such as those of `jax.numpy`, do not go through these names.
    jax.jit, jax.pmap = _watching(jax.jit, finder), _watching(jax.pmap, finder)


def _watching(transform: Callable[..., Any], finder: StepFinder) -> Callable[..., Any]:
    @functools.wraps(transform)
    def watching(*args: Any, **kwargs: Any) -> Any:
        made = transform(*args, **kwargs)
        if args or "fun" in kwargs:
            return _Watched(made, _source_of(args[0] if args else kwargs["fun"]), finder)
        return _watching(made, finder)

    return watching


def _source_of(function: Any) -> Source:
    """Keyed by its code, because a loop may transform one function anew in each step."""
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    key = id(getattr(function, "__code__", type(function)))
    return Source(f"a call of the jit function {name}", "jax", key=key)


class _Watched(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """Has the function's own methods, such as ``lower``, and is copied as the plain function."""

    def __init__(self, compiled: Any, source: Source, finder: StepFinder) -> None:
        def call(function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
            if finder.thread.is_in_call:
                return function(*args, **kwargs)
            return finder.call(source, function, *args, **kwargs)

        super().__init__(compiled, call)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__wrapped__.__reduce_ex__(protocol)

    def __copy__(self) -> Any:
        return copy.copy(self.__wrapped__)

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.__wrapped__, memo)
