"""The host's plane: operators, launches, steps, and the runtime's bookkeeping."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up, match, number_groups, places_of
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.common.labels import Label, classify
from opclock.readers.tensorflow.op_types import host_kind
from opclock.readers.tensorflow.tensors import printed_inputs
from opclock.readers.xplane import memory, python
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.spans import enclosing
from opclock.readers.xplane.tf_context import (
    ASYNC_DONE,
    ASYNC_START,
    DATA,
    EAGER,
    EAGER_CALL,
    NODE_AND_TYPE,
    is_background,
    is_function,
    operator_in,
    programs_of,
)

_STATS = (
    "_c", "_ct", "_p", "_pt", "correlation_id", "device_ordinal", "equation", "group_id",
    "hlo_module", "hlo_op", "id", "kernel_type", "module_name", "name", "opclock_steps",
    "program_id", "run_id", "shape", "size", "step_name", "step_num", "tf_function_call",
    *memory.STATS, *python.STATS,
)  # fmt: skip
_WITHOUT_STATS = ("ThreadpoolListener::", "Iterator::", "ExecutorDone")
_BOOKKEEPING = re.compile(
    r"(?!Iterator::)\S*::|TFE_|Eager[A-Z]|Executor|FunctionRun|Memory(De)?[Aa]llocation"
    r"|ValidateInput|_Send input|\w+(Produce|Consume)$|tf\.constant$|convert_to_tensor$"
)
_WAITS_FOR_BATCH = re.compile(r"IteratorGetNext\w*Op::DoCompute")
_SYNCHRONISES = re.compile(r"Synchronize|^(Stream|Context) Sync|BlockHostUntilDone")


class Launches(NamedTuple):
    """What device planes need to know of the host calls that launched their work."""

    correlation: Ints
    program: Ints
    start: Ints


class HostEvents:
    """A column for each of the plane's events, open to correction until they are added."""

    def __init__(self, plane: Plane, recording: Recording, columns: dict[str, Ints]) -> None:
        self.plane, self._recording = plane, recording
        self.threads = _thread_names(plane.lines)
        lanes = np.array([recording.lanes[Lane(name)] for name in self.threads], np.int32)
        self.columns = columns | {"lane": lanes[plane.line]}
        self._dropped = np.zeros(len(plane), np.bool_)

    def set(self, column: str, rows: Ints, values: Ints | int) -> None:
        if len(rows):
            self.columns[column] = np.array(self.columns[column])
            self.columns[column][rows] = values

    def relabel(self, rows: Ints, label_of: Callable[..., Label], *keys: Ints) -> None:
        columns = classify(self._recording, label_of, *keys)
        columns["flags"] = columns["flags"] | self.columns["flags"][rows]
        for column in ("kind", "name", "op", "flags", "detail", "arguments"):
            self.set(column, rows, columns[column])

    def drop(self, rows: Ints) -> None:
        self._dropped[rows] = True

    def add(self) -> Ints:
        """Add the events to the recording.

        Returns each event's position among the recording's, or NONE if it was dropped.
        """
        position = places_of(~self._dropped) + self._recording.event_count
        position[self._dropped] = NONE
        kept = ~self._dropped if self._dropped.any() else slice(None)
        columns = {name: column[kept] for name, column in self.columns.items()}
        self._recording.extend(self.plane.start[kept], **columns)
        _add_asynchronous(self.plane, self._recording, self.columns["op"] != NONE)
        return position


def decode_host(plane: Plane) -> None:
    plane.decode_events(_STATS, needs_stats=lambda name: not name.startswith(_WITHOUT_STATS))


