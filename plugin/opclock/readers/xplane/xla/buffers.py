"""XLA's buffer assignment: the memory that a compiled program needs."""

from collections import Counter
from typing import Any

from opclock.model.counters import ProgramMemory


def program_memory(name: str, assignment: Any) -> ProgramMemory | None:
    """None if the profile holds the program without its assignment."""
    sizes: Counter[str] = Counter()
    for allocation in assignment.buffer_allocations:
        if allocation.color == 0 and not allocation.is_thread_local and allocation.size > 0:
            sizes[_use(allocation)] += allocation.size
    if not 0 < sizes.total() < 2**63:
        return None
    parts = (sizes[use] for use in ("argument", "output", "temporary", "constant"))
    return ProgramMemory(name, sizes.total(), *parts)


def _use(allocation: Any) -> str:
    if allocation.is_entry_computation_parameter:
        return "argument"
    if allocation.is_constant:
        return "constant"
    return "output" if allocation.maybe_live_out else "temporary"
