"""Takes a PyTorch module apart into the calls of its innermost modules."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parametrize
from torch.utils import _pytree as tree

from opclock.bench.frameworks import torch_engine as engine
from opclock.bench.subject import NOT_CALLED, Call, Part, Request, Subject, bind_loss, flat_call
from opclock.bench.task import restoring
from opclock.bench.values import arrays_in, as_arguments, shapes_of
from opclock.model.benchmark import Caveat, Layer


@dataclass
class _Seen:
    """One call of a module in the model's own forward pass."""

    module: Any
    call: Call
    versions: list[int]
    copies: list[Any]
    has_children: bool = False

    def overwritten(self) -> list[bool]:
        return [
            tensor._version != old
            for tensor, old in zip(self.call.tensors, self.versions, strict=True)
        ]

    def as_it_was(self) -> Call:
        """Returns the call with its inputs as they were before any was overwritten.

        Originals are kept where possible, because a copy loses unusual strides.
        """
        pairs = zip(self.call.tensors, self.copies, self.overwritten(), strict=True)
        tensors = {
            id(tensor): saved if changed else tensor.detach() for tensor, saved, changed in pairs
        }
        return replace(self.call, tensors=[tensors[id(tensor)] for tensor in self.call.tensors])


@contextmanager
def opened(model: Any, inputs: Any, request: Request) -> Iterator[Subject]:
    warnings = []
    if hasattr(model, "_orig_mod"):
        model = model._orig_mod
        message = "torch.compile fuses layers, so it was left out. Use measure() to time with it."
        warnings.append(Caveat("not_compiled", message))
    if any(map(torch.nn.parameter.is_lazy, (*model.parameters(), *model.buffers()))):
        raise ValueError("the model has lazy modules that are not yet set up: call it once first")
    training = request.training is not False
    with ExitStack() as stack:
        stack.enter_context(engine.keeping_random_state())
        stack.enter_context(torch.inference_mode(False))
        reset = stack.enter_context(_keeping(model, request.optimizer))
        if not training:
            model.eval()
        names = _names(model)
        seen, outputs = _record(model, names, _tensors(inputs, model), training)
        root = seen[0].as_it_was()
        whole = {"forward": engine.forward(root)}
        if training:
            loss = _loss(request, outputs, model, warnings)
            to_loss = replace(root, function=lambda *tensors: loss(root.function(*tensors)))
            whole["backward"] = engine.backward(to_loss)
            if request.optimizer is not None:
                step = engine.stepping(to_loss, partial(_update, request.optimizer))
                whole["step"] = restoring(step, reset)
        parts = _parts(seen, names, training)
        empty = engine.forward(Call(torch.nn.Identity(), [torch.zeros(())], [False]))
        empty_backward = engine.backward(Call(torch.neg, [torch.zeros(())], [True]))
        del seen, outputs
        framework = f"torch {torch.__version__}"
        yield Subject(
            names[model], "layers", framework, parts, whole, empty, warnings, empty_backward
        )


def _names(model: Any) -> dict[Any, str]:
    """Names each module as a profile does.

    A parametrization, which computes a module's weights, counts as part of that module.
    """
    root = type(model).__name__
    inner = {
        helper
        for module in model.modules()
        if parametrize.is_parametrized(module)
        for helper in module.parametrizations.modules()
    }
    return {
        module: path.replace(".", "/") or root
        for path, module in model.named_modules()
        if module not in inner
    }


