"""The tensors that a program held when profiling began, which the writer adds to its trace.

It is user data: fields may be added, and none may change.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from opclock.model.counters import MemoryRole

HELD_FIELD = "opclockHeldMemory"

_Amount = Annotated[int, Meta(ge=0, le=2**62)]


class HeldBlock(Struct, omit_defaults=True):
    device: str
    """As the allocator's records name it."""
    size: Annotated[int, Meta(ge=0, le=2**50)]
    role: MemoryRole
    layer: str = ""
    address: _Amount | None = None
    """None for the sum of several blocks that outlived the recording."""
    freed_unix_ns: _Amount | None = None


class HeldMemory(Struct):
    blocks: list[HeldBlock]

    def on(self, device: str) -> list[HeldBlock]:
        return [block for block in self.blocks if block.device == device]

    def added_to(self, trace: bytes) -> bytes:
        """As the last field, since a trace's format and rank are looked for near its start."""
        field = f',"{HELD_FIELD}":'.encode() + msgspec.json.encode(self)
        return b"".join([memoryview(trace)[: trace.rindex(b"}")], field, b"}"])
