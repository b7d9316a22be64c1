"""The text in which TensorFlow's and XLA's GPU tracers describe a kernel's launch."""

import re

from opclock.model.arguments import NO_ARGUMENTS, Arguments

_FIELD = re.compile(r"\b([a-z_]+): ?(\d{1,18}(?:[.,]\d{1,18})*)")
_SHARED_MEMORY = ("shm", "static_shared", "dynamic_shared", "group_mem")
_MOST_REGISTERS = 512


def launch_arguments(details: str) -> Arguments:
    """Read a text such as ``regs:48 shm:0 grid:24,128,1 block:256,1,1 occ_pct:50``."""
    fields = dict(_FIELD.findall(details))
    if "grid" not in fields:
        return NO_ARGUMENTS

    def numbers(*names: str) -> tuple[int, ...]:
        parts = (part for name in names for part in fields.get(name, "").split(","))
        return tuple(int(part) for part in parts if part.isdecimal())

    registers, shared = sum(numbers("regs")), numbers(*_SHARED_MEMORY)
    if registers > _MOST_REGISTERS:
        # Older ROCm tracers print both figures from memory that they never set.
        registers, shared = 0, ()
    percent = re.match(r"\d+(\.\d+)?", fields.get("occ_pct", ""))
    return Arguments(
        grid=numbers("grid"),
        block=numbers("block"),
        registers=registers or None,
        shared_memory_bytes=sum(shared) if shared else None,
        # A tracer that does not work out the occupancy writes 0.
        occupancy=float(percent[0]) / 100 or None if percent else None,
    )
