"""A run's regions as entries of a comparison, with their time outside operators."""

import numpy as np

from opclock.analysis.compare.series import Cells, Series, Time, call_cells, cell_series
from opclock.analysis.operators.grouping import group_calls, visits_of_calls
from opclock.analysis.operators.region_rows import stretches
from opclock.analysis.source.enclosing import counted_time
from opclock.analysis.source.regions import region_layers, regions
from opclock.analysis.steps.series import rows_of_steps
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, look_up, number_groups, sum_by
from opclock.model.trace import Trace


def region_series(trace: Trace, subset: Subset, time: Time) -> tuple[list[str], Series]:
    """The regions that ran in the chosen steps, each with all that ran within it."""
    found, of_call = regions(trace), visits_of_calls(trace)
    keys, innermost = group_calls(trace, "region")
    groups = [np.where(of_call == NONE, innermost, NONE)]
    groups += [
        look_up(found.name, look_up(found.visits_among(layer), of_call))
        for layer in region_layers(trace)
    ]
    parts = [call_cells(trace, subset, group, time) for group in groups]
    if time == "total_ns" and found.names:
        parts += [_outside_operators(trace, subset, rank) for rank in subset.ranks(trace)]
    name, sample, times = map(np.concatenate, zip(*parts, strict=True))
    used, name = np.unique(name, return_inverse=True)
    cell, first = number_groups(name, sample)
    cells = name[first], sample[first], sum_by(cell, times, len(first))
    series = cell_series(trace, subset, cells, len(used), time)
    return [keys[index] for index in used.tolist()], series


def _outside_operators(trace: Trace, subset: Subset, rank: int) -> Cells:
    if trace.steps:
        of_step = rows_of_steps(trace, subset)[0]
        steps = [
            index
            for index, step in enumerate(trace.steps)
            if step.rank == rank and of_step[index] != NONE
        ]
        start, end = np.array([trace.steps[index].period for index in steps], int).reshape(-1, 2).T
        sample = of_step[steps]
    else:
        start, end = counted_time(trace, subset, rank)
        sample = np.zeros(len(start), np.int64)
    parts = stretches(trace, rank, start, end)
    return regions(trace).name[parts.visit], sample[parts.period], parts.outside_ns
