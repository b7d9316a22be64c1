"""The rows of one run, with the attributes that match them to another run's rows."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from opclock.analysis.compare.regions import region_series
from opclock.analysis.compare.series import Series, Time, group_series, samples
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy, group_calls
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, number_groups
from opclock.memo import memoized
from opclock.model.recording import Interner
from opclock.model.trace import Trace

PASSES = ("forward", "backward")


class Entry(Struct, kw_only=True, gc=False):
    key: str
    """The row's key in the operator table."""
    name: str
    type: str = ""
    scope: str = ""
    phase: str = ""
    shapes: frozenset[str] = frozenset()
    devices: frozenset[str] = frozenset()
    estimated: bool = False


class Entries(NamedTuple):
    """A run's rows that ran in the chosen steps, in the order of their first calls."""

    rows: list[Entry]
    total: Series
    passes: dict[str, Series]
    """By scope: the forward and the backward part."""


@memoized
def entries(
    trace: Trace, subset: Subset, by: GroupBy, depth: int | None = None, time: Time = "total_ns"
) -> Entries:
    if by == "region":
        keys, total = region_series(trace, subset, time)
        return Entries([Entry(key=key, name=key) for key in keys], total, {})
    calls = operator_calls(trace)
    keys, group = _grouped(trace, by, depth)
    chosen = np.flatnonzero(samples(trace, subset).of_call != NONE)
    timed = calls.event[calls.event != NONE]
    began = np.concatenate([trace.events.start[timed], np.zeros(len(trace.reported), np.int64)])
    chosen = chosen[np.argsort(began[chosen], kind="stable")]
    first = chosen[np.sort(number_groups(group[chosen])[1])]
    place = np.full(len(keys), NONE)
    place[group[first]] = np.arange(len(first))
    group = place[group]

    rows = [
        Entry(key=keys[index], name=keys[index])
        for index in np.argsort(place)[len(keys) - len(first) :]
    ]
    for row, op in zip(rows, calls.op[first].tolist(), strict=True):
        operator = trace.operators[op]
        if by == "node":
            row.name, row.type = operator.name, operator.type
            row.scope, row.phase = operator.scope or "", operator.phase or ""
            row.shapes = frozenset([operator.shape]) - {""}
        elif by == "scope":
            row.scope, row.phase = row.key, "optimizer" if operator.phase == "optimizer" else ""
    for row, devices in zip(rows, _texts(group, chosen, calls.device, calls.devices), strict=True):
        row.devices = devices
    if by == "node":
        for row, shapes in zip(
            rows, _texts(group, chosen, calls.shape, calls.strings), strict=True
        ):
            row.shapes = shapes or row.shapes
    for index in np.unique(group[chosen[calls.estimated[chosen]]]).tolist():
        rows[index].estimated = True

    phases = np.array([operator.phase or "" for operator in trace.operators], str)
    passes = {
        name: group_series(
            trace, subset, np.where((phases == name)[calls.op], group, NONE), len(rows), time
        )
        for name in (PASSES if by == "scope" else ())
    }
    return Entries(rows, group_series(trace, subset, group, len(rows), time), passes)


def _grouped(trace: Trace, by: GroupBy, depth: int | None) -> tuple[list[str], Ints]:
    keys, group = group_calls(trace, by)
    if depth is None:
        return keys, group
    cut: Interner[str] = Interner()
    outer = np.array([cut["/".join(key.split("/")[:depth])] for key in keys], np.int64)
    return list(cut), outer[group]


def _texts(group: Ints, chosen: Ints, values: Ints, texts: list[str]) -> list[frozenset[str]]:
    """For each group, the distinct texts that its calls point to."""
    found: list[set[str]] = [set() for _ in range(int(group.max(initial=NONE)) + 1)]
    first = chosen[number_groups(group[chosen], values[chosen])[1]]
    for index, value in zip(group[first].tolist(), values[first].tolist(), strict=True):
        if texts[value]:
            found[index].add(texts[value])
    return [frozenset(distinct) for distinct in found]
