"""What a selected row stands for, in each view's terms."""

import numpy as np

from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy, group_calls, is_folded
from opclock.analysis.source.regions import regions, within_regions
from opclock.columns.arrays import NONE, Mask, look_up
from opclock.memo import memoized
from opclock.model.events import Kind
from opclock.model.trace import Trace


@memoized
def selected_calls(trace: Trace, by: GroupBy, key: str) -> Mask:
    """Over ``operator_calls``. A scope includes the scopes within it, as do regions and classes."""
    keys, of_call = group_calls(trace, by, is_folded(trace, by, key))
    if by == "region" and key in (names := regions(trace).names):
        within = within_regions(trace, np.array([name == key for name in names]))
        return look_up(within, operator_calls(trace).event, False)
    inner = f"{key}/"
    chosen = [own == key or (by == "scope" and own.startswith(inner)) for own in keys]
    if by == "class":
        chosen = [f"/{inner}" in f"/{own}/" for own in keys]
    selected: Mask = np.array(chosen, np.bool_)[of_call]
    return selected


def selected_operators(trace: Trace, by: GroupBy, key: str) -> Mask:
    """Over ``trace.operators``."""
    selected = np.zeros(len(trace.operators), np.bool_)
    selected[operator_calls(trace).op[selected_calls(trace, by, key)]] = True
    return selected


@memoized
def selected_events(trace: Trace, by: GroupBy, key: str) -> Mask:
    """Over ``trace.events``: the calls' host events, launches, kernels and copies."""
    events = trace.events
    heads = operator_calls(trace).event[selected_calls(trace, by, key)]
    is_head = np.zeros(len(events) + 1, np.bool_)
    is_head[heads[heads != NONE]] = True
    selected: Mask = is_head[events.call] & ((events.op != NONE) | (events.kind == Kind.LAUNCH))
    return selected
