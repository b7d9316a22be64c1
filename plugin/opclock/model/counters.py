"""Values over time, and allocations with their frees."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import Ints

ALLOCATED = "Memory allocated"
RESERVED = "Memory reserved"
"""The counters of an allocator: what tensors hold, and what it took from the device."""

BEFORE = int(np.iinfo(np.int64).min)
"""The time of an allocation of which only the free was recorded."""
NEVER = int(np.iinfo(np.int64).max)
"""The time of a free that was not recorded."""

MemoryRole = Literal[
    "weights", "gradients", "optimizer state", "activations", "inputs", "temporaries",
    "other tensors",
]  # fmt: skip
Omission = Literal["earlier", "programs"]
"""What was allocated before the recording, or what is set aside for compiled programs."""


@dataclass(eq=False)
class Counter:
    """One quantity of one device, in one recording. Each value holds until the next."""

    name: str
    device: str
    time: Ints
    """Ascending."""
    value: Ints
    unit: str = "bytes"
    rank: int = 0

    def shift(self, ns: int) -> None:
        self.time = self.time + ns


class ProgramMemory(Struct, frozen=True):
    """What a compiler set aside for one run of a program, on each device that runs it."""

    name: str
    total_bytes: int
    argument_bytes: int
    output_bytes: int
    """Those that do not reuse a donated argument."""
    temporary_bytes: int
    constant_bytes: int


class Holder(Struct, frozen=True):
    """What a block from before the recording was for."""

    role: MemoryRole
    layer: str = ""


@dataclass(eq=False)
class Allocations:
    """The blocks of one device's memory in one recording, as parallel columns.

    The recording also has one ``ALLOCATED`` counter for that device.
    """

    device: str
    allocated_at: Ints
    freed_at: Ints
    size: Ints
    event: Ints
    """The innermost event that was running when the block was allocated, or NONE."""
    rank: int = 0
    holders: list[Holder] = field(default_factory=list)
    """Of the first blocks, where a writer noted what the program held as the recording began."""
    omits: Omission | None = None
    """What the device's ``ALLOCATED`` counter leaves out."""
    alias: str = ""
    """The allocator's own name for the device, where that differs."""

    def __len__(self) -> int:
        return len(self.size)

    def shift(self, ns: int) -> None:
        self.allocated_at = self.allocated_at + ns * (self.allocated_at != BEFORE)
        self.freed_at = self.freed_at + ns * (self.freed_at != NEVER)
