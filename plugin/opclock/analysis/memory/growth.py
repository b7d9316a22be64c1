"""Finds memory that every step allocates and never frees."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.memory.live import NO_SOURCE, MemoryBy, owners
from opclock.analysis.memory.pools import Pool
from opclock.analysis.source.stacks import has_source
from opclock.columns.arrays import Ints, number_groups, sum_by
from opclock.model.counters import BEFORE, NEVER
from opclock.model.recording import Interner
from opclock.model.trace import Trace

_LEAST_BYTES = 64 * 1024
"""Per step. Below this lie the losses that a program collects for its log."""


class Growth(NamedTuple):
    pool: Pool
    bytes_per_step: int
    steps: int
    """How many steps it was measured over."""
    operator: str
    """The operator that allocates most of it."""
    operator_share: float
    source: str | None
    operator_count: int


def growth(trace: Trace, pool: Pool) -> Growth | None:
    """Both the level and the blocks must show it.

    The level alone rises with longer batches. Blocks alone outlive a recording when they are in a
    queue of bounded length. The first step sets up state, and only its end is used.
    """
    ends = np.sort([step.until for step in pool.steps])
    # A queue that replaces blocks of which the allocator knows nothing looks like growth at first.
    if len(ends) < (4 if pool.blocks.omits == "earlier" else 3):
        return None
    first, middle, last = (pool.level_at(int(end)) for end in ends[[0, len(ends) // 2, -1]])
    steps = sum(step.count for step in pool.steps[1:])
    if not first < middle < last or (last - first) / steps < _LEAST_BYTES:
        return None

    # What the last step allocated may be freed by the next.
    blocks, settled = pool.blocks, len(ends) - 1
    rows = np.flatnonzero((blocks.freed_at == NEVER) & (blocks.allocated_at != BEFORE))
    rows = rows[blocks.allocated_at[rows] <= ends[settled - 1]]
    step = np.searchsorted(ends, blocks.allocated_at[rows])
    names: Interner[str] = Interner()
    owner = owners(trace, pool, rows, pool.end, "operator", names)
    in_steps = np.bincount(owner[number_groups(owner, step)[1]], minlength=len(names))
    recurs = in_steps >= max(2, settled / 3)
    rows = rows[recurs[owner] & (step > 0)]
    kept = int(blocks.size[rows].sum()) // sum(own.count for own in pool.steps[1:-1])
    if kept < _LEAST_BYTES:
        return None
    operator, share, largest = _largest(trace, pool, rows, "operator")
    source = _largest(trace, pool, largest, "source")[0] if has_source(trace) else NO_SOURCE
    rate = min(kept, (last - first) // steps)
    frame = None if source == NO_SOURCE else source
    return Growth(pool, rate, steps, operator, share, frame, int(recurs.sum()))


def _largest(trace: Trace, pool: Pool, rows: Ints, by: MemoryBy) -> tuple[str, float, Ints]:
    """The owner of most of these blocks' bytes, its share, and its blocks."""
    names: Interner[str] = Interner()
    owner = owners(trace, pool, rows, pool.end, by, names)
    sizes = sum_by(owner, pool.blocks.size[rows], len(names))
    index = int(sizes.argmax())
    return list(names)[index], float(sizes[index] / sizes.sum()), rows[owner == index]