def _tensors(inputs: Any, model: Any) -> Any:
    """Copies the inputs, which the model may overwrite. Arrays go to its parameters' device."""
    device = next((parameter.device for parameter in model.parameters()), None)

    def converted(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return torch.tensor(value, device=device)
        return value.clone() if torch.is_tensor(value) else value

    return tree.tree_map(converted, inputs)


def _record(
    model: Any, names: dict[Any, str], inputs: Any, training: bool
) -> tuple[list[_Seen], Any]:
    seen: list[_Seen] = []
    running: list[_Seen] = []

    def before(module: Any, args: Any, kwargs: Any) -> None:
        leaves, structure = tree.tree_flatten((args, kwargs))
        call = flat_call(
            module, leaves, partial(tree.tree_unflatten, treespec=structure), _is_tensor
        )
        call.needs_gradient = [training and tensor.requires_grad for tensor in call.tensors]
        call.weights = [
            parameter for parameter in module.parameters() if training and parameter.requires_grad
        ]
        if running:
            running[-1].has_children = True
        versions = [tensor._version for tensor in call.tensors]
        running.append(
            _Seen(module, call, versions, [tensor.detach().clone() for tensor in call.tensors])
        )
        seen.append(running[-1])

    def after(module: Any, args: Any, outputs: Any) -> None:
        finished = running.pop()
        finished.call.in_place = any(finished.overwritten())

    args, kwargs = ((), dict(inputs)) if isinstance(inputs, Mapping) else (as_arguments(inputs), {})
    with ExitStack() as hooks, torch.set_grad_enabled(training):
        for module in names:
            if module is not model and not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(
                    module.register_forward_pre_hook(before, with_kwargs=True, prepend=True)
                )
                hooks.enter_context(module.register_forward_hook(after, always_call=True))
        before(model, args, kwargs)
        outputs = model(*args, **kwargs)
        after(model, args, outputs)
    return seen, outputs


def _is_tensor(value: object) -> bool:
    return isinstance(value, torch.Tensor)


def _parts(seen: list[_Seen], names: dict[Any, str], training: bool) -> list[Part]:
    parts = []
    timed = [recorded for recorded in seen if not recorded.has_children]
    for recorded in timed:
        call = recorded.as_it_was()
        layer = _layer(recorded.module, names)
        layer.shapes = shapes_of(call.tensors)
        layer.device = engine.device_of([*call.tensors, *recorded.module.parameters()])
        parts.append(Part(layer, engine.forward(call), engine.backward(call) if training else None))
    covered = {inner for recorded in timed for inner in recorded.module.modules()}
    for module in names:
        is_container = isinstance(module, torch.nn.ModuleList | torch.nn.ParameterList)
        if module not in covered and not is_container and not any(True for _ in module.children()):
            layer = _layer(module, names)
            is_script = isinstance(module, torch.jit.ScriptModule)
            layer.reason = "TorchScript hides its calls." if is_script else NOT_CALLED
            parts.append(Part(layer))
    return parts


def _layer(module: Any, names: dict[Any, str]) -> Layer:
    name = names[module]
    return Layer(name=name, scope=name, type=type(module).__name__, arguments=module.extra_repr())


def _loss(request: Request, outputs: Any, model: Any, warnings: list[Caveat]) -> Any:
    if request.loss is None:
        return lambda outputs: sum(
            output.sum() for output in arrays_in(outputs) if getattr(output, "requires_grad", False)
        )
    stand_ins = (
        lambda: torch.zeros_like(outputs),
        lambda: torch.zeros_like(outputs.select(1, 0), dtype=torch.long),
    )
    targets = _tensors(request.targets, model)
    return bind_loss(request.loss, request.loss, outputs, targets, stand_ins, warnings)


def _update(optimizer: Any, loss: Any) -> None:
    optimizer.zero_grad()
    (loss.sum() if loss.ndim else loss).backward()
    optimizer.step()


@contextmanager
def _keeping(model: Any, optimizer: Any) -> Iterator[Callable[[], None]]:
    """Restores the model and the optimizer on exit.

    Yields a function that restores only the values of the parameters and buffers.
    """
    groups = [] if optimizer is None else optimizer.param_groups
    parameters = dict.fromkeys(
        [*model.parameters(), *(p for group in groups for p in group["params"])]
    )
    values = [(tensor, tensor.detach().clone()) for tensor in (*parameters, *model.buffers())]
    gradients = [(parameter, parameter.grad) for parameter in parameters]
    tables = [table for module in model.modules() for table in (vars(module), module._buffers)]
    tables += [] if optimizer is None else [vars(optimizer), *groups]
    contents = [(table, dict(table)) for table in tables]

    def reset() -> None:
        for tensor, value in values:
            # Through `data`, autograd does not see it as a change.
            if tensor.shape == value.shape:
                tensor.data.copy_(value)
            else:
                tensor.data = value.clone()

    try:
        for parameter in parameters:
            parameter.grad = None
        if optimizer is not None:
            state = {
                parameter: copy.deepcopy(entry) for parameter, entry in optimizer.state.items()
            }
            optimizer.state = defaultdict(dict, state)
        yield reset
    finally:
        reset()
        for table, content in contents:
            table.clear()
            table.update(content)
        for parameter, gradient in gradients:
            parameter.grad = gradient
