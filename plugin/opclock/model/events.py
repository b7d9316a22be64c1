"""Events as parallel columns. No event is ever a Python object."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask


class Kind(IntEnum):
    """What an event is. Of two events with the same interval, the lower kind is the outer one."""

    STEP = 0
    """Marks a step. Its number is the argument ``step_number``."""
    CONTAINER = 1
    """A function call or a user's annotation. Not an operator."""
    SCOPE = 2
    """A module or layer. It names the scope of the operators beneath it."""
    INPUT = 3
    """The consumer waiting for a batch. Everything beneath it is input too."""
    OPERATOR = 4
    """Computation on the host."""
    LAUNCH = 5
    """Host time spent starting device work."""
    WAIT = 6
    """The host blocked: a synchronisation, a receive, a blocking offload call."""
    RUNTIME = 7
    """Any other runtime call, such as an allocation."""
    BOOKKEEPING = 8
    """The runtime's own housekeeping. Hidden unless asked for."""
    EXECUTION = 9
    """One run of a compiled program on a device, from its first work to its last."""
    KERNEL = 10
    """Computation on a device."""
    COLLECTIVE = 11
    """A kernel that communicates between devices."""
    STALL = 12
    """A device instruction that only waits, such as on a semaphore."""
    INNER_CPU = 13
    """CPU work inside a compiled program."""
    H2D = 14
    D2H = 15
    D2D = 16
    OTHER_COPY = 17
    """A memset, or a copy of unknown direction."""
    DEVICE_NOTE = 18
    """Shown on a device's lane but not counted: an annotation, or DMA within the device."""


HOST_WORK = (Kind.INPUT, Kind.OPERATOR, Kind.LAUNCH, Kind.WAIT)
KERNELS = (Kind.KERNEL, Kind.COLLECTIVE, Kind.STALL)
COPIES = (Kind.H2D, Kind.D2H, Kind.D2D, Kind.OTHER_COPY)
LAUNCHED_WORK = (*KERNELS, Kind.INNER_CPU, *COPIES)
"""Work that the host caused, and that counts in the row of one operator."""


class Flag(IntEnum):
    """Bits of the ``flags`` column."""

    ESTIMATED_START = 1
    ESTIMATED_DURATION = 2
    OFFLOAD = 4
    """This host event hands a compiled program to a device."""
    PINNED = 8
    PAGEABLE = 16
    BACKWARD = 32
    """This event, and all beneath it, belongs to the backward pass."""
    OPTIMIZER = 64
    """This event, and all beneath it, belongs to the optimizer."""
    BACKGROUND = 128
    """Prefetching: this event, and all beneath it, counts as nothing in the ledger."""
    COMMUNICATES = 256
    """This host event is a collective call, or this kernel was recorded as part of one."""
    MAY_CLIP = 512
    """Between the backward pass and the optimizer, this operator is part of gradient clipping."""
    SAVES_TENSOR = 1024
    """Autograd calls this operator when it saves a tensor, so a recomputation has more of them."""
    RECOMPUTED = 2048
    """This host event is forward work that a checkpoint runs again. Linking sets it."""
    FRAME = 4096
    """This host event is a call of a Python function."""
    REGION = 8192
    """This container is a region that the user marked, not one of the framework's own."""


COLUMNS: dict[str, tuple[type[np.integer[Any]], int]] = {
    "start": (np.int64, 0),
    "duration": (np.int64, 0),
    "lane": (np.int32, 0),
    "kind": (np.uint8, Kind.OPERATOR),
    "name": (np.int32, 0),
    "op": (np.int32, NONE),
    "flags": (np.uint16, 0),
    "value": (np.int64, NONE),
    "shape": (np.int32, 0),
    "detail": (np.int32, 0),
    "arguments": (np.int32, 0),
    "correlation": (np.int64, NONE),
    "sequence": (np.int64, NONE),
    "step": (np.int32, NONE),
    "parent": (np.int32, NONE),
    "cause": (np.int32, NONE),
    "call": (np.int32, NONE),
}
"""Each column's type, and its value when a format has nothing to say."""


@dataclass
class Events:
    """A column that holds one value throughout takes no memory, and is read-only: replace it."""

    start: Ints
    """Nanoseconds from the origin."""
    duration: Ints
    lane: Ints
    kind: Ints
    name: Ints
    """The string shown on the timeline."""
    op: Ints
    """On a host event, the operator that it is a call of. On launched work, the operator that it
    counts under: readers set it where the format names one, and linking fills in the rest."""
    flags: Ints
    value: Ints
    """Bytes: those moved by a copy, or allocated for an operator or kernel."""
    shape: Ints
    """The string of the input shapes."""
    detail: Ints
    """A string with whatever else helps to read this event."""
    arguments: Ints
    """Index into ``Trace.arguments``, of which the first set is empty."""
    correlation: Ints
    """An id shared by a host event and the executions and work that it launched."""
    sequence: Ints
    """An id shared by a forward operator and its backward event."""

    # Linking fills in the rest.
    step: Ints
    """Index into ``Trace.steps``."""
    parent: Ints
    """The innermost event that encloses this one, on a lane that nests."""
    cause: Ints
    """For launched work, its execution or else its launch. For an execution, its host call."""
    call: Ints
    """The event that stands for the operator call that this one counts under: the operator's host
    event, or the first piece of device work of a call that has no host side."""

    @classmethod
    def of(cls, count: int, **columns: Ints | int) -> "Events":
        """Make events from the given columns. A plain number stands for a whole column."""
        if unknown := columns.keys() - COLUMNS.keys():
            raise TypeError(f"no such column: {', '.join(sorted(unknown))}")
        made = {}
        for name, (dtype, default) in COLUMNS.items():
            column = np.asarray(columns.get(name, default), dtype)
            made[name] = column if column.ndim else np.broadcast_to(column, count)
        return cls(**made)

    def __len__(self) -> int:
        return len(self.start)

    @property
    def end(self) -> Ints:
        return self.start + self.duration

    def of_kind(self, *kinds: Kind) -> Mask:
        return is_among(self.kind, kinds)

    def flagged(self, flags: int) -> Mask:
        """Mark the events that have any of these flags."""
        marked: Mask = (self.flags & np.uint16(flags)) != 0
        return marked

    def forget(self, column: str) -> None:
        """Free a column that has served its purpose."""
        dtype, default = COLUMNS[column]
        setattr(self, column, np.broadcast_to(dtype(default), len(self)))

    def keep(self, rows: Ints) -> None:
        """Keep these rows, in this order. One column at a time, so memory does not double."""
        for field in fields(self):
            column = getattr(self, field.name)
            kept = np.broadcast_to(column[0], len(rows)) if is_constant(column) else column[rows]
            setattr(self, field.name, kept)


def is_among(column: Ints, kinds: Sequence[Kind]) -> Mask:
    """Comparing bytes is many times faster than looking them up."""
    wanted = np.zeros(len(column), np.bool_)
    for kind in kinds:
        wanted |= column == np.uint8(kind)
    return wanted


def is_constant(column: Ints) -> bool:
    """Whether a column is one value repeated, stored once."""
    return len(column) > 0 and column.strides == (0,)
