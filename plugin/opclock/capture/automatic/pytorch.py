"""PyTorch's steps: from one optimizer step to the next, or else calls of the outermost module."""

import functools
from collections.abc import Callable
from typing import Any

from opclock.capture.automatic.optimizers import OptimizerSteps
from opclock.capture.automatic.steps import Source, StepFinder
from opclock.capture.pytorch.modules import never_compile


def hook(torch: Any, finder: StepFinder) -> None:
    steps = _TorchSteps(torch, finder)
    thread, is_compiling = finder.thread, torch.compiler.is_compiling
    call_module = torch.nn.Module.__call__
    add_profiling = torch.optim.Optimizer.profile_hook_step

    # PyTorch's own hooks run too far inside: a step's mark must enclose theirs.
    @functools.wraps(call_module)
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        # PyTorch's Python tracer reads `self` from this frame, and crashes on any other name.
        if is_compiling() or thread.is_in_call or (source := steps.source_of(self)) is None:
            return call_module(self, *args, **kwargs)
        return finder.call(source, call_module, self, *args, **kwargs)

    def wrap_step(plain_step: Callable[..., Any]) -> Callable[..., Any]:
        steps.has_optimizer = True
        profiled_step = add_profiling(plain_step)

        @functools.wraps(profiled_step)
        def step(optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling() or thread.is_in_call:
                return profiled_step(optimizer, *args, **kwargs)
            steps.training.begin()
            thread.is_in_call = True
            try:
                result = profiled_step(optimizer, *args, **kwargs)
            finally:
                thread.is_in_call = False
            steps.training.stepped(optimizer)
            return result

        never_compile(step, callees=False)
        return step

    for function in (call, StepFinder.call):
        never_compile(function, callees=False)
    for method in (
        _TorchSteps.source_of,
        OptimizerSteps.begin,
        OptimizerSteps.stepped,
        StepFinder.begin,
        StepFinder.end,
    ):
        never_compile(method)
    torch.nn.Module.__call__ = call
    torch.optim.Optimizer.profile_hook_step = staticmethod(wrap_step)


class _TorchSteps:
    def __init__(self, torch: Any, finder: StepFinder) -> None:
        self.has_optimizer = False
        self.training = OptimizerSteps(finder, "torch")
        self._torch, self._finder = torch, finder

    def source_of(self, module: Any) -> Source | None:
        """None where a call of this outermost module cannot be a step."""
        torch, current = self._torch, self._finder.source
        if (current and current.is_training) or torch.utils.data.get_worker_info():
            return None
        # Losses and a loader's transforms are modules too.
        if next(module.parameters(), None) is None and not _has_packed_weights(torch, module):
            return None
        if self.has_optimizer and module.training and torch.is_grad_enabled():
            self.training.begin()
            return None
        name = type(getattr(module, "_orig_mod", module)).__name__
        return Source(f"a call of the module {name}", "torch", key=id(module))


def _has_packed_weights(torch: Any, module: Any) -> bool:
    """Frozen and quantized models have no parameters."""
    return isinstance(module, torch.jit.ScriptModule) or any(
        "quantized" in type(child).__module__ for child in module.modules()
    )
