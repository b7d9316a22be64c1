"""Completes the arguments of calls with the tensors and attributes of their graph nodes."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import look_up, number_groups
from opclock.link.graph.draft import UNKNOWN, Draft
from opclock.model.arguments import Arguments, Tensor, Value
from opclock.model.graph import as_outputs
from opclock.model.recording import Interner
from opclock.model.roles import NodeRole
from opclock.model.trace import Trace


def complete_arguments(trace: Trace, draft: Draft) -> None:
    """What a call recorded itself is kept, because shapes can differ from call to call."""
    described = np.zeros(len(trace.operators), np.int8)
    for op, index in draft.node_of.items():
        merged = draft.nodes[index]
        # The shapes of an inner graph are those of one execution, and a call may need several.
        described[op] = merged.call is None and merged.node.call_attributes is not None
    if not described.any():
        return
    events = trace.events
    calls = np.flatnonzero(events.call == np.arange(len(events), dtype=np.int32))
    calls = calls[look_up(described, events.op[calls]) == 1]
    group, first = number_groups(events.op[calls], events.arguments[calls])
    sets = Interner({arguments: index for index, arguments in enumerate(trace.arguments)})
    completed = [
        sets[_completed(trace.arguments_of(call), draft, draft.node_of[int(events.op[call])])]
        for call in calls[first].tolist()
    ]
    events.arguments = np.array(events.arguments)
    events.arguments[calls] = np.array(completed, np.int32)[group]
    trace.arguments = list(sets)


def _completed(recorded: Arguments, draft: Draft, index: int) -> Arguments:
    node = draft.nodes[index].node
    inputs, attributes, outputs = recorded.inputs, recorded.attributes, recorded.outputs
    # A fused node may be named after its last member, whose inputs are not those of the whole.
    defined_as = node.attributes.get("defined as", node.type)
    if node.type in (defined_as, f"Fused{defined_as}"):
        sources = draft.data_inputs(index)
        stated = [draft.tensor(source).as_argument() for source in sources]
        is_constant = [
            maker != UNKNOWN and draft.nodes[maker].node.role == NodeRole.CONSTANT
            for maker, _ in sources
        ]
        inputs = _aligned(inputs, stated, is_constant)
        attributes = tuple((dict(node.call_attributes or ()) | dict(attributes)).items())
    if not outputs and any(tensor.shape is not None for tensor in node.outputs):
        outputs = as_outputs(node.outputs)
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
