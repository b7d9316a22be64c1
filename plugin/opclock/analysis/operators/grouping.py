"""The ways to group operator calls into rows."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import numpy as np

from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.modules import class_paths, folded_scopes
from opclock.analysis.source.regions import regions
from opclock.columns.arrays import NONE, Ints, look_up, number_groups
from opclock.memo import memoized, memoized_whole
from opclock.model.errors import QueryError
from opclock.model.events import Kind
from opclock.model.operators import Operator
from opclock.model.recording import Interner
from opclock.model.trace import Trace

GroupBy = Literal["node", "type", "kind", "scope", "shape", "device", "phase", "region", "class"]
GROUPINGS: tuple[GroupBy, ...] = get_args(GroupBy)

NO_SCOPE = "(no scope)"
_NO_REGION = "(no region)"
_UNKNOWN = "(unknown)"
DEVICE_WAITS = "(device waits)"
FOLDABLE: tuple[GroupBy, ...] = ("node", "scope")


class Grouping(NamedTuple):
    keys: list[str]
    of_call: Ints
    """For each operator call, the index of its key."""


def group_calls(trace: Trace, by: GroupBy, fold: bool = False) -> Grouping:
    """By class, a key is the path of classes around a call. ``fold`` joins repeated blocks."""
    return _folded(trace, by) if fold else _grouped(trace, by)


def is_folded(trace: Trace, by: GroupBy, key: str) -> bool:
    """Whether the key names a row that only folding makes."""
    return by in FOLDABLE and "*" in key and key not in group_calls(trace, by).keys


@memoized
def _folded(trace: Trace, by: GroupBy) -> Grouping:
    if by not in FOLDABLE:
        raise QueryError(f"rows by {by} cannot be folded: group by node or scope")
    plain, folded = _grouped(trace, by), folded_scopes(trace)
    scopes = plain.keys if by == "scope" else [op.scope or "" for op in trace.operators]
    keys: Interner[str] = Interner()
    place = [
        keys[key.replace(scope, folded.get(scope, scope), 1)]
        for key, scope in zip(plain.keys, scopes, strict=True)
    ]
    return Grouping(list(keys), np.array(place, np.int32)[plain.of_call])


@memoized_whole
def _grouped(trace: Trace, by: GroupBy) -> Grouping:
    if by not in GROUPINGS:
        raise QueryError(f"cannot group by {by!r}: choose one of {', '.join(GROUPINGS)}")
    calls = operator_calls(trace)
    if by == "node":
        return Grouping(trace.operator_keys, calls.op)
    if by == "region":
        found = regions(trace)
        innermost = look_up(found.name, visits_of_calls(trace))
        rest = len(found.names) + (look_up(trace.events.kind, calls.event, 0) == Kind.STALL)
        return Grouping(
            [*found.names, _NO_REGION, DEVICE_WAITS], np.where(innermost == NONE, rest, innermost)
        )
    keys: Interner[str] = Interner()
    labels: Iterable[str]
    if by == "device":
        variant, labels = calls.device, (device or _UNKNOWN for device in calls.devices)
    elif by == "class":
        paths, variant = class_paths(trace), calls.op
        labels = (paths.get(op.scope or "", op.scope) or _unscoped(op) for op in trace.operators)
    elif by == "shape":
        variant, first = number_groups(calls.op, calls.shape)
        labels = (
            _shape_key(trace.operators[op], calls.strings[shape])
            for op, shape in zip(calls.op[first], calls.shape[first], strict=True)
        )
    elif by == "scope":
        variant, labels = calls.op, (op.scope or _unscoped(op) for op in trace.operators)
    else:
        variant = calls.op
        labels = (getattr(operator, by) or _UNKNOWN for operator in trace.operators)
    of_call = np.array([keys[label] for label in labels], np.int32)[variant]
    if by in ("device", "phase", "scope", "kind", "class"):
        # Waiting is no part of a device's, a pass's or a layer's work.
        stalls = look_up(trace.events.kind, calls.event, 0) == Kind.STALL
        if stalls.any():
            of_call[stalls] = keys[DEVICE_WAITS]
    return Grouping(list(keys), of_call)


def visits_of_calls(trace: Trace) -> Ints:
    """For each operator call, the innermost of ``Regions``' visits that it ran within, or NONE."""
    return look_up(regions(trace).of_event, operator_calls(trace).event)


def _unscoped(operator: Operator) -> str:
    """The optimizer and the loader are in no layer, but are too large to share one row."""
    return f"({operator.phase})" if operator.phase in ("optimizer", "input") else NO_SCOPE


def _shape_key(operator: Operator, shape: str) -> str:
    return f"{operator.type or _UNKNOWN} {shape or operator.shape or '(shapes not recorded)'}"
