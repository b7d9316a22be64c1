"""A window is one session of PyTorch's profiler, which makes way for the program's own."""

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

from opclock.capture.backend import ProfilerBusyError, graph_failed, instances
from opclock.capture.devices import torch_waits
from opclock.capture.files import Capture, File, Place
from opclock.capture.pytorch.event_tree import without_frames
from opclock.capture.pytorch.flow import STEP_MARK, Flow
from opclock.capture.pytorch.held import HeldTensors
from opclock.capture.pytorch.modules import ModuleMarks, close_mark, open_mark
from opclock.readers.pytorch import module_graph


class TorchBackend:
    def __init__(self, *, stacks: bool = False) -> None:
        self._stacks = stacks
        self.framework = f"torch {torch.__version__}"
        self._modules = ModuleMarks()
        self._undo = ExitStack()
        self._profiler: Any = None
        self._held: HeldTensors | Exception | None = None
        self._thread = 0
        self._place: Place | None = None
        self._mark: tuple[str, Any] | None = None

    def watch(self) -> None:
        """The graph comes from the profiled steps themselves."""

    def start(self) -> None:
        if _is_profiler_active():
            raise ProfilerBusyError
        # The job may have been shut down by the time that the window is saved.
        self.place()
        self.wait()
        try:
            self._held = HeldTensors()
        except Exception as error:
            self._held = error
        # Shapes and allocations together identify each tensor, which gives the graph.
        profiler = torch.profiler.profile(
            activities=_activities(),
            record_shapes=True,
            profile_memory=True,
            with_stack=self._stacks,
        )
        with ExitStack() as undo, ExitStack() as marks:
            # This visits every object, and with stacks each visit would be recorded.
            self._modules.install(marks)
            _quietly(profiler.start)
            undo.callback(_quietly, profiler.stop)
            undo.callback(self._close_mark)
            undo.push(marks.pop_all())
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

    def wait(self) -> None:
        for wait in torch_waits(torch).values():
            wait()

    def place(self) -> Place | None:
        job = torch.distributed
        if job.is_available() and job.is_initialized():
            self._place = Place(job.get_rank(), job.get_world_size())
        return self._place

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
        capture = self._with_held_tensors(trace)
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

    def _with_held_tensors(self, trace: bytes) -> Capture:
        held, self._held = self._held, None
        if isinstance(held, HeldTensors):
            trace = held.stop(self._modules.named_state()).added_to(trace)
            return Capture([File("pt.trace.json", trace)])
        message = f"Earlier tensors could not be listed ({held!r}). Please report it."
        return Capture(
            [File("pt.trace.json", trace)], notes=[("held_memory_not_recorded", message)]
        )

    def _graph(self, profiler: Any) -> Capture:
        modules = self._modules
        try:
            flow = Flow(modules.types, modules.main_root, modules.state_addresses())
            events = profiler.profiler.kineto_results.experimental_event_tree()
            nodes = flow.nodes(without_frames(events) if self._stacks else events)
        except Exception as error:
            return graph_failed(self.framework, error)
        return Capture([File("modules.json", module_graph.encode(nodes))] if nodes else [])


def _is_profiler_active() -> bool:
    """One that is warming up shows in no flag, but another session would spoil it."""
    return bool(
        torch.autograd._profiler_enabled() or autograd_profiler._is_profiler_enabled
    ) or any(
        getattr(session, "entered", False) and session.kineto_results is None
        for session in instances(autograd_profiler.profile)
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
