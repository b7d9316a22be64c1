"""The activations that a backward pass starts with, and what checkpointing layers would save."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from opclock.analysis.memory.live import outermost_calls
from opclock.analysis.memory.pools import Peak, Pool
from opclock.analysis.memory.roles import (
    ROLES,
    backward_passes,
    has_roles,
    operators_of,
    roles_at,
)
from opclock.columns.arrays import NONE, Ints, look_up, max_by, min_by, run_starts, sum_by
from opclock.memo import memoized
from opclock.model.counters import BEFORE
from opclock.model.events import Flag, Kind
from opclock.model.operators import HOST
from opclock.model.recording import Interner
from opclock.model.trace import Trace

_DEEPEST = 6
_NEARLY_ALL = 0.9


class Activations(NamedTuple):
    rows: Ints
    """Their blocks, in order of allocation."""
    backward: int
    """The index of their backward pass."""


class CheckpointRow(Struct):
    name: str
    saved_bytes: int
    """Its activations, less its output, which a checkpoint keeps."""
    forward_ns: int
    """What running it again would cost."""


class CheckpointPlan(Struct):
    """An estimate."""

    layers: list[CheckpointRow]
    """The most memory for the least time first."""
    saved_bytes: int
    """How much lower the peak would be. Each layer's activations return while it is recomputed."""
    recompute_ns: int
    """In each backward pass."""


@memoized
def activations(trace: Trace, peak: Peak) -> Activations | None:
    """Those of the backward pass that is nearest to the peak. None if there is no such pass."""
    pool, passes = peak.pool, backward_passes(trace, peak.pool)
    if not len(passes.start) or not has_roles(trace):
        return None
    nearest = int(np.maximum(passes.start - peak.time, peak.time - passes.end).argmin())
    time = int(passes.start[nearest])
    live = pool.live_at(time)
    live = live[pool.blocks.allocated_at[live] != BEFORE]
    kept = live[roles_at(trace, pool, live, time) == ROLES.index("activations")]
    return Activations(kept[np.argsort(pool.blocks.allocated_at[kept], kind="stable")], nearest)


@memoized
def checkpoint_plan(trace: Trace, peak: Peak) -> CheckpointPlan | None:
    """The fewest layers of one depth that give nearly all that checkpointing can save."""
    kept = activations(trace, peak)
    if kept is None or not len(kept.rows):
        return None
    forward_ns = _forward_times(trace, peak.pool)
    deepest = max((own.scope.count("/") for own in trace.operators if own.scope), default=NONE)
    plans = [
        _plan_at_depth(trace, peak, kept, forward_ns, depth)
        for depth in range(1, min(deepest + 1, _DEEPEST) + 1)
    ]
    best = max(plans, key=lambda plan: plan.saved_bytes, default=None)
    return best if best and best.saved_bytes > 0 else None


def _plan_at_depth(
    trace: Trace, peak: Peak, kept: Activations, forward_ns: Ints, depth: int
) -> CheckpointPlan:
    pool, blocks = peak.pool, peak.pool.blocks
    names = Interner({"": 0})
    paths = [(own.scope or "").split("/") for own in trace.operators]
    layer_of = np.array([names["/".join(path[:depth]) * (len(path) >= depth)] for path in paths])
    layer = look_up(layer_of, operators_of(trace, pool, kept.rows), 0)
    count, size = len(names), blocks.size[kept.rows]
    # A layer's output is the largest block of its last operator that kept any.
    last = max_by(layer, np.arange(len(layer)), count)
    call = outermost_calls(trace, blocks.event[kept.rows])
    is_last = call == call[last[layer]]
    saved = sum_by(layer, size, count) - max_by(layer[is_last], size[is_last], count, 0)
    # A layer that is called in several places is not one segment.
    is_segment = np.bincount(layer[run_starts(layer)], minlength=count) == 1
    is_segment[0] = False
    cost = sum_by(layer_of, forward_ns, count)
    candidates = np.flatnonzero(is_segment & (saved > 0))
    candidates = candidates[np.argsort(cost[candidates] / saved[candidates], kind="stable")]

    # Its activations would be gone from the end of its forward pass until its backward pass.
    passes = backward_passes(trace, pool)
    start, end = int(passes.start[kept.backward]), int(passes.end[kept.backward])
    gone_from = blocks.allocated_at[kept.rows[last]]
    during = np.flatnonzero((blocks.allocated_at >= start) & (blocks.allocated_at <= end))
    in_backward = look_up(layer_of, operators_of(trace, pool, during), 0)
    back_at = np.minimum(
        min_by(in_backward, blocks.allocated_at[during], count),
        min_by(layer, blocks.freed_at[kept.rows], count),
    )
    # The whole iteration, since the peak may move to the optimizer.
    later = passes.start[kept.backward + 1 :]
    until = min([*(step.until for step in pool.steps if step.until >= end), *later[:1], pool.end])
    # The level at the peak may have been reached before the chosen step began.
    reached = pool.allocated.time[np.searchsorted(pool.allocated.time, peak.time, "right") - 1]
    since = min(int(blocks.allocated_at[kept.rows[0]]), int(reached))
    times = slice(*np.searchsorted(pool.allocated.time, [since, max(until, peak.time) + 1]))
    time, level = pool.allocated.time[times], pool.allocated.value[times].astype(np.int64)
    first, stop = np.searchsorted(time, gone_from, "right"), np.searchsorted(time, back_at)
    cuts = [(slice(first[index], stop[index]), int(saved[index])) for index in candidates.tolist()]
    chosen, saving = _fewest_cuts(level, cuts)
    texts = list(names)
    rows = [
        CheckpointRow(texts[index], int(saved[index]), int(cost[index]))
        for index in candidates[chosen].tolist()
    ]
    return CheckpointPlan(rows, saving, sum(row.forward_ns for row in rows))


def _fewest_cuts(level: Ints, cuts: list[tuple[slice, int]]) -> tuple[list[int], int]:
    """Which cuts to make, preferring the first, and by how much they lower the highest level."""
    highest = int(level.max())
    for stretch, size in cuts:
        level[stretch] -= size
    allowed = highest - _NEARLY_ALL * (highest - int(level.max()))
    chosen = []
    for position, (stretch, size) in reversed(list(enumerate(cuts))):
        if level[stretch].max(initial=0) + size <= allowed:
            level[stretch] += size
        else:
            chosen.append(position)
    return chosen[::-1], highest - int(level.max())


def _forward_times(trace: Trace, pool: Pool) -> Ints:
    """Each operator's time on the pool's device, in one forward pass."""
    events = trace.events
    if pool.device == HOST:
        counts = (events.kind == Kind.OPERATOR) & (look_up(events.op, events.parent) == NONE)
    else:
        counts = events.kind == Kind.KERNEL
    rows = np.flatnonzero(counts & (events.op != NONE) & ~events.flagged(Flag.RECOMPUTED))
    start = events.start[rows]
    rows = rows[(trace.rank_of(rows) == pool.rank) & (start >= pool.start) & (start <= pool.end)]
    times = sum_by(events.op[rows], events.duration[rows], len(trace.operators))
    is_forward = np.array([own.phase == "forward" for own in trace.operators], np.bool_)
    per_pass: Ints = times * is_forward // len(backward_passes(trace, pool).start)
    return per_pass
