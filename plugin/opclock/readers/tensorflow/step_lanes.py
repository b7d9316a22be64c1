"""The meaning of the lanes in one step's stats, whether they came as protobuf or as a timeline."""

import re
from dataclasses import dataclass, field

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.model.arguments import NO_ARGUMENTS, Arguments
from opclock.model.events import COPIES, Kind
from opclock.model.graph import CONTROL, Graph, Input, Node, Stage, Tensor, as_outputs
from opclock.model.operators import HOST, Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.common import gpu_work
from opclock.readers.common.labels import Label, label_columns
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.tensorflow.graph_def import parse_input
from opclock.readers.tensorflow.kernel_details import launch_arguments
from opclock.readers.tensorflow.op_types import host_kind, is_in_graph, role_of

_CALL_LABEL = re.compile(r"(?:\[[^\]]*\] *)*(\S+) = ([\w.>-]+)\((.*)", re.DOTALL)
_STREAM = re.compile(r"/(stream:(?:all|\d+)|memcpy|sync)")
_NODE_AND_TYPE = re.compile(r"([^\s:#]+):([A-Za-z_]\w*)(?=$|[\s:#@])")
_EDGE = re.compile(r"edge_\d+_([^\s:]+)")


@dataclass
class LaneStats:
    """One entry of ``dev_stats``. Times are nanoseconds from the recording's origin."""

    device: str
    entries: list[tuple[str, str]]
    """The distinct pairs of node name and timeline label."""
    entry: Ints
    """For each event, its index in ``entries``."""
    start: Ints
    duration: Ints
    thread: Ints | None = None
    memory: Ints | None = None
    thread_names: dict[int, str] = field(default_factory=dict)
    outputs: dict[str, list[Tensor]] = field(default_factory=dict)
    first_event: int = NONE
    """The index of its first event in the recording. Set when a host's lane is added."""

    @property
    def stream(self) -> str:
        """``stream:13``, ``stream:all``, ``memcpy`` or ``sync``; empty for a host's lane."""
        found = _STREAM.search(self.device)
        return found[1] if found else ""


def add_step(recording: Recording, lanes: list[LaneStats]) -> None:
    """Add one step's events, and the graph that their labels spell out."""
    lanes = [lane for lane in lanes if len(lane.start)]
    nodes: dict[tuple[str, str], Node] = {}
    outputs = {name: made for lane in lanes for name, made in lane.outputs.items() if made}
    for lane in lanes:
        if not lane.stream:
            _add_host_lane(recording, lane, nodes, outputs)
    # `stream:all` and `memcpy` repeat the numbered streams, and stand in only if those are missing.
    numbered = {device_name(lane.device) for lane in lanes if lane.stream[-1:].isdigit()}
    for lane in lanes:
        is_copy_of_others = device_name(lane.device) in numbered and not lane.stream[-1:].isdigit()
        if lane.stream and lane.stream != "sync" and not is_copy_of_others:
            _add_stream(recording, lane, nodes)
            recording.kernels_recorded = True
    if nodes:
        recording.graphs.append(Graph(list(nodes.values()), Stage.REBUILT))
    if not recording.kernels_recorded and any(device.startswith("GPU") for device, _ in nodes):
        recording.diagnostics.add(
            "device_time_missing",
            "Operators ran on a GPU, but its kernels were not recorded: the times shown are the "
            "host's time to launch them. Record with FULL_TRACE and CUPTI on the library path.",
        )
    if lanes:
        first = min(int(lane.start.min()) for lane in lanes) + (recording.origin_ns or 0)
        recording.fingerprint = f"tf-step {first // 1000} {len(recording.events)}"
        recording.is_one_step = True


