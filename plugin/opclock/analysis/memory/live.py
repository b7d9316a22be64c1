"""What is live at an instant, by who allocated it."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.analysis.memory.pools import Pool
from opclock.analysis.memory.roles import ROLES, has_roles, operators_of, roles_at
from opclock.analysis.source.stacks import has_source, user_frames
from opclock.columns.arrays import NONE, Ints, look_up, sum_by
from opclock.model.counters import BEFORE
from opclock.model.events import Flag
from opclock.model.operators import NO_OPERATOR
from opclock.model.recording import Interner
from opclock.model.trace import Trace

MemoryBy = Literal["operator", "layer", "role", "source", "phase"]

EARLIER = "(before the recording)"
UNRECORDED = "(not recorded)"
NO_LAYER = "(no layer)"
NO_SOURCE = "(no source)"


class MemoryRow(Struct):
    name: str
    live_bytes: int
    share: float | None
    """Of all that is live."""
    blocks: int | None
    """None where the row holds memory that is known only as a sum."""
    key: str | None = None
    """Its row in the operator table, if it is an operator."""


def groupings(trace: Trace) -> list[MemoryBy]:
    """Those that the run has the evidence for."""
    offered: dict[MemoryBy, bool] = {
        "operator": True,
        "layer": True,
        "role": has_roles(trace),
        "source": has_source(trace),
        "phase": True,
    }
    return [by for by, is_offered in offered.items() if is_offered]


def live_rows(trace: Trace, pool: Pool, time: int, by: MemoryBy) -> list[MemoryRow]:
    """Largest first. They add up to the allocator's level."""
    blocks, live, level = pool.blocks, pool.live_at(time), pool.level_at(time)
    names = Interner({EARLIER: 0, UNRECORDED: 1})
    group = np.zeros(len(live), np.int64)
    is_new = blocks.allocated_at[live] != BEFORE
    group[is_new] = owners(trace, pool, live[is_new], time, by, names)
    held = live[live < len(blocks.holders)].tolist()
    if by in ("role", "layer"):
        group[: len(held)] = [names[getattr(blocks.holders[row], by) or EARLIER] for row in held]
    sizes = sum_by(group, blocks.size[live], len(names))
    counts: list[int | None] = [None, None, *np.bincount(group, minlength=len(names))[2:].tolist()]
    if by == "role":
        for row in held:
            if blocks.holders[row].role == "other tensors":
                counts[names["other tensors"]] = None
    # The allocator's level also counts the blocks that no record shows.
    unexplained = level - int(sizes.sum())
    at_start = pool.level_at(pool.start) - int(blocks.size[pool.live_at(pool.start)].sum())
    sizes[names[EARLIER]] += max(at_start, 0)
    sizes[names[UNRECORDED]] += unexplained - max(at_start, 0)
    rows = [
        MemoryRow(name, size, size / level if level > 0 else None, count)
        for name, size, count in zip(names, sizes.tolist(), counts, strict=True)
        if size
    ]
    if by == "operator":
        for row in rows:
            row.key = None if row.name in (EARLIER, UNRECORDED, NO_OPERATOR) else row.name
    return sorted(rows, key=lambda row: (-row.live_bytes, row.name))


def owners(
    trace: Trace, pool: Pool, rows: Ints, time: int, by: MemoryBy, names: Interner[str]
) -> Ints:
    """For each of these blocks, which the recording allocated, an index into ``names``."""

    def named(index: Ints, labels: Iterable[str], missing: str = "") -> Ints:
        used, group = np.unique(index, return_inverse=True)
        texts = [*labels, missing]
        return np.array([names[texts[label]] for label in used.tolist()], np.int64)[group]

    event = pool.blocks.event[rows]
    if by == "role":
        return named(roles_at(trace, pool, rows, time), ROLES)
    if by == "source":
        frames = user_frames(trace)
        return named(look_up(frames.of_event, event), frames.names, NO_SOURCE)
    if by == "operator":
        called = look_up(trace.events.op, outermost_calls(trace, event))
        return named(called, trace.operator_keys, NO_OPERATOR)
    operators = operators_of(trace, pool, rows)
    if by == "layer":
        return named(operators, (own.scope or NO_LAYER for own in trace.operators), NO_LAYER)
    return named(operators, (own.phase or "other" for own in trace.operators), "other")


def outermost_calls(trace: Trace, event: Ints) -> Ints:
    """Climb from ``aten::empty`` to the operator that the program, or autograd, called."""
    events = trace.events
    found = event.copy()
    climbing = np.flatnonzero(found != NONE)
    while len(climbing):
        inner = found[climbing]
        outer = events.parent[inner]
        goes_on = (look_up(events.op, outer) != NONE) & (events.op[inner] != NONE)
        goes_on &= (events.flags[inner] & Flag.BACKWARD) == 0
        climbing = climbing[goes_on]
        found[climbing] = outer[goes_on]
    return found
