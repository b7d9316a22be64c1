"""The table of all events, as CSV and as Arrow batches, without an object for each event."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, look_up
from opclock.model.errors import QueryError
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace
from opclock.query.table import to_csv

_BATCH = 1 << 16


class _Coded(NamedTuple):
    """A column with few distinct values. Code NONE is an empty cell."""

    codes: Ints
    values: list[Any]
    type: str = "string"


class _Whole(NamedTuple):
    values: Ints
    known: Mask


def _columns(trace: Trace) -> dict[str, _Coded | _Whole]:
    events, operators, lanes = trace.events, trace.operators, trace.lanes
    if not len(events):
        raise QueryError("this run has no timestamps, so it has no events. Export --table ops.")
    every = np.broadcast_to(True, len(events))
    strings = [text or None for text in trace.strings]
    numbers = np.array([step.number for step in trace.steps], np.int64)

    def flag(bit: Flag) -> _Coded:
        return _Coded(events.flagged(bit).view(np.int8), [False, True], "bool")

    return {
        "id": _Whole(np.arange(len(events)), every),
        "name": _Coded(events.name, strings),
        "kind": _Coded(events.kind, [kind.name.lower() for kind in Kind]),
        "start_ns": _Whole(events.start, every),
        "duration_ns": _Whole(events.duration, every),
        "rank": _Coded(events.lane, [lane.rank for lane in lanes], "int64"),
        "device": _Coded(events.lane, [lane.device for lane in lanes]),
        "lane": _Coded(events.lane, [lane.name for lane in lanes]),
        "step": _Whole(look_up(numbers, events.step), events.step != NONE),
        "operator": _Coded(events.op, trace.operator_keys),
        "type": _Coded(events.op, [operator.type or None for operator in operators]),
        "scope": _Coded(events.op, [operator.scope or None for operator in operators]),
        "phase": _Coded(events.op, [operator.phase for operator in operators]),
        "bytes": _Whole(events.value, events.value != NONE),
        "shape": _Coded(events.shape, strings),
        "detail": _Coded(events.detail, strings),
        "parent": _Whole(events.parent, events.parent != NONE),
        "cause": _Whole(events.cause, events.cause != NONE),
        "estimated_start": flag(Flag.ESTIMATED_START),
        "estimated_duration": flag(Flag.ESTIMATED_DURATION),
    }


def _batches(trace: Trace, subset: Subset) -> list[Ints]:
    """Split the rows into batches: at least one, so that an empty table still has its columns."""
    rows = np.flatnonzero(subset.events(trace))
    return [rows[first : first + _BATCH] for first in range(0, max(len(rows), 1), _BATCH)]


def events_csv(trace: Trace, subset: Subset) -> Iterator[str]:
    columns = _columns(trace)
    cells = {
        name: _cells(column.values)
        for name, column in columns.items()
        if isinstance(column, _Coded)
    }
    yield to_csv((), list(columns))
    for rows in _batches(trace, subset):
        texts = [
            cells[name][column.codes[rows]].tolist()
            if isinstance(column, _Coded)
            else np.where(column.known[rows], column.values[rows].astype(str), "").tolist()
            for name, column in columns.items()
        ]
        yield "".join(f"{line}\n" for line in map(",".join, zip(*texts, strict=True)))


def _cells(values: list[Any]) -> Any:
    """Format each value as ``to_csv`` does, on one line, and append an empty cell."""
    lines = to_csv(({"value": value} for value in values), ["value"]).split("\n")[1:]
    return np.array(["" if line == '""' else line for line in lines], object)


def events_arrow(trace: Trace, subset: Subset) -> Iterator[Any]:
    import pyarrow

    columns = _columns(trace)
    values = {
        name: pyarrow.array([*column.values, None], column.type)
        for name, column in columns.items()
        if isinstance(column, _Coded)
    }
    for rows in _batches(trace, subset):
        yield pyarrow.table(
            {
                name: values[name].take(column.codes[rows].astype(np.int64) % len(values[name]))
                if isinstance(column, _Coded)
                else pyarrow.array(column.values[rows].astype(np.int64), mask=~column.known[rows])
                for name, column in columns.items()
            }
        )
