"""A window is one session of PyTorch's profiler, which makes way for the program's own."""

import gc
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.autograd import profiler as autograd_profiler

from opclock.capture.backend import Backend, ProfilerBusyError, find_backend
from opclock.capture.files import Capture, File
from opclock.capture.pytorch.flow import STEP_MARK, Flow
from opclock.capture.pytorch.modules import ModuleMarks, close_mark, open_mark
from opclock.readers import module_graph

_OTHER_FRAMEWORKS = ("jax", "tensorflow")


class TorchBackend:
    def __init__(self) -> None:
        self.framework = f"torch {torch.__version__}"
        self._modules = ModuleMarks()
        self._undo = ExitStack()
        self._profiler: Any = None
        self._thread = 0
        self._mark: tuple[str, Any] | None = None

    def watch(self) -> None:
        """The graph comes from the profiled steps themselves."""

    def start(self) -> None:
        if _is_profiler_active():
            raise ProfilerBusyError
        # Shapes and allocations together identify each tensor, which gives the graph.
        profiler = torch.profiler.profile(
            activities=_activities(), record_shapes=True, profile_memory=True
        )
        with ExitStack() as undo:
            _quietly(profiler.start)
            undo.callback(_quietly, profiler.stop)
            undo.callback(self._close_mark)
            self._modules.install(undo)
            for name in ("_prepare_profiler", "_enable_profiler"):
                start = self._after_making_way(getattr(autograd_profiler, name))
                undo.enter_context(patch.object(autograd_profiler, name, start))
            self._undo = undo.pop_all()
        self._profiler, self._thread = profiler, threading.get_ident()

    def begin_step(self, name: str, step: int, count: int) -> None:
        if self._profiler is None:
            raise ProfilerBusyError
        mark = f"{STEP_MARK}{step}" + (f"+{count}" if count > 1 else "")
        self._mark = mark, open_mark(mark)

    def end_step(self) -> None:
        self._modules.close_all()
        self._close_mark()

    def session_kwargs(self) -> dict[str, Any]:
        return {}

    def stop(self) -> Capture:
        profiler, self._profiler = self._profiler, None
        if profiler is None:
            raise ProfilerBusyError
        unfinished = self._mark
        self._undo.close()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trace.json")
            profiler.export_chrome_trace(str(path))
            trace = path.read_bytes()
        if unfinished is not None:
            trace = trace.replace(f'"{unfinished[0]}"'.encode(), b'"Unfinished step"')
        capture = Capture([File("pt.trace.json", trace)])
        capture.extend(self._graph(profiler))
        return capture

    def close(self) -> None:
        """Nothing outlasts a window."""

    def _close_mark(self) -> None:
        mark, self._mark = self._mark, None
        if mark is not None:
            close_mark(mark[1])

    def _after_making_way(self, start: Callable[..., Any]) -> Callable[..., Any]:
        def make_way(*args: Any, **kwargs: Any) -> Any:
            # A session can only be ended by the thread that began it.
            if threading.get_ident() == self._thread:
                was_flagged = autograd_profiler._is_profiler_enabled
                self._profiler = None
                self._undo.close()
                autograd_profiler._is_profiler_enabled = was_flagged
            return start(*args, **kwargs)

        return make_way

    def _graph(self, profiler: Any) -> Capture:
        modules = self._modules
        try:
            flow = Flow(modules.types, modules.main_root, modules.state_addresses())
            nodes = flow.nodes(profiler.profiler.kineto_results.experimental_event_tree())
        except Exception as error:
            # This rests on PyTorch's internals. The times are worth keeping without it.
            message = f"No graph could be had from {self.framework} ({error!r}). Please report it."
            return Capture(notes=[("graph_not_recorded", message)])
        return Capture([File("modules.json", module_graph.encode(nodes))] if nodes else [])


class _TorchOrOther:
    """Frameworks are often imported beside each other, so PyTorch counts once it has parameters."""

    def __init__(self) -> None:
        self._torch = TorchBackend()
        self._other: Backend | None = None
        self._in_use = False
        self._chosen = self._choose()

    def watch(self) -> None:
        self._choose().watch()

    def start(self) -> None:
        self._chosen = self._choose()
        self._chosen.start()

    def close(self) -> None:
        if self._other is not None:
            self._other.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chosen, name)

    def _choose(self) -> Backend:
        others = [name for name in _OTHER_FRAMEWORKS if name in sys.modules]
        self._in_use = self._in_use or bool(others and _instances(torch.nn.Parameter))
        if self._in_use or not others:
            return self._torch
        self._other = self._other or find_backend(others[0])
        return self._other or self._torch


def _instances(of_class: type) -> list[Any]:
    return [it for it in gc.get_referrers(of_class) if type(it) is of_class]


def _is_profiler_active() -> bool:
    """One that is warming up shows in no flag, but another session would spoil it."""
    return bool(
        torch.autograd._profiler_enabled() or autograd_profiler._is_profiler_enabled
    ) or any(
        getattr(it, "entered", False) and it.kineto_results is None
        for it in _instances(autograd_profiler.profile)
    )


def _activities() -> set[Any]:
    """Tracing CUDA would start it in a program that does not use it."""
    unused = set() if torch.cuda.is_initialized() else {torch.profiler.ProfilerActivity.CUDA}
    return set(torch.profiler.supported_activities()) - unused


def _quietly(action: Callable[[], None]) -> None:
    """The profiler's advice is not for the program, whose filters may make it an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        action()


def create() -> Backend:
    return _TorchOrOther()