def label_host(plane: Plane, recording: Recording, launched: Ints) -> tuple[HostEvents, Launches]:
    """Classify the host's events. ``launched`` holds the correlation ids of all device work."""
    correlation = plane.number("correlation_id")
    is_runtime = plane.has("correlation_id")
    is_launch = is_runtime & np.isin(correlation, launched)
    is_marked = plane.has(python.REGION)
    is_node = plane.named(NODE_AND_TYPE.fullmatch) & ~is_runtime & ~is_marked
    rows = np.flatnonzero(is_node | is_launch)
    program = np.zeros(len(plane), np.int32)
    program[rows] = programs_of(plane, recording, rows)
    eager_type = _eager_types(plane, np.flatnonzero(is_node))
    functions = python.users_functions(plane, recording)
    texts = list(recording.strings)

    def label_of(
        event_type: int, runtime: int, program: int, eager_type: int, marked: int
    ) -> Label:
        name = plane.types[event_type].name
        if marked:
            return Label(Kind.CONTAINER, name, flags=Flag.REGION)
        if name.startswith(python.FRAME):
            return python.frame_label(name, functions)
        if runtime:
            idle = Kind.WAIT if _SYNCHRONISES.search(name) else Kind.RUNTIME
            return Label(Kind.LAUNCH if runtime > 1 else idle, name)
        if eager_type != NONE:
            op_type = plane.types[eager_type].name.removeprefix(EAGER_CALL)
            return _call_label(op_type, op_type, EAGER)
        if node := NODE_AND_TYPE.fullmatch(name):
            return _call_label(node[1], node[2], texts[program])
        if _WAITS_FOR_BATCH.fullmatch(name):
            return Label(Kind.INPUT, name)
        if is_function(function := name.removeprefix(EAGER_CALL)):
            return Label(Kind.CONTAINER, function)
        return Label(Kind.BOOKKEEPING if _BOOKKEEPING.match(name) else Kind.CONTAINER, name)

    runtime = is_runtime.astype(np.int8) + is_launch
    columns = classify(
        recording, label_of, plane.type, runtime, program, eager_type, is_marked.view(np.int8)
    )
    background = np.array([is_background(line) for line in plane.lines], np.bool_)[plane.line]
    background |= is_launch & (program == recording.strings[DATA])
    columns["flags"] = columns["flags"] | (background * np.uint16(Flag.BACKGROUND))
    columns["flags"] |= python.annotations(plane, columns) * np.uint16(Flag.REGION)
    columns["shape"] = plane.text("shape")
    columns["arguments"] = _recorded_inputs(plane, recording, is_node, columns["arguments"])
    columns["value"] = memory.allocated_in(plane, np.flatnonzero(is_node))
    _mark_steps(plane, recording, columns)
    columns |= {"duration": plane.duration, "correlation": correlation}
    launches = Launches(correlation[is_launch], program[is_launch], plane.start[is_launch])
    return HostEvents(plane, recording, columns), launches


def _call_label(name: str, op_type: str, program: str) -> Label:
    kind, flags = host_kind(op_type)
    operator = None if kind == Kind.CONTAINER else operator_in(program, name, op_type)
    return Label(kind, name, operator, flags | (Flag.BACKGROUND if program == DATA else 0))


def _recorded_inputs(plane: Plane, recording: Recording, is_node: Mask, known: Ints) -> Ints:
    """The ``arguments`` column. TensorFlow records input shapes from host tracer level 3."""
    rows = np.flatnonzero(is_node & (plane.has("shape") | plane.has("equation")))
    if not len(rows):
        return known
    shape, equation = plane.text("shape")[rows], plane.text("equation")[rows]
    texts = list(recording.strings)
    group, first = number_groups(shape, equation)
    sets = []
    for row in first.tolist():
        stated = texts[equation[row]].strip("()")
        attributes = (("equation", stated),) if stated else ()
        inputs = printed_inputs(texts[shape[row]])
        sets.append(recording.arguments[Arguments(inputs, attributes=attributes)])
    column = np.array(known)
    column[rows] = np.array(sets, np.int32)[group]
    return column


