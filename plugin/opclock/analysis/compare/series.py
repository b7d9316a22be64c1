"""One run, boiled down to the mean and the variance over its steps of all that is compared."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import astuple

from opclock.analysis.ledger.accounts import ledger
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.operators.times import group_times
from opclock.analysis.steps.series import rows_of_steps, step_rows
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Floats, Ints, Mask, look_up, number_groups
from opclock.memo import memoized
from opclock.model.trace import Trace

Time = Literal["total_ns", "device_busy_ns"]
"""The column of the operator table that is compared."""
Cells = tuple[Ints, Ints, Ints]
"""Group, sample and time, only where something ran: a full table may not fit in memory."""


class Series(NamedTuple):
    """Several quantities, each per training step."""

    mean: Floats
    variance: Floats
    """From one sample to the next."""
    samples: int
    unrest: float
    """Of the run that they come from."""
    presence: Floats
    """The share of the samples in which each took time."""

    def only(self, chosen: Ints | Mask) -> "Series":
        return self._replace(
            mean=self.mean[chosen], variance=self.variance[chosen], presence=self.presence[chosen]
        )

    def placed(self, place: Ints, count: int) -> "Series":
        """Move the quantities to these places. The other places hold 0; NONE leaves one out."""
        table = np.zeros((3, count))
        kept = place != NONE
        table[:, place[kept]] = self.mean[kept], self.variance[kept], self.presence[kept]
        return self._replace(mean=table[0], variance=table[1], presence=table[2])


class Samples(NamedTuple):
    """A sample is a step's mark on all the ranks, or the whole of a run that has no steps."""

    of_call: Ints
    """For each operator call its sample, or NONE."""
    weight: Floats
    """The training steps in each, added over the ranks."""
    step_ns: Floats
    """Zero without timestamps."""


@memoized
def samples(trace: Trace, subset: Subset) -> Samples:
    chosen = chosen_calls(trace, subset)
    if not trace.steps:
        wall, _ = ledger(trace, subset) or (0, None)
        ranks = len(subset.ranks(trace))
        return Samples(np.where(chosen, 0, NONE), np.array([ranks], float), np.array([wall], float))
    sample, count = rows_of_steps(trace, subset)
    held = sample != NONE
    steps = np.array([step.count for step in trace.steps], float)[held]
    lengths = np.array([step.time_ns for step in trace.steps])[held]
    weight = np.bincount(sample[held], steps, count).astype(float)
    of_call = np.where(chosen, look_up(sample, operator_calls(trace).step), NONE)
    return Samples(of_call, weight, np.bincount(sample[held], lengths * steps, count) / weight)


def group_series(trace: Trace, subset: Subset, group: Ints, count: int, time: Time) -> Series:
    """A time of the operator table for any grouping of the calls, which NONE leaves out."""
    return cell_series(trace, subset, call_cells(trace, subset, group, time), count, time)


def cell_series(trace: Trace, subset: Subset, cells: Cells, count: int, time: Time) -> Series:
    """``time`` is the one by which the run's unrest is judged."""
    mean, variance = _moments(trace, subset, cells, count)
    owner, _, total = cells
    sample_count = len(samples(trace, subset).weight)
    presence = np.bincount(owner[total > 0], minlength=count) / sample_count
    return Series(mean, variance, sample_count, unrest(trace, subset, time), presence)


@memoized
def unrest(trace: Trace, subset: Subset, time: Time = "total_ns") -> float:
    """The operators' standard deviations from step to step, added up, as a share of the step.

    On a busy machine a different operator is held up in each step, so this is high even where the
    steps are all alike.
    """
    cells = call_cells(trace, subset, operator_calls(trace).op, time)
    mean, variance = _moments(trace, subset, cells, len(trace.operators))
    whole = max(mean.sum(), samples(trace, subset).step_ns.mean() if time == "total_ns" else 0)
    return float(np.sqrt(variance).sum() / whole) if whole else 0.0


def _moments(trace: Trace, subset: Subset, cells: Cells, count: int) -> tuple[Floats, Floats]:
    weight = samples(trace, subset).weight
    owner, sample, total = cells
    mean = np.bincount(owner, total, count) / weight.sum()
    squares = np.bincount(owner, (total / weight[sample] - mean[owner]) ** 2, count)
    absent = len(weight) - np.bincount(owner, minlength=count)
    return mean, (squares + absent * mean**2) / max(len(weight) - 1, 1)


def call_cells(trace: Trace, subset: Subset, group: Ints, time: Time) -> Cells:
    sample = samples(trace, subset).of_call
    calls = np.flatnonzero((group != NONE) & (sample != NONE))
    cell = np.full(len(group), NONE)
    cell[calls], first = number_groups(group[calls], sample[calls])
    times = getattr(group_times(trace, cell, len(first)), time)
    return group[calls[first]], sample[calls[first]], np.maximum(times, 0)


@memoized
def step_series(trace: Trace, subset: Subset, *, from_rows: bool) -> Series:
    """The step time, or with ``from_rows`` the sum of its operators' times."""
    _, weight, step_ns = samples(trace, subset)
    if from_rows:
        _, sample, total = call_cells(trace, subset, operator_calls(trace).op, "total_ns")
        step_ns = np.bincount(sample, total, len(weight)) / weight
    return _of_table(step_ns[:, None], weight, unrest(trace, subset))


@memoized
def device_series(trace: Trace, subset: Subset) -> Series:
    """The time during which at least one of a step's kernels ran."""
    of_call, weight, _ = samples(trace, subset)
    busy = np.maximum(group_times(trace, of_call, len(weight)).device_busy_ns, 0)
    return _of_table((busy / weight)[:, None], weight, unrest(trace, subset, "device_busy_ns"))


def ledger_series(trace: Trace, subset: Subset) -> Series:
    """Wall time, then its parts. A part that was not recorded has the mean NaN."""
    if trace.steps:
        rows = [(row.wall_ns, row.ledger, row.count) for row in step_rows(trace, subset)]
    else:
        rows = [(*whole, 1)] if (whole := ledger(trace, subset)) else []
    table = np.array([[wall, *astuple(parts)] for wall, parts, _ in rows], float)
    # A step in which no kernel ran is not one whose kernels went unrecorded.
    table = np.where(np.isnan(table).all(axis=0), np.nan, np.nan_to_num(table))
    steps = np.array([count for *_, count in rows], float)
    return _of_table(table / steps[:, None], steps, unrest(trace, subset))


def _of_table(table: Floats, weight: Floats, of_run: float) -> Series:
    mean = np.average(table, axis=0, weights=weight)
    variance = ((table - mean) ** 2).sum(axis=0) / max(len(table) - 1, 1)
    return Series(mean, variance, len(table), of_run, (table > 0).mean(axis=0))
