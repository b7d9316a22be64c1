"""Decorators that make a function return its result together with a measurement."""

import os
from collections.abc import Callable
from functools import partial, wraps
from itertools import count
from typing import Any, ParamSpec, TypeVar, overload

from opclock.bench.functions import measure, name_of
from opclock.bench.operators import OperatorProfile, profile_call
from opclock.model.benchmark import Timing

P = ParamSpec("P")
R = TypeVar("R")
Logdir = str | os.PathLike[str] | None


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


@overload
def profiled(
    fn: Callable[P, R], /, *, warmup: int = 0, logdir: Logdir = None
) -> Callable[P, tuple[R, OperatorProfile]]: ...
@overload
def profiled(
    *, warmup: int = 0, logdir: Logdir = None
) -> Callable[[Callable[P, R]], Callable[P, tuple[R, OperatorProfile]]]: ...
def profiled(fn: Any = None, /, *, warmup: int = 0, logdir: Logdir = None) -> Any:
    """Make a function return ``(result, OperatorProfile)``, from its framework's profiler.

    It is called once, after ``warmup`` calls that are not profiled. With ``logdir``, the profile
    is also stored in that TensorBoard run, each call as one step.
    """
    if fn is None:
        return partial(profiled, warmup=warmup, logdir=logdir)
    steps = count()

    @wraps(fn)
    def profiling(*args: Any, **kwargs: Any) -> tuple[Any, OperatorProfile]:
        return profile_call(partial(fn, *args, **kwargs), next(steps), warmup, logdir)

    return profiling
