"""What the events say about each operator, as far as the graph needs it."""

from dataclasses import dataclass

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up, max_by, min_by, occurs, sum_by
from opclock.columns.hierarchy import nearest_above
from opclock.model.events import COPIES, HOST_WORK, LAUNCHED_WORK, Flag, Kind
from opclock.model.trace import Trace


@dataclass(frozen=True)
class Work:
    """Lists by operator."""

    time: list[int]
    """Its own time on the host, and that of the work that it launched."""
    on_host: list[bool]
    """It has calls on the host."""
    has_kernels: list[bool]
    only_copies: list[bool]
    """It has no calls on the host, and all its work is copies."""
    launcher: list[int]
    """The operator of another program that it ran under, or NONE."""
    offloaded: list[bool]
    """It ran as part of a compiled program."""
    copy_bytes: list[int]
    """The size of its copies if they are all alike, or NONE."""


def work_of(trace: Trace) -> Work:
    events, count = trace.events, len(trace.operators)
    has_op = events.op != NONE
    is_call = has_op & events.of_kind(*HOST_WORK)
    is_launched = has_op & events.of_kind(*LAUNCHED_WORK)

    def having(rows: Mask) -> list[bool]:
        found: list[bool] = occurs(events.op[rows], count).tolist()
        return found

    copies = np.flatnonzero(has_op & events.of_kind(*COPIES))
    works = is_call | (is_launched & ~events.of_kind(*COPIES))
    least = min_by(events.op[copies], events.value[copies], count)
    most = max_by(events.op[copies], events.value[copies], count)
    launcher, offloaded = _launchers(trace, is_call, is_launched)
    return Work(
        _own_times(trace, is_call, is_launched).tolist(),
        having(is_call),
        having(has_op & events.of_kind(Kind.KERNEL, Kind.COLLECTIVE, Kind.STALL)),
        (occurs(events.op[copies], count) & ~occurs(events.op[works], count)).tolist(),
        launcher.tolist(),
        offloaded.tolist(),
        np.where(least == most, most, NONE).tolist(),
    )


def _own_times(trace: Trace, is_call: Mask, is_launched: Mask) -> Ints:
    events, count = trace.events, len(trace.operators)

    def by_operator(owners: Ints, rows: Ints) -> Ints:
        owned = owners != NONE
        return sum_by(events.op[owners[owned]], events.duration[rows[owned]], count)

    calls, launched = np.flatnonzero(is_call), np.flatnonzero(is_launched)
    host = by_operator(calls, calls)
    host -= by_operator(nearest_above(events.parent, is_call)[calls], calls)
    executions = np.flatnonzero(events.of_kind(Kind.EXECUTION) & (events.cause != NONE))
    causes = events.cause[executions]
    host -= by_operator(np.where(is_call[causes], causes, NONE), executions)
    times: Ints = np.maximum(host, 0) + by_operator(launched, launched)
    for row in trace.reported:
        times[row.op] += row.total_ns or (row.host_ns or 0) + (row.device_ns or 0)
    return times


def _launchers(trace: Trace, is_call: Mask, is_launched: Mask) -> tuple[Ints, Mask]:
    """Climb from one event of each operator, through causes and parents, to another program."""
    events, count = trace.events, len(trace.operators)
    launcher, offloaded = np.full(count, NONE), np.zeros(count, np.bool_)
    numbers: dict[str, int] = {}
    program = np.array([numbers.setdefault(o.program, len(numbers)) for o in trace.operators], int)
    at = np.full(count, NONE)
    for rows in map(np.flatnonzero, (is_call, is_launched & (events.cause != NONE))):
        at[events.op[rows]] = rows
    ops = np.flatnonzero(at != NONE)
    at = at[ops]
    while len(ops):
        above = np.where(events.cause[at] != NONE, events.cause[at], events.parent[at])
        ops, at = ops[above != NONE], above[above != NONE]
        hands_over = (events.kind[at] == Kind.EXECUTION) | (events.flags[at] & Flag.OFFLOAD != 0)
        offloaded[ops[hands_over]] = True
        other = events.op[at]
        arrived = is_call[at] & (other != ops)
        arrived &= offloaded[ops] | (look_up(program, other) != program[ops])
        launcher[ops[arrived]] = other[arrived]
        ops, at = ops[~arrived], at[~arrived]
    return launcher, offloaded
