"""A GPU's plane: the kernels and copies on its streams."""

import re
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints, look_up, match, number_groups
from opclock.model.events import COPIES, Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.common import gpu_work
from opclock.readers.common.labels import Label, classify
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.tensorflow.kernel_details import launch_arguments
from opclock.readers.tensorflow.op_types import host_kind
from opclock.readers.xplane.host import Launches
from opclock.readers.xplane.memory import bytes_by_owner, next_kernels
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.tf_context import NODE_AND_TYPE, operator_in

_STATS = (
    "annotation", "correlation_id", "group_id", "hlo_module", "hlo_op", "kernel_details", "level 0",
    "memcpy_details", "memset_details", "name", "program_id", "tf_op",
)  # fmt: skip
_STREAM = re.compile(r"Stream #(\d+)")
_NOT_WORK = re.compile(r"Memory(Alloc|Free)|Host(Un)?[Rr]egister|.* Sync$|Overhead")


class Compiled(NamedTuple):
    """The events that are part of an XLA module, each with its operator and its execution's id."""

    rows: Ints
    op: Ints
    correlation: Ints
    arguments: Ints
    """The arguments of each event's instruction, as an index into the recording's arguments."""


def decode_gpu(plane: Plane) -> None:
    # The other lines are derived from the streams, and would count their work again.
    plane.decode_events(_STATS, wanted_line=lambda _, name: bool(_STREAM.match(name)))


def add_gpu(
    plane: Plane, recording: Recording, host: Plane, launches: Launches, compiled: Compiled | None
) -> Ints:
    """Add the GPU's kernels and copies to the recording.

    Returns, for each of the host's allocations, the position of its operator's next kernel.
    """
    device = device_name(plane.name)
    correlation = plane.number("correlation_id")
    launch = match(launches.correlation, correlation)
    program = look_up(launches.program, launch, 0)
    origin = annotations(plane)
    details = _first_present(plane, "memcpy_details", "memset_details", "kernel_details")
    texts = list(recording.strings)

    def label_of(event_type: int, origin: int, details: int, program: int) -> Label:
        name, detail = plane.types[event_type].name, texts[details].strip()
        if _NOT_WORK.match(name):
            return Label(Kind.DEVICE_NOTE, name, detail=detail)
        node = _innermost_node(texts[origin])
        operator = operator_in(texts[program], *node) if node else None
        kind = gpu_work.kind_of(name)
        if kind in COPIES:
            size, flags = gpu_work.copied_bytes(detail), gpu_work.memory_flags(detail)
            return Label(kind, name, operator, flags, size, detail)
        return Label(kind, name, operator, detail=detail, arguments=launch_arguments(detail))

    columns = classify(recording, label_of, plane.type, origin, details, program)
    if compiled is not None:
        columns["op"], correlation = np.array(columns["op"]), np.array(correlation)
        is_work = columns["kind"][compiled.rows] != Kind.DEVICE_NOTE
        columns["op"][compiled.rows[is_work]] = compiled.op[is_work]
        correlation[compiled.rows] = compiled.correlation
        columns["arguments"] = _with_instructions(recording, columns["arguments"], compiled)
    launched_at = np.where(launch == NONE, plane.start, look_up(launches.start, launch))
    kernel, first = next_kernels(host, recording, columns, launched_at), recording.event_count
    allocated = bytes_by_owner(host, kernel, len(plane))
    columns["value"] = np.where(allocated == NONE, columns["value"], allocated)
    titles = (_STREAM.sub(r"Stream \1 ", line).strip() for line in plane.lines)
    lanes = np.array(
        [recording.lanes[Lane(title, device, nests=False)] for title in titles], np.int32
    )
    recording.extend(
        plane.start,
        duration=plane.duration,
        lane=lanes[plane.line],
        correlation=correlation,
        **columns,
    )
    recording.kernels_recorded |= bool(len(plane))
    return np.where(kernel == NONE, NONE, kernel + first)


def annotations(plane: Plane) -> Ints:
    """What the framework was doing when it launched each event, as a string."""
    return _first_present(plane, "tf_op", "annotation", "level 0")


def _first_present(plane: Plane, *stats: str) -> Ints:
    found = plane.text(stats[0])
    for stat in stats[1:]:
        found = np.where(found == 0, plane.text(stat), found)
    return found


def _innermost_node(annotation: str) -> tuple[str, str] | None:
    """From ``outer:Type::inner:Type#key=value#``, the last node that is not a function call."""
    for level in reversed(re.sub(r"#[^#]*#", "", annotation).split("::")):
        node = NODE_AND_TYPE.fullmatch(level)
        if node and host_kind(node[2])[0] != Kind.CONTAINER:
            return node[1], node[2]
    return None


def _with_instructions(recording: Recording, launch: Ints, compiled: Compiled) -> Ints:
    """The ``arguments`` column, with each instruction's arguments added to its kernel's own."""
    sets = list(recording.arguments)
    group, first = number_groups(launch[compiled.rows], compiled.arguments)
    joined = []
    for own, instruction in zip(
        launch[compiled.rows[first]], compiled.arguments[first], strict=True
    ):
        geometry = {name: value for name, _, value in sets[own].shown()}
        joined.append(recording.arguments[replace(sets[instruction], **geometry)])
    column = np.array(launch)
    column[compiled.rows] = np.array(joined, np.int32)[group]
    return column
