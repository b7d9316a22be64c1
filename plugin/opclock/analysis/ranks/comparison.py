"""Compares the ranks of a job.

Ranks that synchronise all take as long as the slowest, and the others spend the difference in
collectives. So they are compared by their *own time*: wall time, less that in which a rank only
communicated. The rank that waits longest is the fastest.
"""

from collections import Counter

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import Ledger, activities, as_ledger, covered_time, split_time
from opclock.analysis.ledger.host_communication import host_collectives
from opclock.analysis.ranks.completeness import incomplete_ranks
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Ints
from opclock.memo import stored
from opclock.model.events import Kind
from opclock.model.operators import Step
from opclock.model.trace import Trace

STRAGGLING = 0.05
"""A straggler's own time exceeds the usual by this share of a step."""

_PARTS = Ledger.__struct_fields__
_COMMUNICATION = _PARTS.index("communication_ns")


class RankRow(Struct):
    rank: int
    steps: int
    wall_ns: int
    collective_ns: int
    """Wall time in which it did nothing but communicate, or wait to."""
    own_ns: int
    ledger: Ledger
    excess_ns: int | None = None
    """Own time beyond the usual rank's, in one compared step."""
    slowest_in: int | None = None
    """In how many of the compared steps it had the most own time."""
    straggler: bool = False
    cause: str | None = None
    """For a straggler: the ledger's field in which it exceeds the usual rank most."""
    cause_ns: int | None = None
    incomplete: str | None = None
    """Why its recording cannot be compared, if so. It is then given no verdict."""


class RankComparison(Struct):
    rows: list[RankRow]
    compared_steps: int
    """The steps that every complete rank recorded. With none, whole recordings are compared."""
    step_ns: int | None
    """The median rank's wall time for one of those."""
    communicates: bool
    """Some rank recorded a collective."""

    @property
    def stragglers(self) -> list[RankRow]:
        """The slowest first."""
        late = [row for row in self.rows if row.straggler]
        return sorted(late, key=lambda row: -(row.excess_ns or 0))


@stored
def compare_ranks(trace: Trace, subset: Subset) -> RankComparison:
    """Ranks with no time in the subset are left out."""
    covered = {rank: covered_time(trace, subset, rank) for rank in trace.ranks}
    covered = {rank: time for rank, time in covered.items() if time.total}
    steps: dict[int, list[Step]] = {rank: [] for rank in trace.ranks}
    for step in subset.steps(trace):
        steps[step.rank].append(step)
    incomplete = incomplete_ranks(trace)
    complete = [rank for rank in covered if rank not in incomplete]
    shared = dict(zip(complete, _shared_steps([steps[rank] for rank in complete]), strict=True))
    rows, compared = [], []
    for rank, time in covered.items():
        active = activities(trace, rank, None)
        parts = split_time(active, *time).sum(axis=0, keepdims=True)
        wall, ledger = as_ledger(trace, parts[0])
        waited, count = ledger.communication_ns or 0, sum(step.count for step in steps[rank])
        row = RankRow(rank, count, wall, waited, wall - waited, ledger)
        row.incomplete = incomplete.get(rank)
        rows.append(row)
        if shared.get(rank):
            spans = np.array([step.period for step in shared[rank]])
            compared.append(split_time(active, *spans.T))
        elif rank in shared:
            compared.append(parts)
    count = sum(step.count for step in shared[complete[0]]) if complete else 0
    judged = [row for row in rows if not row.incomplete]
    step_ns = _judge(judged, np.array(compared), max(count, 1)) if len(judged) > 1 else None
    communicates = bool((host_collectives(trace) | trace.events.of_kind(Kind.COLLECTIVE)).any())
    return RankComparison(rows, count, step_ns, communicates)


def _shared_steps(of_ranks: list[list[Step]]) -> list[list[Step]]:
    """Each rank's steps that all the others have too, in one order."""
    numbered = []
    for steps in of_ranks:
        seen: Counter[int] = Counter()
        by_number = {}
        for step in steps:
            seen[step.number] += 1  # A number comes twice when a run is restarted.
            by_number[step.number, seen[step.number]] = step
        numbered.append(by_number)
    shared = sorted(set.intersection(*map(set, numbered))) if numbered else []
    return [[steps[key] for key in shared] for steps in numbered]


def _judge(rows: list[RankRow], parts: Ints, count: int) -> int:
    """Fill in the verdicts, from a ledger per rank and compared step. Returns a step's length."""
    step_ns = int(np.median(parts.sum(axis=(1, 2))) / count)
    parts[:, :, _COMMUNICATION] = 0
    own = parts.sum(axis=2)
    is_slowest = own == own.max(axis=0)
    wins = (is_slowest & (is_slowest.sum(axis=0) == 1)).sum(axis=1)
    excess = (own.sum(axis=1) - _usual(own.sum(axis=1))) // count
    beyond = (parts.sum(axis=1) - _usual(parts.sum(axis=1))) // count
    for row, more, won, by_part in zip(rows, excess.tolist(), wins.tolist(), beyond, strict=True):
        row.excess_ns, row.slowest_in = more, won
        if more > STRAGGLING * step_ns:
            row.straggler = True
            row.cause, row.cause_ns = _PARTS[by_part.argmax()], int(by_part.max())
    return step_ns


def _usual(values: Ints) -> Ints:
    """The lower median over the ranks, so that of two ranks the faster sets the standard."""
    usual: Ints = np.sort(values, axis=0)[(len(values) - 1) // 2]
    return usual
