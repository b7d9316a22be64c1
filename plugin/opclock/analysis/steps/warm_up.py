"""Finds the steps that were slow only because the run had just begun."""

from opclock.analysis.steps.drift import find_shifts
from opclock.memo import stored
from opclock.model.trace import Trace

_TOO_FEW_FOR_STATISTICS = 4
_PLAINLY_SLOWER = 3


@stored
def warm_up_steps(trace: Trace) -> frozenset[int]:
    """Indexes into ``trace.steps``."""
    found: list[int] = []
    for rank in trace.ranks:
        indexes = [index for index, step in enumerate(trace.steps) if step.rank == rank]
        times = [trace.steps[index].time_ns for index in indexes]
        if len(times) >= _TOO_FEW_FOR_STATISTICS:
            shifts = find_shifts(times)
            found += indexes[: sum(shift.end for shift in shifts if shift.kind == "warmup")]
        elif len(times) > 1 and times[0] > _PLAINLY_SLOWER * max(times[1:]):
            found.append(indexes[0])
    return frozenset(found)
