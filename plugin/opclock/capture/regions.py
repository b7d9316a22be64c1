"""``opclock.region``: a name for a stretch of the program."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class region:
    """Marks a stretch of the program in whichever profile is being recorded.

    Use it as ``with opclock.region("preprocess"):``, or as a function's decorator. It works under
    ``Writer``, the callbacks, and the profilers of PyTorch, TensorFlow and JAX themselves. Within
    a compiled function it marks nothing.
    """

    __slots__ = ("_marks", "name")

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f'a region needs a name, as in opclock.region("load"), not {name!r}')
        self.name = name
        self._marks: list[Any] = []

    def __enter__(self) -> None:
        mark = _mark(self.name)
        if mark is not None:
            mark.__enter__()
        self._marks.append(mark)

    def __exit__(self, *exception: object) -> None:
        if (mark := self._marks.pop()) is not None:
            mark.__exit__(None, None, None)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise TypeError(
                f"{function.__name__} returns before its body runs: use `with opclock.region` in it"
            )

        @functools.wraps(function)
        def marked(*args: P.args, **kwargs: P.kwargs) -> R:
            # A new region for each call, since threads may share the function.
            with region(self.name):
                return function(*args, **kwargs)

        return marked


def _mark(name: str) -> Any:
    """The active profiler's own annotation, or None."""
    modules = sys.modules
    if torch := modules.get("torch"):
        if torch.compiler.is_compiling():
            return None
        if torch.autograd.profiler._is_profiler_enabled:
            return torch.autograd.profiler.record_function(name)
    # In their profiles, a `#` ends the name.
    if (jax := modules.get("jax.profiler")) and jax.TraceAnnotation.is_enabled():
        return jax.TraceAnnotation(name.replace("#", " "), opclock_region=1)
    if (tensorflow := modules.get("tensorflow.python.profiler.trace")) and tensorflow.enabled():
        return tensorflow.Trace(name.replace("#", " "), opclock_region=1)
    return None
