"""What a framework must offer to be recorded. Adding one is a class and a line in ``_BACKENDS``."""

import sys
from importlib import import_module
from typing import Any, Protocol

from opclock.capture.files import Capture

# By the name of the framework's package. Each module has a `create()`.
_BACKENDS = {
    "torch": "opclock.capture.pytorch.backend",
    "jax": "opclock.capture.jax",
    "tensorflow": "opclock.capture.tensorflow.backend",
}


class ProfilerBusyError(Exception):
    """Another profiler is active in this process."""


class Backend(Protocol):
    """Any method may raise: the recorder turns that into a warning."""

    framework: str
    """Name and version."""

    def watch(self) -> None:
        """Called before the first steps, which is when a framework builds its graphs."""

    def start(self) -> None:
        """Open a window of profiled steps."""

    def begin_step(self, name: str, step: int, count: int) -> None:
        """Open a mark that covers ``count`` steps. One that is never ended is left out."""

    def end_step(self) -> None: ...

    def session_kwargs(self) -> dict[str, Any]:
        """Arguments that make one run of a session record itself, in the open step."""

    def stop(self) -> Capture:
        """Close the window and return what it recorded."""

    def close(self) -> None:
        """Undo ``watch``."""


def find_backend(framework: str | None) -> Backend | None:
    """The back end for this framework, or else for one that the program has imported."""
    for name, module in _BACKENDS.items():
        if framework in (name, None) and name in sys.modules:
            backend: Backend = import_module(module).create()
            return backend
    return None
