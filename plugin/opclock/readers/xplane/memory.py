"""The allocators' events: each operator's bytes, and each device's blocks, levels and peak."""

import re
from collections import defaultdict

import numpy as np

from opclock.columns.arrays import NONE, Ints, latest_before, look_up, number_groups, sum_by
from opclock.model.counters import ALLOCATED, RESERVED, Counter
from opclock.model.events import Kind
from opclock.model.recording import Recording
from opclock.readers.common.allocations import distinct_times, pair_allocations
from opclock.readers.tensorflow.devices import allocator_device
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.spans import Spans, enclosing
from opclock.readers.xplane.xla.launches import Launches

STATS = (
    "addr", "allocation_bytes", "allocator_name", "bytes_allocated", "bytes_reserved",
    "index_on_host", "peak_bytes_in_use", "tf_op",
)  # fmt: skip
_ALLOCATION, _FREE = "MemoryAllocation", "MemoryDeallocation"


def allocations(plane: Plane) -> Ints:
    return np.flatnonzero(plane.named(_ALLOCATION.__eq__))


def allocated_in(plane: Plane, nodes: Ints) -> Ints:
    """For each host event, the bytes allocated while it was the running node; NONE for none."""
    return bytes_by_owner(plane, enclosing(plane, nodes, allocations(plane)), len(plane))


def bytes_by_owner(plane: Plane, owner: Ints, count: int) -> Ints:
    """Add up the allocations, given each one's owner. NONE for an owner of nothing."""
    if (owner == NONE).all():
        return np.broadcast_to(np.int64(NONE), count)
    sizes = np.maximum(plane.number("allocation_bytes")[allocations(plane)], 0)
    total = sum_by(owner[owner != NONE], sizes[owner != NONE], count)
    return np.where(total > 0, total, NONE)


def next_kernels(
    host: Plane, recording: Recording, columns: dict[str, Ints], launched_at: Ints
) -> Ints:
    """For each allocation, the row of the next kernel of the operator that it names, or NONE.

    Most GPU operators have no host event, so a kernel stands for them.
    """
    rows = allocations(host)
    kernels = np.flatnonzero((columns["kind"] == Kind.KERNEL) & (columns["op"] != NONE))
    names = [recording.strings.get(operator.name, NONE) for operator in recording.operators]
    found = latest_before(
        np.array(names, np.int64)[columns["op"][kernels]],
        -launched_at[kernels],
        host.text("tf_op")[rows],
        -host.start[rows],
    )
    return look_up(kernels, found)


def add_memory(
    plane: Plane, recording: Recording, position: Ints, kernels: dict[str, Ints]
) -> None:
    """Fill the recording's counters and allocations, once all its events are added.

    ``position`` says where each host event is among the recording's. ``kernels`` says, for each
    GPU, where the kernel is that stands for each allocation's operator.
    """
    rows = np.flatnonzero(plane.named(lambda name: name in (_ALLOCATION, _FREE)))
    if not len(rows):
        return
    rows = rows[np.argsort(plane.start[rows], kind="stable")]
    name, tpu = plane.text("allocator_name")[rows], plane.number("index_on_host")[rows]
    allocator, first = number_groups(name, tpu)
    texts = list(recording.strings)
    allocators: dict[str, list[Ints]] = defaultdict(list)
    for number, row in enumerate(first.tolist()):
        is_tpu, own = tpu[row] != NONE, rows[allocator == number]
        device = f"TPU:{tpu[row]}" if is_tpu else allocator_device(texts[name[row]])
        allocators[device].append(own)
        peak = int(plane.number("peak_bytes_in_use")[own].max())
        if peak != NONE and (is_tpu or re.fullmatch(r"GPU_\d+_bfc", texts[name[row]])):
            recording.peak_memory[device] = peak
    owners = _Owners(plane, recording, position)
    for device, members in allocators.items():
        _add_device(plane, recording, device, members, owners.of(kernels.get(device)))


class _Owners:
    """The event that each allocation was made for."""

    def __init__(self, plane: Plane, recording: Recording, position: Ints) -> None:
        self._count, self._rows = len(plane), allocations(plane)
        rows, events = self._rows, recording.events
        is_call = look_up(events.op, position) != NONE
        call = Spans(plane, is_call).innermost(rows)
        if (call == NONE).any() and plane.has("_c").any():
            # XLA's runtime allocates on worker threads, for a call on another.
            caller, _ = Launches(plane).above(rows)
            call = np.where((call == NONE) & look_up(is_call, caller, False), caller, call)
        self._call = look_up(position, call)
        is_region = look_up(events.of_kind(Kind.STEP, Kind.CONTAINER, Kind.INPUT), position, False)
        self._region = look_up(position, Spans(plane, is_region).innermost(rows))

    def of(self, kernel: Ints | None) -> Ints:
        """By row of the plane: a position among the recording's events, or NONE."""
        found = self._call if kernel is None else np.where(self._call == NONE, kernel, self._call)
        owner = np.full(self._count, NONE, np.int32)
        owner[self._rows] = np.where(found == NONE, self._region, found)
        return owner


def _add_device(
    plane: Plane, recording: Recording, device: str, allocators: list[Ints], owner: Ints
) -> None:
    """``allocators`` holds each one's rows, in order of time. The device's level is their sum."""
    is_free, stated = plane.named(_FREE.__eq__), plane.number("allocation_bytes")
    in_use = plane.number("bytes_allocated")
    changes, rises, initial = [], [], 0
    for rows in allocators:
        level = in_use[rows]
        change = np.where(is_free[rows], -1, 1) * np.maximum(stated[rows], 0)
        level = level if (level != NONE).all() else np.cumsum(change)
        before = max(int(level[0] - change[0]), 0)
        rise = np.diff(level, prepend=before)
        # A TPU's frees state no size, which then is the fall of the level.
        changes.append(np.where(is_free[rows] & (change == 0), np.minimum(rise, -1), change))
        rises.append(rise)
        initial += before
    rows = np.concatenate(allocators)
    order = np.argsort(plane.start[rows], kind="stable")
    rows, change = rows[order], np.concatenate(changes)[order]
    time = distinct_times(plane.start[rows])
    level = initial + np.cumsum(np.concatenate(rises)[order])
    recording.counters.append(Counter(ALLOCATED, device, time, level))
    # A TPU sets memory aside for the temporaries of its programs, beside what is allocated.
    if (aside := np.maximum(plane.number("bytes_reserved")[rows], 0)).any():
        recording.counters.append(Counter(RESERVED, device, time, level + aside))
    sized = change != 0
    address = plane.number("addr")[rows[sized]]
    blocks = pair_allocations(device, time[sized], address, change[sized], owner[rows[sized]])
    if aside.any():
        blocks.omits = "programs"
    elif (in_use[rows] == NONE).any():
        blocks.omits = "earlier"
    recording.allocations.append(blocks)
