"""Kernel to launch to operator: decides the one call that each piece of work counts under."""

import numpy as np

from opclock.columns.arrays import (
    NONE,
    Ints,
    latest_before,
    look_up,
    match,
    number_groups,
    occurs,
    places_of,
    run_starts,
)
from opclock.columns.hierarchy import nearest
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Events, Kind
from opclock.model.operators import NO_OPERATOR, Operator
from opclock.model.trace import Trace


def attribute_work(trace: Trace) -> None:
    events = trace.events
    is_host_call = events.of_kind(*HOST_WORK) & (events.op != NONE)
    events.call = nearest(events.parent, is_host_call)
    work = np.flatnonzero(events.of_kind(*LAUNCHED_WORK)).astype(np.int32)
    if not len(work):
        return
    events.op = np.array(events.op)
    cause = events.cause[work]
    execution = np.where(look_up(events.kind, cause, 0) == Kind.EXECUTION, cause, NONE)
    launch = np.where(execution != NONE, look_up(events.cause, execution), cause)
    # A copy on a host thread has no launch but itself.
    caller = np.where(launch != NONE, look_up(events.call, launch), events.call[work])
    caller_op = look_up(events.op, caller)
    op = np.where(events.op[work] == NONE, caller_op, events.op[work])
    call = np.where(op == caller_op, caller, NONE)

    started_by = np.where(launch != NONE, launch, work)
    early_count = int(((execution == NONE) & (events.start[work] < events.start[started_by])).sum())
    by_name = (call == NONE) & (op != NONE) & (execution == NONE)
    launched_at = events.start[started_by[by_name]]
    call[by_name] = _call_by_name(trace, work[by_name], op[by_name], launched_at)
    del cause, caller, caller_op, started_by

    events.op[work] = op
    _name_orphans(trace, work[op == NONE])
    alone = call == NONE
    call[alone] = _calls_without_host(trace, work[alone], execution[alone], launch[alone])
    events.call[work] = call
    _adopt_launches(events, work[alone], launch[alone])
    trace.diagnostics.add(
        "kernel_before_launch",
        "Device work starts before its launch, so the host's and the device's clocks disagree a "
        "little. It is linked by id and its duration holds; do not trust the gap between them.",
        early_count,
    )


def _call_by_name(trace: Trace, work: Ints, op: Ints, launched_at: Ints) -> Ints:
    """Find the latest host call of the same operator in the same window, or else its first."""
    events = trace.events
    if not len(work):
        return work
    calls = np.flatnonzero(events.call == np.arange(len(events)))
    calls = calls[np.isin(events.op[calls], op)]
    calls = calls[np.argsort(events.start[calls], kind="stable")]
    rows = np.concatenate([calls, work])
    window = latest_before(
        np.array([window.rank for window in trace.windows], np.int64),
        np.array([window.start for window in trace.windows], np.int64),
        trace.rank_of(rows),
        events.start[rows],
    )
    group, _ = number_groups(np.concatenate([events.op[calls], op]), window)
    of_calls, of_work = group[: len(calls)], group[len(calls) :]
    found = latest_before(of_calls, events.start[calls], of_work, launched_at)
    return look_up(calls, np.where(found == NONE, match(of_calls, of_work), found))


def _name_orphans(trace: Trace, rows: Ints) -> None:
    """Work that no operator is known to have launched gets a row under its own name."""
    name_of = trace.events.name[rows]
    is_used = occurs(name_of, len(trace.strings))
    trace.events.op[rows] = (len(trace.operators) + places_of(is_used))[name_of]
    trace.operators += [
        Operator(
            trace.strings[name] or NO_OPERATOR,
            NO_OPERATOR,
            scope=NO_OPERATOR,
            phase="other",
            in_graph=False,
        )
        for name in np.flatnonzero(is_used)
    ]
    trace.diagnostics.add(
        "work_without_operator",
        "Some kernels or copies have no known operator, because their launch was not recorded or "
        f'lies outside every operator. They are counted under the type "{NO_OPERATOR}".',
        len(rows),
    )


def _calls_without_host(trace: Trace, work: Ints, execution: Ints, launch: Ints) -> Ints:
    """Group work that has no host call into calls.

    One call is an operator's work in one execution, or what one thread launched in a row.
    """
    events = trace.events
    call = work.copy()
    inside = np.flatnonzero(execution != NONE)
    inside = inside[np.argsort(events.start[work[inside]], kind="stable")]
    group, first = number_groups(execution[inside], events.op[work[inside]])
    call[inside] = work[inside[first[group]]]

    orphan = np.array([operator.type == NO_OPERATOR for operator in trace.operators])[
        events.op[work]
    ]
    launched = np.flatnonzero((execution == NONE) & (launch != NONE) & ~orphan)
    launched = launched[np.lexsort((events.start[work[launched]], launch[launched]))]
    launches = launch[launched]
    opens = run_starts(
        events.op[work[launched]],
        events.lane[launches],
        events.call[launches],
        _outermost(events.parent, launches),
    )
    call[launched] = work[launched[opens]][np.cumsum(opens) - 1]
    return call


def _outermost(parent: Ints, rows: Ints) -> Ints:
    """The top ancestor of each row, which keeps apart the launches of different function calls."""
    top = nearest(parent, parent == NONE)[rows] if len(rows) else rows
    return np.where(top == rows, NONE, top)


def _adopt_launches(events: Events, work: Ints, launch: Ints) -> None:
    """A launch outside every host operator is host time of the operator whose work it started."""
    free = (launch != NONE) & (events.call[launch] == NONE) & (events.kind[launch] == Kind.LAUNCH)
    work, launch = work[free], launch[free]
    call = events.call[work]
    events.call[launch] = call
    # A launch that started several calls belongs to none of them.
    events.call[launch[events.call[launch] != call]] = NONE
