"""Adds kernels up into rows, by name or by kind."""

from typing import Literal, get_args

import numpy as np
from msgspec import Struct

from opclock.analysis.efficiency.kernel_names import uses_matrix_units
from opclock.analysis.kernels.launches import KINDS, all_kernels, kernel_kinds
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, look_up, number_groups, occurs, sorted_by, sum_by
from opclock.memo import stored
from opclock.model.errors import QueryError
from opclock.model.events import Flag, Kind
from opclock.model.kernel_names import demangled
from opclock.model.launches import launch_of
from opclock.model.operators import NO_OPERATOR
from opclock.model.trace import Trace

KernelsBy = Literal["name", "kind"]

_MOST_OPERATORS = 10
_ENOUGH_KNOWN = 0.9
"""The part of a row's time that must have a figure for the row to have one."""


class Launcher(Struct):
    """An operator that launched some of a row's kernels."""

    key: str
    """As in the operator table."""
    type: str
    device_ns: float


class KernelRow(Struct, kw_only=True):
    """Sums and counts are whole numbers unless per step."""

    name: str
    """Whole, as recorded."""
    short_name: str
    kind: str
    """The one that holds most of its time."""
    calls: float
    device_ns: float
    share: float
    mean_ns: float
    min_ns: int
    p50_ns: float
    p90_ns: float
    p99_ns: float
    max_ns: int
    launch_delay_ns: float | None
    operator_types: str | None
    operators: list[Launcher]
    """The largest few."""
    operator_count: int
    kernel_count: int
    """How many different names the row holds."""
    matrix_units: bool | None = None
    matrix_units_share: float | None = None
    """By kind: the part of its time in kernels whose names say that they use them."""
    grid: str | None = None
    block: str | None = None
    registers: int | None = None
    shared_memory_bytes: int | None = None
    configurations: int | None = None
    """With how many grids, blocks and sizes it ran. The row has the one that took longest."""
    occupancy: float | None
    demangled_name: str | None = None
    """Only where the recorded name is mangled."""
    estimated: bool


def chosen_kernels(trace: Trace, subset: Subset) -> Ints:
    """Indexes into ``all_kernels``. A kernel is in the step of the call that launched it."""
    return np.flatnonzero(chosen_calls(trace, subset)[all_kernels(trace).call])


@stored
def kernel_rows(trace: Trace, by: KernelsBy, subset: Subset) -> list[KernelRow]:
    """Largest first. Every kernel is in exactly one row."""
    if by not in get_args(KernelsBy):
        raise QueryError(f"cannot group kernels by {by!r}: choose name or kind")
    kernels, chosen = all_kernels(trace), chosen_kernels(trace, subset)
    if not len(chosen):
        return []
    events, divisor = trace.events, subset.divisor(trace)
    event, name, kind = kernels.event[chosen], kernels.name[chosen], kernel_kinds(trace)[chosen]
    group, count = (name, len(kernels.names)) if by == "name" else (kind, len(KINDS))
    duration = events.duration[event]

    def parts(values: Ints) -> list[list[tuple[int, int]]]:
        return _parts(group, values, duration, count)

    def per_step(total: int) -> float:
        return total if divisor == 1 else total / divisor

    calls, sums = np.bincount(group, minlength=count).tolist(), sum_by(group, duration, count)
    whole = int(sums.sum()) or 1
    spread = _percentiles(group, duration, count, (0, 50, 90, 99, 100))
    delay = _launch_delays(trace, event)
    median_delay = _percentiles(group[delay != NONE], delay[delay != NONE], count, (50,))
    estimated = occurs(group[events.flagged(Flag.ESTIMATED_DURATION)[event]], count)
    names, kinds, arguments = parts(name), parts(kind), parts(events.arguments[event])
    operators = parts(operator_calls(trace).op[kernels.call[chosen]])
    rows = []
    for index in np.flatnonzero(calls).tolist():
        total, (least, p50, p90, p99, most) = int(sums[index]), spread[index]
        row = KernelRow(
            name=kernels.names[index] if by == "name" else KINDS[index],
            short_name=kernels.short_names[index] if by == "name" else KINDS[index],
            kind=KINDS[kinds[index][0][0]],
            calls=per_step(calls[index]),
            device_ns=per_step(total),
            share=total / whole,
            mean_ns=total / calls[index],
            min_ns=int(least),
            p50_ns=p50,
            p90_ns=p90,
            p99_ns=p99,
            max_ns=int(most),
            launch_delay_ns=next(iter(median_delay[index]), None),
            operator_types=_types(trace, operators[index]),
            operators=[
                Launcher(trace.operator_keys[op], trace.operators[op].type, per_step(time))
                for op, time in operators[index][:_MOST_OPERATORS]
            ],
            operator_count=len(operators[index]),
            kernel_count=len(names[index]),
            occupancy=_occupancy(trace, arguments[index]),
            estimated=bool(estimated[index]),
        )
        if by == "name":
            row.matrix_units = uses_matrix_units(row.name)
            if (readable := demangled(row.name)) != row.name:
                row.demangled_name = readable
            _add_geometry(trace, row, arguments[index])
        else:
            stated = [(uses_matrix_units(kernels.names[at]), time) for at, time in names[index]]
            known = sum(time for uses, time in stated if uses is not None)
            if total and known >= _ENOUGH_KNOWN * total:
                row.matrix_units_share = sum(time for uses, time in stated if uses) / total
        rows.append(row)
    return sorted(rows, key=lambda row: (-row.device_ns, row.name))


