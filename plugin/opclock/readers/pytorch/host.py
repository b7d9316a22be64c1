"""What the events on PyTorch's host threads are."""

import re

from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.operators import Operator
from opclock.readers.chrome.layout import whole_number
from opclock.readers.chrome.table import EventType
from opclock.readers.common.labels import Label
from opclock.readers.pytorch.args import Call, call_of

STEP_MARK = re.compile(r"ProfilerStep ?#(\d{1,18})(?:\+(\d{1,9}))?")

_MODULE = "nn.Module: "
_LIGHTNING_MODULE = re.compile(r"\[pl\]\[module\][^ ]+: (.+)")
_PYTHON = ("python_function", "python")
_OPERATORS = ("cpu_op", "operator")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_BACKWARD = re.compile(
    r"autograd::engine::evaluate_function|torch::autograd::|(?!aten::)[^\s#]*Backward\d*$"
)
_WAITS_FOR_BATCH = re.compile(r"enumerate\(DataLoader\)")
_MAY_CLIP = re.compile(
    r"aten::(_foreach_norm|linalg_vector_norm|norm|(_foreach_)?clamp(_min|_max)?_"
    r"|_amp_foreach_non_finite_check_and_unscale_)"
)
_COLLECTIVE = re.compile(r"(\w{1,3}ccl|gloo|mpi|ucc):\w+$")
_FRAMEWORKS_MARK = re.compile(
    r"(Distributed|FullySharded)?DataParallel\.|FSDP::|## Call CompiledFxGraph|Torch-Compiled "
    r"|CompiledFunction|TorchDynamo |.*\(dynamo_timed\)$|Unfinished step$"
)
_SYNCHRONISES = re.compile(r"synchronize|^(ur|pi)(EventWait|EventsWait|QueueFinish)", re.IGNORECASE)
_LAUNCHES = re.compile(r"launch|memcpy|memset", re.IGNORECASE)


def is_module_mark(event_type: EventType) -> bool:
    """opclock's own mark or Lightning's, which name a module as ``named_modules()`` does."""
    is_mark = event_type.name.startswith(_MODULE) or _LIGHTNING_MODULE.match(event_type.name)
    return bool(is_mark) and event_type.category.lower() not in _PYTHON


def host_label(event_type: EventType, *, has_module_marks: bool) -> Label:
    name, category = event_type.name, event_type.category.lower()
    if step := STEP_MARK.fullmatch(name):
        return Label(Kind.STEP, name, arguments=Arguments(step_number=int(step[1])))
    if is_module_mark(event_type):
        module = name.partition(": ")[2]
        # `torch.compile` keeps the module that it wraps under this name.
        module = ".".join(part for part in module.split(".") if part != "_orig_mod") or "model"
        path = module.replace(".", "/")
        return Label(Kind.SCOPE, module, detail=path, arguments=Arguments(module_path=path))
    if name.startswith(_MODULE) and not has_module_marks:
        return Label(Kind.SCOPE, name.removeprefix(_MODULE))
    if category in _PYTHON:
        return Label(Kind.BOOKKEEPING, _ADDRESS.sub("", name), flags=Flag.FRAME)
    if category == "overhead":
        return Label(Kind.BOOKKEEPING, name)
    if category.endswith(("runtime", "driver")):
        return runtime_label(name)
    return range_label(name, category, call_of(event_type.attributes))


def runtime_label(name: str) -> Label:
    """A call of a device's runtime or driver."""
    if _SYNCHRONISES.search(name):
        return Label(Kind.WAIT, name)
    return Label(Kind.LAUNCH if _LAUNCHES.search(name) else Kind.RUNTIME, name)


def range_label(name: str, category: str, call: Call) -> Label:
    """An operator or an annotation. ``category`` is as Kineto names it."""
    if name.startswith("Optimizer."):
        return Label(Kind.CONTAINER, name, flags=Flag.OPTIMIZER)
    if _WAITS_FOR_BATCH.match(name):
        return Label(Kind.INPUT, name, eager_operator(name))
    if category in _OPERATORS or _COLLECTIVE.match(name):
        return _operator_label(name, call)
    is_region = category == "user_annotation" and not _FRAMEWORKS_MARK.match(name)
    return Label(Kind.CONTAINER, name, flags=Flag.REGION if is_region else 0)


def _operator_label(name: str, call: Call) -> Label:
    kind, flags = Kind.OPERATOR, 0
    if name.startswith("neuron::forward"):
        kind, flags = Kind.WAIT, Flag.OFFLOAD
    elif name == "tensorrt::execute_engine":
        flags = Flag.OFFLOAD
    elif whole_number(call.forward_thread) > 0 or _BACKWARD.match(name):
        flags = Flag.BACKWARD
    elif _MAY_CLIP.fullmatch(name):
        flags = Flag.MAY_CLIP
    elif name in ("aten::detach", "detach"):
        flags = Flag.SAVES_TENSOR
    return Label(kind, name, eager_operator(name), flags, shape=call.shape)


def eager_operator(name: str) -> Operator:
    return Operator(name, name, scope="", in_graph=False)
