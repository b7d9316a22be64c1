"""Host work that is done once: compiling, and the runtime's set-up in a first call."""

import re

import numpy as np

from opclock.analysis.ledger.blocked import blocked_stretches
from opclock.columns.arrays import NONE, Ints, look_up, min_by, number_groups, occurs, sum_by
from opclock.columns.hierarchy import nearest_above
from opclock.memo import memoized
from opclock.model.events import COPIES, Kind
from opclock.model.launches import named
from opclock.model.trace import Trace

SLOW_CALL_NS = 1_000_000
"""A launch or an allocation takes microseconds. One that takes this long is doing more."""

_SETS_UP = re.compile(r"^nrt_(init|load)")
_TORCH_COMPILE = re.compile(r"^(dynamo|entire_(frame|backward)_compile)$| \(dynamo_timed\)$")


@memoized
def compilations(trace: Trace) -> Ints:
    """The outermost events in which ``torch.compile`` or XLA traces or compiles."""
    events = trace.events
    by_xla = np.array([operator.type == "XlaCompile" for operator in trace.operators], np.bool_)
    compiles = look_up(by_xla, events.op, False)
    slow = np.flatnonzero(events.duration > SLOW_CALL_NS)
    slow = slow[events.of_kind(Kind.OPERATOR, Kind.CONTAINER)[slow]]
    compiles[slow[named(trace, slow, _TORCH_COMPILE)]] = True
    rows = np.flatnonzero(compiles)
    return rows[nearest_above(events.parent, compiles)[rows] == NONE] if len(rows) else rows


@memoized
def slow_runtime_calls(trace: Trace) -> Ints:
    """Launches and other runtime calls that are slow, though the device did not block them."""
    events = trace.events
    is_slow = events.of_kind(Kind.LAUNCH, Kind.RUNTIME)
    is_slow &= events.duration > SLOW_CALL_NS
    is_slow[blocked_stretches(trace).event] = False
    rows = np.flatnonzero(is_slow)
    if not len(rows):
        return rows
    # A call that encloses others stands for them, and a copy or a whole program is slow by nature.
    encloses = occurs(events.parent[events.kind != Kind.BOOKKEEPING], len(events))
    causes = events.cause[events.of_kind(*COPIES, Kind.EXECUTION)]
    is_large = np.isin(events.name[rows], events.name[causes[causes != NONE]])
    return rows[~encloses[rows] & ~is_large]


@memoized
def set_up_calls(trace: Trace) -> Ints:
    """The calls that load a Neuron model, and runtime calls that are slow only the first time."""
    events = trace.events
    slow = np.flatnonzero((events.kind == Kind.OPERATOR) & (events.duration > SLOW_CALL_NS))
    return np.append(slow[named(trace, slow, _SETS_UP)], _slow_only_at_first(trace))


def _slow_only_at_first(trace: Trace) -> Ints:
    """Slow runtime calls in the first call of an operator whose later calls have next to none.

    Outside every operator, the runtime function itself stands for the operator.
    """
    events, slow = trace.events, slow_runtime_calls(trace)
    if not len(slow):
        return slow
    owner = np.where(events.call[slow] == NONE, slow, events.call[slow])
    alike = np.flatnonzero(np.isin(events.name, events.name[owner]))
    group, members = number_groups(trace.rank_of(alike), events.name[alike])
    count, of_slow = len(members), group[np.searchsorted(alike, owner)]
    in_first = events.start[owner] == min_by(group, events.start[alike], count)[of_slow]
    first_ns, later_ns = (
        sum_by(of_slow[part], events.duration[slow[part]], count) for part in (in_first, ~in_first)
    )
    is_one_off = (np.bincount(group) > 1) & (2 * later_ns < first_ns)
    one_offs: Ints = slow[in_first & is_one_off[of_slow]]
    return one_offs
