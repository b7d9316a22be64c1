"""Completes the arguments of calls with the tensors and attributes of their graph nodes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import look_up, number_groups
from opclock.link.graph.draft import Draft
from opclock.model import graph
from opclock.model.arguments import Arguments, Tensor, Value
from opclock.model.recording import Interner
from opclock.model.roles import NodeRole
from opclock.model.trace import Trace


def complete_arguments(
    trace: Trace, draft: Draft, inputs: Sequence[tuple[graph.Tensor, ...]]
) -> None:
    """What a call recorded itself is kept, because shapes can differ from call to call.

    ``inputs`` are those of each node.
    """
    # The shapes of an inner graph are those of one execution, and a call may need several.
    is_stated = [
        merged.call is None and merged.node.call_attributes is not None for merged in draft.nodes
    ]
    described = np.zeros(len(trace.operators), np.int8)
    described[[op for op, index in draft.node_of.items() if is_stated[index]]] = 1
    if not described.any():
        return
    events = trace.events
    calls = np.flatnonzero(events.call == np.arange(len(events), dtype=np.int32))
    calls = calls[look_up(described, events.op[calls]) == 1]
    group, first = number_groups(events.op[calls], events.arguments[calls])
    sets = Interner({arguments: index for index, arguments in enumerate(trace.arguments)})
    constants = {
        index for index, merged in enumerate(draft.nodes) if merged.node.role is NodeRole.CONSTANT
    }

    @cache
    def set_of(recorded: int, *stated: Any) -> int:
        return sets[_completed(trace.arguments[recorded], *stated)]

    completed = []
    distinct = calls[first]
    for op, recorded in zip(
        events.op[distinct].tolist(), events.arguments[distinct].tolist(), strict=True
    ):
        index = draft.node_of[op]
        node = draft.nodes[index].node
        # A fused node may be named after its last member, whose inputs are not those of the whole.
        defined_as = node.attributes.get("defined as")
        if defined_as is not None and node.type not in (defined_as, f"Fused{defined_as}"):
            completed.append(set_of(recorded, tuple(node.outputs)))
            continue
        is_constant = (
            tuple([maker in constants for maker, _ in draft.data_inputs(index)]) if recorded else ()
        )
        completed.append(
            set_of(recorded, tuple(node.outputs), inputs[index], is_constant, node.call_attributes)
        )
    events.arguments = np.array(events.arguments)
    events.arguments[calls] = np.array(completed, np.int32)[group]
    trace.arguments = list(sets)


def _completed(
    recorded: Arguments,
    made: tuple[graph.Tensor, ...],
    read: tuple[graph.Tensor, ...] | None = None,
    is_constant: tuple[bool, ...] = (),
    stated: tuple[tuple[str, Value], ...] = (),
) -> Arguments:
    """Add a node's outputs, and if ``read`` is given, its inputs and attributes."""
    inputs, attributes, outputs = recorded.inputs, recorded.attributes, recorded.outputs
    if read is not None:
        inputs = _aligned(inputs, [tensor.as_argument() for tensor in read], is_constant)
        attributes = tuple((dict(stated) | dict(attributes)).items())
    if not outputs and any(tensor.shape is not None for tensor in made):
        outputs = graph.as_outputs(made)
    return replace(recorded, inputs=inputs, outputs=outputs, attributes=attributes)


def _aligned(
    recorded: tuple[Value, ...], stated: Sequence[Tensor | None], is_constant: Sequence[bool]
) -> tuple[Value, ...]:
    """The recorded inputs, with the graph's in place of those that are missing."""
    if not recorded:
        return tuple(stated) if any(stated) else ()
    if len(recorded) == len(stated):
        return tuple(own or other for own, other in zip(recorded, stated, strict=True))
    # ONNX Runtime leaves out the weights that it has packed into a layout of its own.
    left, inputs = list(recorded), list[Value]()
    for tensor, constant in zip(stated, is_constant, strict=True):
        is_recorded = left and (not constant or left[0] == tensor)
        inputs.append(left.pop(0) if is_recorded else tensor)
    return recorded if left else tuple(inputs)