def _parts(group: Ints, values: Ints, duration: Ints, count: int) -> list[list[tuple[int, int]]]:
    """For each group, its distinct values with the time of each, longest first."""
    pair, first = number_groups(group, values)
    time = sum_by(pair, duration, len(first))
    order = np.argsort(-time, kind="stable")
    parts: list[list[tuple[int, int]]] = [[] for _ in range(count)]
    columns = (group[first[order]], values[first[order]], time[order])
    for index, value, total in zip(*(column.tolist() for column in columns), strict=True):
        parts[index].append((value, total))
    return parts


def _percentiles(
    group: Ints, values: Ints, count: int, percents: tuple[int, ...]
) -> list[list[float]]:
    """For each group; empty where it has no values."""
    if not len(group):
        return [[] for _ in range(count)]
    ordered, sizes = sorted_by(group, values)[1], np.bincount(group, minlength=count)
    place = np.outer(np.maximum(sizes - 1, 0), percents) / 100
    first = (np.cumsum(sizes) - sizes)[:, None]
    below = ordered.take(first + np.floor(place).astype(int), mode="clip")
    above = ordered.take(first + np.ceil(place).astype(int), mode="clip")
    found = (below + (above - below) * (place % 1)).tolist()
    return [row if size else [] for row, size in zip(found, sizes.tolist(), strict=True)]


def _launch_delays(trace: Trace, kernels: Ints) -> Ints:
    """From the return of each launch to its kernel's start. NONE where the clocks cannot tell."""
    events = trace.events
    launch, start = launch_of(events, kernels), events.start[kernels]
    known = (look_up(events.kind, launch, 0) == Kind.LAUNCH) & (start >= events.start[launch])
    known &= ~events.flagged(Flag.ESTIMATED_START)[kernels]
    return np.where(known, (start - events.start[launch] - events.duration[launch]).clip(0), NONE)


def _types(trace: Trace, operators: list[tuple[int, int]]) -> str | None:
    types = dict.fromkeys(trace.operators[op].type for op, _ in operators)
    named = [op_type for op_type in types if op_type not in ("", NO_OPERATOR)]
    return ", ".join(named[:2] + ["…"] * (len(named) > 2)) or None


def _occupancy(trace: Trace, arguments: list[tuple[int, int]]) -> float | None:
    """The mean, weighted by time, of the launches that have one."""
    stated = [(trace.arguments[index].occupancy, time) for index, time in arguments]
    known = [(occupancy, time) for occupancy, time in stated if occupancy is not None]
    whole = sum(time for _, time in known)
    if not whole or whole < _ENOUGH_KNOWN * sum(time for _, time in stated):
        return None
    return sum(occupancy * time for occupancy, time in known) / whole


def _add_geometry(trace: Trace, row: KernelRow, arguments: list[tuple[int, int]]) -> None:
    times: dict[tuple[tuple[int, ...], tuple[int, ...], int | None, int | None], int] = {}
    for index, time in arguments:
        known = trace.arguments[index]
        geometry = (known.grid, known.block, known.registers, known.shared_memory_bytes)
        times[geometry] = times.get(geometry, 0) + time
    times.pop(((), (), None, None), None)
    if times:
        grid, block, row.registers, row.shared_memory_bytes = max(times, key=times.__getitem__)
        row.grid, row.block = ("×".join(map(str, sizes)) or None for sizes in (grid, block))
        row.configurations = len(times)
