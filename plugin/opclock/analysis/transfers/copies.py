"""Copies by direction, tensor and operator: as recorded, or estimated from the graph."""

import re
from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import activities
from opclock.analysis.operators.table import operator_times
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, number_groups, sum_by
from opclock.columns.intervals import join, union_by
from opclock.model.events import COPIES, Flag, Kind
from opclock.model.graph import CONTROL
from opclock.model.recording import Interner
from opclock.model.trace import Trace
from opclock.model.units import format_size

TransferBy = Literal["direction", "tensor", "operator"]
DIRECTIONS = dict(zip(COPIES, ("h2d", "d2h", "d2d", "other"), strict=True))
DIRECTION_TITLES = {
    "h2d": "Host to device",
    "d2h": "Device to host",
    "d2d": "Within or between devices",
    "other": "Memsets and unknown",
}

_NAMES_NO_TENSOR = re.compile(r"mem(cpy|set)|copy|__amd|nrt_tensor|dma|.*transfer", re.IGNORECASE)


class TransferRow(Struct):
    name: str
    direction: str
    key: str | None
    """The operator's key, if all the row's copies belong to one operator."""
    count: int
    bytes: int | None
    """None if the size of any of its copies is unknown."""
    sum_ns: int | None
    bytes_per_second: float | None
    """The rate of the copies whose size is known."""
    exposed_ns: int | None
    """How long one of its copies ran while no kernel did."""
    memory: str | None
    """The kind of host memory: pageable, pinned or mixed."""
    estimated: bool = False


def recorded_transfers(trace: Trace, subset: Subset, by: TransferBy) -> list[TransferRow]:
    events = trace.events
    rows = np.flatnonzero(events.of_kind(*COPIES) & subset.events(trace))
    kind, op, size, duration = (
        column[rows] for column in (events.kind, events.op, events.value, events.duration)
    )
    variant, first = number_groups(kind, op, events.name[rows], size)
    keys: Interner[tuple[str, str]] = Interner()
    group = np.array([keys[_key(trace, row, by)] for row in rows[first].tolist()], np.int64)[
        variant
    ]

    def added(values: Ints | Mask) -> list[int]:
        totals: list[int] = sum_by(group, values, len(keys)).tolist()
        return totals

    sized = size != NONE
    counts, with_size, sizes = added(np.ones_like(size)), added(sized), added(size * sized)
    times, sized_times = added(duration), added(duration * sized)
    pageable, pinned = (added(events.flagged(flag)[rows]) for flag in (Flag.PAGEABLE, Flag.PINNED))
    guessed = added(events.flagged(Flag.ESTIMATED_DURATION)[rows])
    exposed = _exposed(trace, rows, group, len(keys))
    operators: dict[int, set[int]] = defaultdict(set)
    for index, operator in zip(group[first].tolist(), op[first].tolist(), strict=True):
        operators[index].add(operator)
    return [
        TransferRow(
            name=name,
            direction=direction,
            key=trace.operator_keys[min(operators[at])] if len(operators[at]) == 1 else None,
            count=counts[at],
            bytes=sizes[at] if with_size[at] == counts[at] else None,
            sum_ns=times[at],
            bytes_per_second=sizes[at] * 1e9 / sized_times[at] if sized_times[at] else None,
            exposed_ns=int(exposed[at]),
            memory=_memory(pageable[at], pinned[at]),
            estimated=guessed[at] > 0,
        )
        for (name, direction), at in keys.items()
    ]


def _key(trace: Trace, row: int, by: TransferBy) -> tuple[str, str]:
    events = trace.events
    direction = DIRECTIONS[Kind(events.kind[row])]
    name, operator = trace.strings[events.name[row]], trace.operator_keys[events.op[row]]
    if by != "tensor":
        return DIRECTION_TITLES[direction] if by == "direction" else operator, direction
    if _NAMES_NO_TENSOR.match(name) or name == operator:
        # Most tracers name no tensor, so the best guess is to group an operator's copies by size.
        size = "" if events.value[row] == NONE else f" ({format_size(int(events.value[row]))})"
        return operator + size, direction
    return name, direction


def _memory(pageable: int, pinned: int) -> str | None:
    return (
        "mixed" if pageable and pinned else "pageable" if pageable else "pinned" if pinned else None
    )


def _exposed(trace: Trace, rows: Ints, group: Ints, count: int) -> Ints:
    events, exposed = trace.events, np.zeros(count, np.int64)
    rank = trace.rank_of(rows)
    for number in np.unique(rank).tolist():
        active = activities(trace, number, None)
        computing = join(active["device_compute_ns"], active["communication_ns"])
        own = rows[rank == number]
        start = events.start[own]
        index, start, end = union_by(group[rank == number], start, start + events.duration[own])
        exposed += sum_by(index, end - start - computing.covered(start, end), count)
    return exposed


class _Crossing(NamedTuple):
    tensor: str
    direction: str
    key: str
    calls: int
    bytes: int | None


def estimated_transfers(
    trace: Trace, subset: Subset, by: TransferBy, bytes_per_second: float | None
) -> list[TransferRow]:
    """Estimate one copy for each time that a tensor is made on one side and used on the other."""
    groups: dict[tuple[str, str], list[_Crossing]] = defaultdict(list)
    for crossing in _crossings(trace, subset):
        name = {"direction": DIRECTION_TITLES[crossing.direction], "tensor": crossing.tensor}.get(
            by, crossing.key
        )
        groups[name, crossing.direction].append(crossing)
    rows = []
    for (name, direction), crossings in groups.items():
        sizes = [
            crossing.bytes * crossing.calls for crossing in crossings if crossing.bytes is not None
        ]
        size = sum(sizes) if len(sizes) == len(crossings) else None
        time = (
            round(size * 1e9 / bytes_per_second) if size is not None and bytes_per_second else None
        )
        keys = {crossing.key for crossing in crossings}
        key = keys.pop() if len(keys) == 1 else None
        count = sum(crossing.calls for crossing in crossings)
        rows.append(TransferRow(name, direction, key, count, size, time, None, None, None, True))
    return rows


def _crossings(trace: Trace, subset: Subset) -> list[_Crossing]:
    nodes, calls = trace.graph.nodes, operator_times(trace, subset).calls
    found: dict[tuple[int, int], _Crossing] = {}
    for edge in trace.graph.edges:
        if not edge.crosses or edge.port == CONTROL:
            continue
        source, target = nodes[edge.source], nodes[edge.target]
        # A device node may run several times for one copy, so the host's side is counted first.
        sides = (target, source) if source.on_device else (source, target)
        around = [nodes[node.call] for node in sides if node.call is not None]
        counts = (int(calls[node.ops].sum()) for node in (*around, *sides))
        if count := next(filter(None, counts), 0):
            direction = "d2h" if source.on_device else "h2d"
            crossing = _Crossing(
                f"{source.key}:{edge.port}", direction, source.key, count, edge.bytes
            )
            found.setdefault((edge.source, edge.port), crossing)
    return list(found.values())
