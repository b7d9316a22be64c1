"""The kernels of one run, as rows to compare."""

import numpy as np

from opclock.analysis.compare.entries import Entries, Entry
from opclock.analysis.compare.series import Time, cell_series, samples
from opclock.analysis.kernels.launches import all_kernels
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, number_groups, occurs, sum_by
from opclock.memo import memoized
from opclock.model.events import Flag
from opclock.model.trace import Trace


@memoized
def kernel_entries(trace: Trace, subset: Subset, time: Time) -> Entries:
    """A row for each whole name, with the sum of its runs."""
    kernels, events = all_kernels(trace), trace.events
    sample = samples(trace, subset).of_call[kernels.call]
    chosen = np.flatnonzero(sample != NONE)
    event, sample = kernels.event[chosen], sample[chosen]
    row, first = number_groups(kernels.name[chosen])
    names = [kernels.names[name] for name in kernels.name[chosen[first]].tolist()]
    estimated = occurs(row[events.flagged(Flag.ESTIMATED_DURATION)[event]], len(names)).tolist()
    rows = [
        Entry(key=name, name=name, estimated=is_estimated)
        for name, is_estimated in zip(names, estimated, strict=True)
    ]
    cell, first = number_groups(row, sample)
    cells = row[first], sample[first], sum_by(cell, events.duration[event], len(first))
    return Entries(rows, cell_series(trace, subset, cells, len(rows), time), {})
