"""Finds which operator feeds which, from the tensors and allocations that the profiler noted.

Nothing is intercepted while the model runs, so this costs the steps no time and cannot alter them.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from torch._C._profiler import RecordScope, _EventType, _TensorMetadata

from opclock.capture.pytorch.modules import MODULE_MARK
from opclock.model.graph import Input, Tensor
from opclock.readers.pytorch.module_graph import INPUT, FlowNode

STEP_MARK = "ProfilerStep#"
_BACKWARD = "autograd::engine::"
_NOT_FORWARD = (_BACKWARD, "enumerate(DataLoader)")
_OPTIMIZER = "Optimizer."
_MOST_CALLS = 64
"""Later calls in a step share the last node, which keeps a long loop's graph small."""


@dataclass
class _Storage:
    """The profiler notes what an operator reads and allocates, but not which views it returns."""

    writer: FlowNode | None
    makers: dict[object, FlowNode | None] = field(default_factory=dict)
    """Of each tensor on it that has been read."""
    viewers: list[tuple[FlowNode, Callable[[], None]]] = field(default_factory=list)
    """Operators that read it and allocated nothing, and what connects each if it made a view."""
    last_viewer: FlowNode | None = None

    def maker_of(self, tensor: Any) -> FlowNode | None:
        key = (tensor.impl_ptr, tuple(tensor.sizes), tuple(tensor.strides))
        if key not in self.makers:
            if len(self.viewers) == 1:
                self.last_viewer, connect = self.viewers.pop()
                connect()
            # Where several could have made the view, the edge passes them by.
            self.makers[key] = self.writer if self.viewers else self.last_viewer or self.writer
        return self.makers[key]


class Flow:
    def __init__(self, types: Mapping[str, str], main_root: str, state: Collection[int]) -> None:
        """``state`` holds the addresses of parameters and buffers, which are not inputs."""
        self._types, self._main_root, self._state = types, main_root, state
        self._nodes: dict[str, FlowNode] = {}
        self._storages: dict[int, _Storage] = {}
        self._earlier: set[str] = set()
        """The nodes of earlier steps, whose edges are settled."""
        self._calls: Counter[str] = Counter()
        self._inputs = 0

    def nodes(self, events: Iterable[Any]) -> list[FlowNode]:
        for step in _steps(events):
            self._storages.clear()
            self._calls.clear()
            self._earlier = set(self._nodes)
            self._walk(step.children, "")
        return list(self._nodes.values())

    def _walk(self, events: Iterable[Any], module: str) -> None:
        for event in events:
            if event.tag != _EventType.TorchOp or event.name.startswith(_NOT_FORWARD):
                continue
            if event.name.startswith(_OPTIMIZER):
                self._walk(_closure(event), module)
                continue
            if event.name.startswith(MODULE_MARK):
                self._walk(event.children, event.name.removeprefix(MODULE_MARK))
                continue
            is_annotation = event.extra_fields.scope == RecordScope.USER_SCOPE
            read = list(_tensors(event.extra_fields.inputs))
            is_operator = not is_annotation and (read or "::" in event.name)
            made = _allocations(event) if is_operator else None
            node = None if is_annotation else self._node(event.name, module)
            if node is None or made is None:
                self._walk(event.children, module)
            else:
                self._add_call(node, read, made)

    def _node(self, op_type: str, module: str) -> FlowNode:
        scope = module.replace(".", "/")
        name = f"{scope}/{op_type}" if scope else op_type
        # One node for all of a module's residual adds would put cycles into the graph.
        self._calls[name] += 1
        if (call := min(self._calls[name], _MOST_CALLS)) > 1:
            name = f"{name} (call {call})"
        if name not in self._nodes:
            is_root = bool(module) and module == self._main_root
            self._nodes[name] = FlowNode(name, op_type, scope, self._types.get(module, ""), is_root)
        return self._nodes[name]

    def _add_call(self, node: FlowNode, read: list[Any], made: set[int]) -> None:
        makers = [self._storage(tensor, node).maker_of(tensor) for tensor in read]

        def connect() -> None:
            for maker, tensor in zip(makers, read, strict=True):
                if maker is not None and maker is not node and node.name not in self._earlier:
                    _connect(maker, node, tensor)

        if read and _is_in_place(node.type):
            made = made | {read[0].allocation_id}
        # Most such calls, like `to` and `contiguous`, return their argument and are no step at all.
        if made or len(read) > 1:
            connect()
        if read and not made:
            self._storages[read[0].allocation_id].viewers.append((node, connect))
        for allocation in made:
            self._storages[allocation] = _Storage(node)

    def _storage(self, tensor: Any, reader: FlowNode) -> _Storage:
        if tensor.allocation_id not in self._storages:
            source = None
            if tensor.storage_data_ptr not in self._state and reader.name not in self._earlier:
                self._inputs += 1
                source = FlowNode(f"input {self._inputs}", INPUT)
                self._nodes[source.name] = source
            self._storages[tensor.allocation_id] = _Storage(source)
        return self._storages[tensor.allocation_id]


def _steps(events: Iterable[Any]) -> Iterator[Any]:
    return (event for event in events if event.name.startswith(STEP_MARK))


def _closure(optimizer: Any) -> list[Any]:
    """The events of ``optimizer.step(closure)`` up to the end of its first forward pass."""
    before = list(takewhile(lambda event: not event.name.startswith(_BACKWARD), optimizer.children))
    forward = [index for index, event in enumerate(before) if _is_forward(event)]
    return before[: forward[-1] + 1] if forward else []


def _is_forward(event: Any) -> bool:
    if event.tag != _EventType.TorchOp:
        return False
    if event.name.startswith(MODULE_MARK) or event.extra_fields.sequence_number >= 0:
        return True
    return event.extra_fields.scope == RecordScope.USER_SCOPE and bool(_closure(event))


def _tensors(inputs: Iterable[Any]) -> Iterator[Any]:
    for value in inputs:
        if isinstance(value, list):
            yield from _tensors(value)
        elif isinstance(value, _TensorMetadata) and value.allocation_id is not None:
            yield value


def _allocations(operator: Any) -> set[int] | None:
    """What it allocated and did not free. None if it only wraps modules, as a checkpoint does."""
    allocated: set[int] = set()
    freed: set[int] = set()
    waiting = list(operator.children)
    while waiting:
        event = waiting.pop()
        if event.tag == _EventType.Allocation:
            fields = event.extra_fields
            (allocated if fields.alloc_size > 0 else freed).add(fields.allocation_id)
        elif event.name.startswith(MODULE_MARK):
            return None
        else:
            waiting += event.children
    return allocated - freed


def _is_in_place(op_type: str) -> bool:
    name = op_type.rpartition("::")[2]
    return name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))


def _connect(maker: FlowNode, reader: FlowNode, read: Any) -> None:
    size = math.prod(read.sizes) * read.dtype.itemsize
    tensor = Tensor(str(read.dtype).removeprefix("torch."), tuple(read.sizes), size)
    if tensor not in maker.outputs:
        maker.outputs.append(tensor)
    if (edge := Input(maker.name, maker.outputs.index(tensor))) not in reader.inputs:
        reader.inputs.append(edge)
