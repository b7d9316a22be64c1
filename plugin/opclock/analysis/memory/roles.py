"""Infers what a block is for, from the pass that allocated it and from how long it lives."""

from typing import NamedTuple, get_args

import numpy as np

from opclock.analysis.memory.pools import Pool
from opclock.columns.arrays import Ints, Mask, look_up
from opclock.memo import memoized
from opclock.model.counters import NEVER, MemoryRole
from opclock.model.events import Flag
from opclock.model.operators import Phase
from opclock.model.trace import Trace

ROLES: tuple[MemoryRole, ...] = get_args(MemoryRole)


class Passes(NamedTuple):
    """The backward passes of a recording, in order."""

    start: Ints
    end: Ints


def operators_of(trace: Trace, pool: Pool, rows: Ints | slice) -> Ints:
    """The innermost operator that allocated each block, or NONE."""
    return look_up(trace.events.op, pool.blocks.event[rows])


def in_phase(trace: Trace, operators: Ints, *phases: Phase) -> Mask:
    wanted = np.array([operator.phase in phases for operator in trace.operators], np.bool_)
    return look_up(wanted, operators, False)


@memoized
def has_roles(trace: Trace) -> bool:
    """A graph that interleaves its passes, as TensorFlow's does, gives no evidence of roles."""
    trains = any(operator.phase == "backward" for operator in trace.operators)
    return not trains or bool(trace.events.flagged(Flag.BACKWARD).any())


@memoized
def backward_passes(trace: Trace, pool: Pool) -> Passes:
    """A pass is a series of backward events that no optimizer or forward allocation interrupts."""
    events = trace.events

    def marks(flag: Flag) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(events.flagged(flag))
        start = events.start[rows]
        rows = rows[
            (trace.rank_of(rows) == pool.rank) & (start >= pool.start) & (start <= pool.end)
        ]
        rows = rows[np.argsort(events.start[rows], kind="stable")]
        return events.start[rows], events.start[rows] + events.duration[rows]

    (start, end), (optimizer, _) = marks(Flag.BACKWARD), marks(Flag.OPTIMIZER)
    if not len(start):
        return Passes(start, end)
    end = np.maximum.accumulate(end)
    # Collectives allocate on threads of their own while the backward pass goes on.
    interrupts = [
        operator.phase not in ("backward", "input") and operator.kind != "communication"
        for operator in trace.operators
    ]
    allocates = look_up(
        np.array(interrupts, np.bool_), operators_of(trace, pool, slice(None)), False
    )
    # Older versions add up gradients between the backward events, on autograd's own thread.
    autograd_lanes = np.unique(events.lane[events.flagged(Flag.BACKWARD)])
    elsewhere = allocates & ~np.isin(look_up(events.lane, pool.blocks.event), autograd_lanes)
    allocates = elsewhere if elsewhere.sum() > allocates.sum() / 2 else allocates
    breaks = np.sort(np.concatenate([pool.blocks.allocated_at[allocates], optimizer]))
    is_first = np.append(
        True, np.searchsorted(breaks, start[1:]) > np.searchsorted(breaks, end[:-1])
    )
    return Passes(start[is_first], end[np.append(is_first[1:], True)])


def roles_at(trace: Trace, pool: Pool, rows: Ints, time: int) -> Ints:
    """An index into ``ROLES`` for each of these blocks, which the recording allocated."""
    allocated, freed = pool.blocks.allocated_at[rows], pool.blocks.freed_at[rows]
    operators, passes = operators_of(trace, pool, rows), backward_passes(trace, pool)
    step_ends = np.sort([*(step.until for step in pool.steps), NEVER - 1])
    step_end = step_ends[np.searchsorted(step_ends, allocated)]
    outlives_step = freed > step_end

    # The pass during which each block was allocated, or else the next one.
    own = np.searchsorted(passes.end, allocated)
    starts = np.append(passes.start, NEVER)
    ends = np.append(passes.end, [NEVER, NEVER])
    reaches_backward = (freed > starts[own]) & (starts[own] <= step_end)
    # A pipeline runs several forward passes before their backward passes.
    freed_in_backward = freed > starts[np.searchsorted(passes.end, freed)]
    is_kept = freed_in_backward | ((time <= ends[own]) & (freed <= ends[own + 1]))

    is_backward = in_phase(trace, operators, "backward") | (allocated >= starts[own])
    is_optimizer = in_phase(trace, operators, "optimizer")
    rules: list[tuple[Mask, MemoryRole]] = [
        (in_phase(trace, operators, "input"), "inputs"),
        (is_backward & (freed > ends[own]), "gradients"),
        (is_optimizer & outlives_step, "optimizer state"),
        (is_backward | is_optimizer, "temporaries"),
        (reaches_backward & is_kept, "activations"),
        (reaches_backward | outlives_step, "other tensors"),
    ]
    applies, roles = zip(*rules, strict=True)
    return np.select(applies, [ROLES.index(role) for role in roles], ROLES.index("temporaries"))
