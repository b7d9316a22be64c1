"""The interface for recording a framework, and the choice of which imported one to record."""

import gc
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Protocol

from opclock.capture.files import Capture, Place


class ProfilerBusyError(Exception):
    """Another profiler is active in this process."""


class Backend(Protocol):
    """Records one framework. Any method may raise: the recorder turns that into a warning."""

    framework: str
    """Name and version."""

    def watch(self) -> None:
        """Called before the first steps, which is when a framework builds its graphs."""

    def start(self) -> None:
        """Wait for the devices, then open a window of profiled steps."""

    def wait(self) -> None:
        """Wait, in the open window, until every device in use has done its queued work."""

    def begin_step(self, name: str, step: int, count: int) -> None:
        """Open a mark that covers ``count`` steps. One that is never ended is left out."""

    def end_step(self) -> None:
        """Close the mark."""

    def place(self) -> Place | None:
        """This process's place in its job, unless the framework's own profile says it."""

    def session_kwargs(self) -> dict[str, Any]:
        """Arguments that make one run of a session record itself, in the open step."""

    def stop(self) -> Capture:
        """Close the window and return what it recorded."""

    def close(self) -> None:
        """Undo ``watch``."""


def graph_failed(framework: str, error: Exception) -> Capture:
    """Returns a capture that only notes that the graph could not be recorded.

    Graphs rest on a framework's internals. The times are worth keeping without them.
    """
    message = f"No graph could be had from {framework} ({error!r}). Please report it."
    return Capture(notes=[("graph_not_recorded", message)])


def instances(of_class: type) -> list[Any]:
    return [referrer for referrer in gc.get_referrers(of_class) if type(referrer) is of_class]


def _torch_has_parameters() -> bool:
    return bool(instances(sys.modules["torch"].nn.Parameter))


def _jax_has_arrays() -> bool:
    # Asking an unused JAX for its arrays would claim the GPU.
    started = sys.modules["jax._src.xla_bridge"].backends_are_initialized()
    return bool(started and sys.modules["jax"].live_arrays())


# By package, in order of precedence: its back end, and the sign that the program uses it.
_FRAMEWORKS: dict[str, tuple[str, Callable[[], bool]]] = {
    "torch": ("opclock.capture.pytorch.backend:TorchBackend", _torch_has_parameters),
    "jax": ("opclock.capture.jax:JaxBackend", _jax_has_arrays),
    "tensorflow": ("opclock.capture.tensorflow.backend:TensorFlowBackend", lambda: True),
}


class Chooser:
    """Chooses the back end of the framework that the program uses.

    Frameworks are often imported beside each other, so being imported is not being in use.
    """

    def __init__(self, only: str | Backend | None, *, stacks: bool = False) -> None:
        """``only`` is a framework's package, or the back end itself."""
        self._only = only
        self._stacks = stacks
        self._made: dict[str, Backend] = {}
        self._in_use: set[str] = set()

    def choose(self) -> Backend | None:
        """Returns the back end to record with, or None if no framework is imported.

        Ask again later: the program may import or start using a framework at any time.
        """
        if not isinstance(self._only, str | None):
            return self._only
        imported = [
            name for name in _FRAMEWORKS if self._only in (name, None) and sys.modules.get(name)
        ]
        if not imported:
            return None
        name = next(filter(self._is_in_use, imported[:-1]), imported[-1])
        if name not in self._made:
            self._made[name] = resolve_name(_FRAMEWORKS[name][0])(stacks=self._stacks)
        return self._made[name]

    def close(self) -> None:
        for backend in self._made.values():
            backend.close()

    def _is_in_use(self, name: str) -> bool:
        if name in self._in_use or _FRAMEWORKS[name][1]():
            self._in_use.add(name)
        return name in self._in_use
