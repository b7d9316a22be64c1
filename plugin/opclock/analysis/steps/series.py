"""Each step's ledger, and how step time and operator time move across the steps."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import Ledger, activities, as_ledger, split_time
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.table import operator_times
from opclock.analysis.operators.times import group_totals
from opclock.analysis.steps.drift import LEAST_SHIFT, Shift, find_shifts
from opclock.analysis.steps.warm_up import warm_up_steps
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Floats, Ints, look_up
from opclock.memo import memoized
from opclock.model.trace import Trace

_OPERATORS_FOLLOWED = 50
_LEAST_SHARE_FLAGGED = 0.01
"""An operator whose shift moves the step by less than this is noise to the user."""


class StepRow(Struct):
    """One step's time and ledger. With several ranks, it holds their mean."""

    number: int
    count: int
    """How many training steps its mark covers."""
    step_ns: int
    """The period of one training step."""
    wall_ns: int
    """The recorded part of its mark's period, which is what the ledger adds up to."""
    ledger: Ledger
    inferred: bool
    warm_up: bool


class OperatorSeries(Struct):
    key: str
    name: str
    total_ns: list[float]
    """The operator's time per training step, for each row."""
    shifts: list[Shift]


def rows_of_steps(trace: Trace, subset: Subset) -> tuple[Ints, int]:
    """Return each step's row (or NONE) and the row count. Ranks share the row of a step number."""
    rows: dict[tuple[int, int], int] = {}
    seen: dict[tuple[int, int], int] = {}
    of_step = []
    for step, held in zip(trace.steps, subset.holds(trace), strict=True):
        seen[step.rank, step.number] = repeat = seen.get((step.rank, step.number), 0) + 1
        of_step.append(rows.setdefault((step.number, repeat), len(rows)) if held else NONE)
    return np.array(of_step, np.int64), len(rows)


@memoized
def step_rows(trace: Trace, subset: Subset, device: str | None = None) -> list[StepRow]:
    if not trace.windows:
        return []
    row_of, count = rows_of_steps(trace, subset)
    columns = [(step.rank, *step.period) for step in trace.steps]
    share = np.array([step.share for step in trace.steps])
    rank, start, until = np.array(columns, np.int64).reshape(-1, 3).T
    totals = np.zeros((count, len(Ledger.__struct_fields__)), np.int64)
    for number in subset.ranks(trace):
        own = (rank == number) & (row_of != NONE)
        ledgers = split_time(activities(trace, number, device), start[own], until[own])
        totals[row_of[own]] += np.rint(ledgers * share[own, None]).astype(np.int64)
    members: list[list[int]] = [[] for _ in range(count)]
    for index in np.flatnonzero(row_of != NONE).tolist():
        members[row_of[index]].append(index)
    rows, warm_up = [], warm_up_steps(trace)
    for total, indexes in zip(totals, members, strict=True):
        steps = [trace.steps[index] for index in indexes]
        length = round(sum(step.time_ns for step in steps) / len(steps))
        wall, ledger = as_ledger(trace, total, len(steps))
        first, is_warm_up = steps[0], not warm_up.isdisjoint(indexes)
        rows.append(
            StepRow(first.number, first.count, length, wall, ledger, first.inferred, is_warm_up)
        )
    return rows


@memoized
def operator_series(trace: Trace, subset: Subset) -> list[OperatorSeries]:
    """The largest operators' times across the steps. Operators whose time shifted come first."""
    row_of, count = rows_of_steps(trace, subset)
    if count < 2:
        return []
    totals = operator_times(trace, subset).total_ns
    largest = np.argsort(-totals, kind="stable")[: min(_OPERATORS_FOLLOWED, (totals > 0).sum())]
    place = np.full(len(totals), NONE)
    place[largest] = np.arange(len(largest))
    calls = operator_calls(trace)
    row, followed = look_up(row_of, calls.step), place[calls.op]
    group = np.where((row != NONE) & (followed != NONE), followed * count + row, NONE)
    held = row_of != NONE
    steps = np.bincount(row_of[held], np.array([step.count for step in trace.steps])[held])
    table = group_totals(trace, group, len(largest) * count).reshape(-1, count) / steps
    least = _LEAST_SHARE_FLAGGED * totals.sum() / steps.sum()
    series = [
        OperatorSeries(
            trace.operator_keys[op],
            trace.operators[op].name,
            times.tolist(),
            _shifts_that_matter(times, least),
        )
        for op, times in zip(largest.tolist(), table, strict=True)
    ]
    return sorted(
        series, key=lambda operator: all(shift.kind == "warmup" for shift in operator.shifts)
    )


def _shifts_that_matter(times: Floats, least_ns: float) -> list[Shift]:
    # A small operator must move by much, which also spares the search for its many small moves.
    share = max(LEAST_SHIFT, least_ns / (float(np.median(times)) or times.max() or 1))
    return [
        shift for shift in find_shifts(times, share) if abs(shift.after - shift.before) >= least_ns
    ]