def _thread_names(lines: list[str]) -> list[str]:
    """Give the threads readable names: ``tf_Compute/-42195005`` becomes ``tf_Compute 2``."""
    pools = [re.sub(r"/-?\d+$", "", line).strip() or "Thread" for line in lines]
    # Numbering by id gives a thread the same lane in every capture.
    members: dict[str, list[int]] = {}
    for index in sorted(range(len(lines)), key=lines.__getitem__):
        members.setdefault(pools[index], []).append(index)
    return [
        f"{pool} {members[pool].index(index) + 1}" if len(members[pool]) > 1 else pool
        for index, pool in enumerate(pools)
    ]


def _eager_types(plane: Plane, nodes: Ints) -> Ints:
    """For each eager kernel with no operator event, the event type of its call; otherwise NONE.

    An eager operator may have no event but its kernel's, named by the call around it.
    """
    kernels = np.flatnonzero(plane.named(lambda name: name == "EagerKernelExecute"))
    calls = np.flatnonzero(plane.named(lambda name: name.startswith(EAGER_CALL)))
    call = enclosing(plane, calls, kernels)
    of_function = plane.named(lambda name: is_function(name.removeprefix(EAGER_CALL)))
    single = (call != NONE) & ~of_function[call]
    kernels, call = kernels[single], call[single]
    if not len(kernels):
        return np.broadcast_to(np.int32(NONE), len(plane))
    names = {event_type.name: index for index, event_type in enumerate(plane.types)}
    called = [event_type.name.removeprefix(EAGER_CALL) for event_type in plane.types]
    own_type = np.array([names.get(f"{name}:{name}", NONE) for name in called])
    nodes = nodes[np.isin(plane.type[nodes], own_type[plane.type[call]])]
    kernel = enclosing(plane, kernels, nodes, on_same_line=False)
    types = np.full(len(plane), NONE, np.int32)
    types[kernels] = plane.type[call]
    has_own_event = (kernel != NONE) & (own_type[types[kernel]] == plane.type[nodes])
    types[kernel[has_own_event]] = NONE
    return types


def _mark_steps(plane: Plane, recording: Recording, columns: dict[str, Ints]) -> None:
    # Keras 2 wraps opclock's marks in its own, which count from 0 in every epoch.
    own = plane.has("opclock_steps")
    marks = np.flatnonzero((own if own.any() else plane.has("step_num")) & (columns["op"] == NONE))
    if not len(marks):
        return
    numbers = plane.number("step_num")[marks]
    columns["kind"], columns["arguments"] = (
        np.array(columns["kind"]),
        np.array(columns["arguments"]),
    )
    columns["kind"][marks] = Kind.STEP
    columns["arguments"][marks] = recording.step_arguments(numbers)
    counts = plane.number("opclock_steps")[marks]
    recording.steps_per_mark |= dict(
        zip(numbers[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True)
    )


def _add_asynchronous(plane: Plane, recording: Recording, is_counted: Mask) -> None:
    """Add one span for each asynchronous operator.

    An asynchronous operator leaves a start and a done event, perhaps on different threads.
    """
    starts, dones = (
        np.flatnonzero(plane.named(name.__eq__) & plane.has(link) & ~is_counted)
        for name, link in ((ASYNC_START, "_p"), (ASYNC_DONE, "_c"))
    )
    done = look_up(dones, match(plane.number("_c")[dones], plane.number("_p")[starts]))
    starts, done = starts[done != NONE], done[done != NONE]
    if not len(starts):
        return
    program = programs_of(plane, recording, starts)
    name, op_type = plane.text("name")[starts], plane.text("kernel_type")[starts]
    texts = list(recording.strings)

    def label_of(name: int, op_type: int, program: int) -> Label:
        label = _call_label(texts[name], texts[op_type], texts[program])
        # A receive lasts until its producer is done, which is waiting and not the receive's work.
        is_receive = label.kind == Kind.WAIT and not label.flags & Flag.OFFLOAD
        return label._replace(operator=None) if is_receive else label

    recording.extend(
        plane.start[starts],
        duration=plane.start[done] + plane.duration[done] - plane.start[starts],
        lane=recording.lanes[Lane("Asynchronous operators", nests=False)],
        **classify(recording, label_of, name, op_type, program),
    )
