"""Reads the JSON that ``InferenceSession.end_profiling()`` writes."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, latest_before, look_up
from opclock.io.source import ReadOptions, Source
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.graph import as_outputs
from opclock.model.operators import HOST, Lane, Operator, Phase
from opclock.model.recording import Interner, Recording
from opclock.readers.chrome.decoding import read_table
from opclock.readers.chrome.table import EventTable, EventType
from opclock.readers.common import gpu_work
from opclock.readers.common.labels import Label
from opclock.readers.onnx_runtime.events import (
    LAYOUT,
    attributes_of,
    is_kernel,
    is_node,
    node_name,
    tensors,
)
from opclock.readers.onnx_runtime.graph import scope_of
from opclock.readers.onnx_runtime.model import model_beside
from opclock.readers.onnx_runtime.roles import role_of

FORMAT = "onnxruntime"

_COPIES = {"MemcpyFromHost": Kind.H2D, "MemcpyToHost": Kind.D2H}
_MOST_EVENTS = 1_000_000


def read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    table, _ = read_table(source, recording.diagnostics, LAYOUT)
    has_kernels = any(map(is_kernel, table.types))
    threads = table.thread_names(
        event_type.track for event_type in table.types if not is_kernel(event_type)
    )

    def lane(event_type: EventType) -> Lane:
        if is_kernel(event_type):
            return Lane(f"Stream {attributes_of(event_type).stream}".strip(), "GPU:0", nests=False)
        return Lane(threads[event_type.track])

    columns = table.columns(recording, lambda event_type: _label(event_type, has_kernels), lane)
    columns["value"] = np.where(table.where(is_node), table.number("output_size"), NONE)
    if has_kernels:
        _link_kernels(table, columns)
    table.add_to(recording, columns)
    _note_peak_memory(table, recording)
    recording.diagnostics.add(
        "device_time_missing",
        f"{source.path}: nodes ran on a device, but its kernels were not recorded, so their times "
        "are the host's, and a copy's includes waiting for the device. For CUDA, build ONNX "
        "Runtime with --enable_cuda_profiling.",
        not has_kernels and any(operator.device != HOST for operator in recording.operators),
    )
    recording.diagnostics.add(
        "event_limit",
        f"{source.path} has reached the most events that ONNX Runtime keeps, so later runs are "
        "missing and the last is incomplete. Profile fewer runs.",
        int((~table.where(is_kernel)).sum()) == _MOST_EVENTS,
    )
    return [recording, *model_beside(source, table)]


def _label(event_type: EventType, has_kernels: bool) -> Label:
    if is_kernel(event_type):
        return Label(gpu_work.kind_of(event_type.name), event_type.name)
    if is_node(event_type):
        return _node_label(event_type, has_kernels)
    if event_type.name == "model_run":
        return Label(Kind.STEP, event_type.name)
    return Label(
        Kind.CONTAINER if event_type.category == "Session" else Kind.BOOKKEEPING, event_type.name
    )


def _node_label(event_type: EventType, has_kernels: bool) -> Label:
    name, attributes = node_name(event_type), attributes_of(event_type)
    kind, flags = Kind.OPERATOR if attributes.device == HOST else Kind.LAUNCH, 0
    if attributes.type in _COPIES:
        # Where the device's own record of the copy exists, the node only starts it.
        kind = Kind.LAUNCH if has_kernels else _COPIES[attributes.type]
    elif attributes.is_offload:
        kind, flags = Kind.WAIT, Flag.OFFLOAD
    phase: Phase = "backward" if "_Grad/" in name else "forward"
    operator = Operator(
        name,
        attributes.type,
        device=attributes.device,
        scope=scope_of(name),
        phase=phase,
        role=role_of(attributes.type),
    )
    inputs = tensors(attributes.inputs)
    shape = "; ".join(f"{read.dtype}[{','.join(map(str, read.shape or ()))}]" for read in inputs)
    arguments = Arguments(
        tuple(read.as_argument() for read in inputs), as_outputs(tensors(attributes.outputs))
    )
    return Label(kind, name, operator, flags, NONE, attributes.provider, shape, arguments)


def _link_kernels(table: EventTable, columns: dict[str, Ints]) -> None:
    """Link each kernel to the node that launched it.

    A node's kernels follow it in the file. If the file was re-sorted, they may still name the node.
    """
    is_work, is_call = table.where(is_kernel), table.where(is_node)
    kernels, nodes = np.flatnonzero(is_work), np.flatnonzero(is_call)
    names: Interner[str] = Interner({"": 0})
    name = table.column(
        lambda event_type: names[
            attributes_of(event_type).parent if is_kernel(event_type) else event_type.name
        ]
    )
    op_type = table.column(lambda event_type: names[attributes_of(event_type).type])
    before = np.maximum.accumulate(np.where(is_work, NONE, np.arange(len(table))))[kernels]
    fits = look_up(is_call.astype(np.int8), before, 0) == 1
    for said in (name, op_type):
        fits &= (said[kernels] == 0) | (said[kernels] == said[before])
    named = latest_before(name[nodes], table.start[nodes], name[kernels], table.start[kernels])
    node = np.where(fits, before, look_up(nodes, named))
    columns["correlation"] = np.where(is_call, np.arange(len(table)), NONE)
    columns["correlation"][kernels] = node
    # A copy node's output is what it moved.
    is_copy = np.isin(columns["kind"][kernels], list(_COPIES.values())) & (node != NONE)
    is_copy &= table.where(lambda event_type: attributes_of(event_type).type in _COPIES)[node]
    is_copy &= np.bincount(node + 1)[node + 1] == 1
    columns["value"][kernels[is_copy]] = columns["value"][node[is_copy]]


def _note_peak_memory(table: EventTable, recording: Recording) -> None:
    devices: Interner[str] = Interner()
    device = table.column(lambda event_type: devices[attributes_of(event_type).device])
    # A copy belongs to the device's provider, but may allocate on the host.
    peak = np.where(
        table.where(lambda event_type: attributes_of(event_type).type in _COPIES),
        0,
        table.number("peak"),
    )
    for name, index in devices.items():
        if (most := int(peak[device == index].max())) > 0:
            recording.peak_memory[name] = most
