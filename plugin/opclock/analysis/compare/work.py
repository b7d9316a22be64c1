"""Changes in how much a step does. These are counts, which the noise of a machine leaves alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.analysis.compare.series import samples
from opclock.analysis.efficiency.counts import call_counts, has_tensors
from opclock.analysis.efficiency.sums import efficiency_of
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE
from opclock.memo import memoized
from opclock.model.events import KERNELS, Kind
from opclock.model.trace import Trace

Quantity = Literal["flops", "counted_flops", "kernel_launches", "bytes_copied"]
"""``counted_flops`` stands in for ``flops`` where some operators have no formula."""

_LEAST_COUNTED_SHARE = 0.5
"""Of the operators' time. Below it, a count says little about the step."""


class WorkChange(Struct):
    """Means per step."""

    name: Quantity
    base: float
    new: float
    change: float
    change_share: float | None
    """Of ``base``. None where that is 0."""
    varies: bool
    """Whether the runs of one side disagree, as they do with batches of different sizes."""


def work_changes(base: Sequence[Trace], new: Sequence[Trace], subset: Subset) -> list[WorkChange]:
    """The quantities that every run recorded, unless they are 0 on both sides."""
    sides = [[_work_per_step(trace, subset) for trace in side] for side in (base, new)]
    runs = [*sides[0], *sides[1]]
    names = [name for name in runs[0] if all(name in run for run in runs)]
    if "flops" in names:
        names.remove("counted_flops")
    changes = []
    for name in names:
        values = [np.array([run[name] for run in side]) for side in sides]
        before, after = (float(side.mean()) for side in values)
        # Sums of floats differ in their last digits with the number of steps.
        change = 0.0 if np.isclose(before, after, rtol=1e-12) else after - before
        varies = not all(np.allclose(side, side[0], rtol=1e-12) for side in values)
        if before or after:
            share = change / before if before else None
            changes.append(WorkChange(name, before, after, change, share, varies))
    return changes


@memoized
def _work_per_step(trace: Trace, subset: Subset) -> dict[Quantity, float]:
    """Without the quantities that the run did not record."""
    of_call, weight, _ = samples(trace, subset)
    totals: dict[Quantity, float] = {}
    if has_tensors(trace):
        counts, chosen_calls = call_counts(trace), of_call != NONE
        flops = counts.flops[chosen_calls[counts.call]]
        (counted_share,) = efficiency_of(trace, np.where(chosen_calls, 0, NONE), 1)["counted_share"]
        if len(flops) and not counts.unknown[chosen_calls].any():
            totals["flops"] = totals["counted_flops"] = flops.sum()
        elif (counted_share or 0) >= _LEAST_COUNTED_SHARE:
            totals["counted_flops"] = flops.sum()
    events, chosen = trace.events, subset.events(trace)
    if trace.kernels_recorded:
        totals["kernel_launches"] = int(np.count_nonzero(chosen & events.of_kind(*KERNELS)))
    sizes = events.value[chosen & events.of_kind(Kind.H2D, Kind.D2H, Kind.D2D)]
    if (len(sizes) or trace.kernels_recorded) and not (sizes == NONE).any():
        totals["bytes_copied"] = sizes.sum()
    return {name: float(total / weight.sum()) for name, total in totals.items()}