def _add_host_lane(
    recording: Recording,
    lane: LaneStats,
    nodes: dict[tuple[str, str], Node],
    outputs: dict[str, list[Tensor]],
) -> None:
    device = device_name(lane.device) or HOST
    # This lane is the host tracer's view of what the devices' own lanes hold already.
    is_tracer = lane.device.startswith("/host:")
    on_gpu, labels = device.startswith("GPU"), []
    for name, label in lane.entries:
        if is_tracer:
            labels.append(Label(Kind.BOOKKEEPING, label or name))
            continue
        call = _CALL_LABEL.match(label)
        named = _NODE_AND_TYPE.fullmatch(name) if ":" in name else None
        name, op_type = named.groups() if named else (name, call[2] if call else "")
        op_type = op_type or ("RecvTensor" if name == "RecvTensor" else "")
        kind, flags = host_kind(op_type, on_gpu=on_gpu)
        operator = None if kind == Kind.CONTAINER else _operator(name, op_type, device)
        node = nodes.get((device, name))
        if call and not node:
            # A send or a receive lists its tensor, not inputs, after `@`.
            listed = call[3].rstrip(")") if "@" not in call[3] else ""
            inputs = list(map(parse_input, filter(None, map(str.strip, listed.split(",")))))
            node = nodes[device, name] = Node(
                name, op_type, device, inputs, lane.outputs.get(name, []), role=role_of(op_type)
            )
        arguments = NO_ARGUMENTS
        if outputs:
            arguments = _measured_tensors(
                node.inputs if node else [], outputs.get(name, []), outputs
            )
        labels.append(Label(kind, name, operator, flags, arguments=arguments))
    columns = label_columns(recording, labels, lane.entry)
    if lane.memory is not None:
        columns["value"] = lane.memory
    threads, of_event = np.unique(
        np.zeros_like(lane.entry) if lane.thread is None else lane.thread, return_inverse=True
    )
    title = "Runtime" if is_tracer else "Operators" if device == HOST else f"{device} launches"
    names = [
        f"{title}, {lane.thread_names.get(thread) or f'thread {thread}'}"
        if len(threads) > 1
        else title
        for thread in threads.tolist()
    ]
    # An asynchronous operator stays open while others run, so none is another's child.
    ids = np.array([recording.lanes[Lane(name, nests=is_tracer)] for name in names])
    lane.first_event = recording.event_count
    recording.extend(lane.start, duration=lane.duration, lane=ids[of_event], **columns)


def _measured_tensors(
    sources: list[Input], made: list[Tensor], outputs: dict[str, list[Tensor]]
) -> Arguments:
    """The input and output tensors of a node.

    A step records only outputs, so a node's inputs are what its sources made in that step.
    """
    inputs = []
    for source in sources:
        if source.port != CONTROL:
            tensors = outputs.get(source.node, [])[source.port :]
            inputs.append(tensors[0].as_argument() if tensors else None)
    return Arguments(tuple(inputs) if any(inputs) else (), as_outputs(made))


def _operator(name: str, op_type: str, device: str) -> Operator:
    in_graph = is_in_graph(name, op_type)
    return Operator(name, op_type, device=device, in_graph=in_graph, role=role_of(op_type))


def _add_stream(recording: Recording, lane: LaneStats, nodes: dict[tuple[str, str], Node]) -> None:
    device = device_name(lane.device) or "GPU:0"
    labels = [_device_label(name, label, device, nodes) for name, label in lane.entries]
    if lane.stream == "memcpy":
        labels = [
            label if label.kind in COPIES else label._replace(kind=Kind.OTHER_COPY)
            for label in labels
        ]
    title = {"stream:all": "All streams", "memcpy": "Copies"}.get(lane.stream)
    title = title or lane.stream.replace("stream:", "Stream ")
    recording.extend(
        lane.start,
        duration=lane.duration,
        lane=recording.lanes[Lane(title, device, nests=False)],
        **label_columns(recording, labels, lane.entry),
    )


def _device_label(name: str, label: str, device: str, nodes: dict[tuple[str, str], Node]) -> Label:
    """Label an event on a GPU stream with its kind and its operator.

    Producers put the operator, and the kind of copy, in either the name or the label.
    """
    kind, shown = Kind.KERNEL, name
    for text in (label.partition(" ")[0], name.rpartition(":")[2]):
        if (found := gpu_work.kind_of(text)) != Kind.KERNEL and ":" not in text:
            kind, shown = found, text if found in COPIES else name
            break
    operator = None
    if edge := _EDGE.match(name):
        # A copy between devices counts under the node that made the tensor.
        makers = (
            nodes.get((place, edge[1]))
            for place in (HOST, device)[:: 1 if kind == Kind.H2D else -1]
        )
        if maker := next(filter(None, makers), None):
            operator = _operator(maker.name, maker.type, maker.device)
        else:
            operator = Operator(edge[1], in_graph=False)
    else:
        for text in (name, label, label.rpartition("@@")[2]):
            named = _NODE_AND_TYPE.match(text)
            if named and named[1] != "unknown" and gpu_work.kind_of(named[2]) not in COPIES:
                ran = nodes.get((device, named[1]))
                operator = _operator(named[1], ran.type if ran else named[2], device)
                break
        else:
            if node := nodes.get((device, name.partition(":")[0])):
                operator = _operator(node.name, node.type, device)
    if kind in COPIES:
        size, flags = gpu_work.copied_bytes(label), gpu_work.memory_flags(label)
        return Label(kind, shown, operator, flags, size, label)
    if operator and operator.type.startswith(("Nccl", "CollectiveReduce", "HorovodAllreduce")):
        kind = Kind.COLLECTIVE
    shown = operator.name if operator else shown
    return Label(kind, shown, operator, detail=label, arguments=launch_arguments(label))
