"""Marks each module's call in the profile, under its name in ``named_modules()``."""

import gc
import sys
import threading
import warnings
import weakref
from contextlib import ExitStack, suppress
from itertools import chain, count
from typing import Any
from unittest.mock import patch

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

MODULE_MARK = "nn.Module: "

# These go past the dispatcher, so they cost less than `record_function` and no tracer sees them.
open_mark = torch.autograd._record_function_with_args_enter
close_mark = torch.autograd._record_function_with_args_exit

_WRAPPED = ("_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module")
"""Where a wrapper keeps its module. The two are one layer."""

_OpenMark = tuple[Any, str, Any]
"""A module, its name, and the profiler's handle."""


class _OtherThread(threading.local):
    def __init__(self) -> None:
        self.open: list[_OpenMark] = []


class ModuleMarks:
    """Names outlast a window, so that a module is called the same in every capture."""

    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        """Each marked name's class."""
        self.main_root = ""
        """The first root with modules of its own."""
        self._names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._owners: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        self._parents: list[weakref.ref[Any]] = []
        """Modules with children, in the whole process."""
        self._open: list[_OpenMark] = []
        """Those of the thread that runs the steps."""
        self._elsewhere = _OtherThread()
        self._thread = 0

    def install(self, undo: ExitStack) -> None:
        """Global hooks, because a module's own would turn off the fast path of transformers."""
        self._thread = threading.get_ident()
        self._parents = _modules_with_children()
        undo.callback(self.close_all)
        hooks = undo.enter_context(ExitStack())

        def add_hooks(*_: object) -> None:
            hooks.enter_context(register_module_forward_pre_hook(self._enter))
            hooks.enter_context(register_module_forward_hook(self._leave, always_call=True))

        def remove_hooks(*_: object) -> None:
            hooks.close()

        add_hooks()
        # Code that is compiled with the hooks in place would be compiled again without them.
        if compiler := getattr(sys.modules.get("torch._dynamo"), "callback_handler", None):
            compiler.register_start_callback(remove_hooks)
            undo.callback(_remove, compiler.start_callbacks, remove_hooks)
            compiler.register_end_callback(add_hooks)
            undo.callback(_remove, compiler.end_callbacks, add_hooks)
        # A compiled module warns of global hooks, which a strict filter would make an error.
        warnings.filterwarnings("ignore", r"Using `torch\.compile\(module\)` when there are global")
        undo.callback(_remove, warnings.filters, warnings.filters[0])
        if "keras" in sys.modules:
            _mark_keras_optimizers(undo)

    def close_all(self) -> None:
        """A ``KeyboardInterrupt`` passes the hooks by."""
        while self._open:
            close_mark(self._open.pop()[2])

    def state_addresses(self) -> set[int]:
        """Where the parameters and buffers of the marked modules are stored."""
        addresses = set()
        for tensor, _ in self.named_state():
            # Sparse, sharded and lazy tensors have no storage of their own.
            with suppress(Exception):
                addresses.add(tensor.untyped_storage().data_ptr())
        return addresses

    def named_state(self) -> list[tuple[Any, str]]:
        """Each parameter and buffer with its module's name. An inner Keras layer comes later."""
        state = []
        for module, name in list(self._names.items()):
            held = [*module._parameters.values(), *module._buffers.values()]
            held += [own.value for own in module.variables] if _is_keras_layer(module) else []
            state += [(tensor, name) for tensor in held]
        return state

    def _enter(self, module: Any, inputs: object) -> None:
        if torch.compiler.is_compiling():
            return
        is_own_thread = threading.get_ident() == self._thread
        # With a GPU, a checkpoint runs its modules again on one of autograd's threads.
        if not is_own_thread and torch._C._current_graph_task_id() == -1:
            return
        try:
            name = self._name_of(module) if is_own_thread else self._names[module]
        except Exception:
            # Such as a module that cannot be hashed. Its operators count under the one around it.
            return
        marks = self._open_here()
        is_wrapped = marks and marks[-1][1] == name and marks[-1][0] is not module
        if not is_wrapped:
            marks.append((module, name, open_mark(MODULE_MARK + name)))

    def _leave(self, module: Any, inputs: object, output: object) -> None:
        if torch.compiler.is_compiling():
            return
        if (marks := self._open_here()) and marks[-1][0] is module:
            close_mark(marks.pop()[2])

    def _open_here(self) -> list[_OpenMark]:
        return self._open if threading.get_ident() == self._thread else self._elsewhere.open

    def _name_of(self, module: Any) -> str:
        if name := self._names.get(module):
            return name
        if not self._open:
            self._name_root(self._model_of(module))
            return self._names[module]
        # No parent has registered it: it is a Keras layer, or was made within `forward`.
        around = self._open[-1][1]
        label = module.name if _is_keras_layer(module) else type(module).__name__
        self.main_root = self.main_root or self._open[0][1]
        name = self._unused(label if around == self.main_root else f"{around}.{label}")
        self._register(module, name, f"{name}.")
        return name

    def _model_of(self, module: Any) -> Any:
        """The outermost module that holds this one. A ``training_step`` never calls it."""
        alive = [parent for reference in self._parents if (parent := reference()) is not None]
        path = [module]
        while holders := [
            parent
            for parent in alive
            if any(child is path[-1] for child in parent._modules.values())
            and not any(parent is below for below in path)
            and parent not in self._names
            and not _is_keras_layer(parent)
        ]:
            path.append(max(holders, key=lambda holder: len(list(holder.modules()))))
        return path[-1]

    def _name_root(self, root: Any) -> None:
        """Where two models use the same names, the second's go under its class's."""
        model = _unwrapped(root)
        name = self._unused(type(model).__name__)
        children = [label for label, child in model.named_children() if child not in self._names]
        collides = any(label in self._owners for label in children)
        if children and not collides and not _is_keras_layer(root):
            self.main_root = self.main_root or name
        self._register(root, name, f"{name}." if collides else "")

    def _register(self, top: Any, name: str, prefix: str) -> None:
        beneath = () if _is_keras_layer(top) else top.named_modules()
        for dotted, module in [("", top), *beneath]:
            if module not in self._names:
                dotted = ".".join(label for label in dotted.split(".") if label not in _WRAPPED)
                self._names[module] = own = prefix + dotted if dotted else name
                self._owners[own] = module
                self.types[own] = type(module).__name__

    def _unused(self, label: str) -> str:
        names = chain([label], (f"{label}_{number}" for number in count(1)))
        return next(name for name in names if name not in self._owners)


