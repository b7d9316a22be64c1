"""Finds the ranks whose recordings lack so much that comparing them would mislead.

Time in a collective that was not recorded counts as the rank's own, so the rank would look late.
"""

import numpy as np

from opclock.analysis.ledger.gaps import events_with_lost_work
from opclock.analysis.ledger.host_communication import host_collectives
from opclock.columns.arrays import NONE, Mask, look_up, occurs
from opclock.memo import memoized
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Flag, Kind
from opclock.model.trace import Trace


@memoized
def incomplete_ranks(trace: Trace) -> dict[int, str]:
    """Each such rank, and the reason."""
    events = trace.events
    communicates = host_collectives(trace) | events.of_kind(Kind.COLLECTIVE)
    working = _ranks_with(trace, events.of_kind(*HOST_WORK, *LAUNCHED_WORK))
    communicating = _ranks_with(trace, communicates)
    lost = np.zeros(len(events), np.bool_)
    if len(trace.ranks) > 1:
        lost[events_with_lost_work(trace)] = True
        lost &= look_up(events.flagged(Flag.COMMUNICATES), events.call, False)
    reasons = {
        "its file is cut short or damaged": trace.damaged_ranks,
        "it recorded no work": set(trace.ranks) - working,
        "it recorded none of the collectives that others did": (
            working - communicating if 2 * len(communicating) >= len(working) else set()
        ),
        "the tracer lost kernels of its collectives": _ranks_with(trace, lost),
        "its last step lacks collectives that others recorded": _stopped_early(trace, communicates),
    }
    return {rank: reason for reason, ranks in reversed(reasons.items()) for rank in sorted(ranks)}


def _ranks_with(trace: Trace, wanted: Mask) -> set[int]:
    lanes = np.flatnonzero(occurs(trace.events.lane[wanted], len(trace.lanes)))
    return {trace.lanes[lane].rank for lane in lanes.tolist()}


def _stopped_early(trace: Trace, communicates: Mask) -> set[int]:
    """The ranks whose last step has fewer collectives than usual, while most others' has not.

    Each rank is held to its own first step, since the stages of a pipeline communicate unequally.
    """
    step = trace.events.step[communicates]
    counts = np.bincount(step[step != NONE], minlength=len(trace.steps)).tolist()
    by_rank: dict[int, dict[int, int]] = {}
    for known, count in zip(trace.steps, counts, strict=True):
        by_rank.setdefault(known.rank, {})[known.number] = count
    stopped = set()
    for rank, own in by_rank.items():
        first, last = min(own), max(own)
        if own[last] < own[first]:
            others = [
                other[last] >= other[first]
                for number, other in by_rank.items()
                if number != rank and first in other and last in other
            ]
            if others and 2 * sum(others) >= len(others):
                stopped.add(rank)
    return stopped
