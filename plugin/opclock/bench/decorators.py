"""Decorators that make a function return its result together with a measurement."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar, overload

from opclock.bench.functions import measure, name_of
from opclock.model.benchmark import Timing

P = ParamSpec("P")
R = TypeVar("R")


@overload
def timed(fn: Callable[P, R], /, **options: Any) -> Callable[P, tuple[R, Timing]]: ...
@overload
def timed(**options: Any) -> Callable[[Callable[P, R]], Callable[P, tuple[R, Timing]]]: ...
def timed(fn: Any = None, /, **options: Any) -> Any:
    """Make a function return ``(result, Timing)``. The options are those of ``measure``.

    The result is that of a first call, which is not timed.
    """
    if fn is None:
        return partial(timed, **options)

    @wraps(fn)
    def measuring(*args: Any, **kwargs: Any) -> tuple[Any, Timing]:
        call = partial(fn, *args, **kwargs)
        return call(), measure(call, **{"name": name_of(fn), **options})

    return measuring