def _modules_with_children() -> list[weakref.ref[Any]]:
    """A module does not know its parent. This looks at every object, so it runs before a step."""
    return [
        weakref.ref(found)
        for found in gc.get_objects()
        if issubclass(type(found), torch.nn.Module) and vars(found).get("_modules")
    ]


def _unwrapped(module: Any) -> Any:
    inner = [module._modules[label] for label in _WRAPPED if label in module._modules]
    return _unwrapped(inner[0]) if inner else module


def _is_keras_layer(module: Any) -> bool:
    return hasattr(type(module), "torch_params")


def _remove(entries: Any, entry: object) -> None:
    with suppress(ValueError):
        entries.remove(entry)


def _mark_keras_optimizers(undo: ExitStack) -> None:
    """PyTorch's optimizers mark their own steps."""
    base = sys.modules.get("keras.src.optimizers.base_optimizer")
    if base is None:
        return
    apply = base.BaseOptimizer.apply

    def marked(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        with torch.profiler.record_function(f"Optimizer.step#{type(optimizer).__name__}.step"):
            return apply(optimizer, *args, **kwargs)

    undo.enter_context(patch.object(base.BaseOptimizer, "apply", marked))


def never_compile(function: Any, *, callees: bool = True) -> None:
    """Between the graphs of a compiled model, the compiler would otherwise compile our hooks."""
    with suppress(AttributeError):
        frames = torch._C._dynamo.eval_frame
        skip, default = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
        strategy = frames._FrameExecStrategy(skip, skip if callees else default)
        frames.set_code_exec_strategy(function.__code__, strategy)


never_compile(ModuleMarks._enter)
never_compile(ModuleMarks._leave)
