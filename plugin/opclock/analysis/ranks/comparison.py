"""Compares the ranks of a job.

Ranks that synchronise all take as long as the slowest, and the others spend the difference in
collectives. So they are compared by their *own time*: wall time, less that in which a rank only
communicated. The rank that waits longest is the fastest.
"""

import re
from collections import Counter

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import (
    ACTIVITIES,
    Ledger,
    activities,
    as_ledger,
    covered_time,
    split_time,
)
from opclock.analysis.ledger.threads import work_pieces
from opclock.analysis.subset import Subset
from opclock.columns.arrays import Ints, Mask, look_up, number_groups
from opclock.columns.intervals import Intervals, join, union
from opclock.memo import stored
from opclock.model.events import Kind
from opclock.model.operators import Step
from opclock.model.trace import Trace

STRAGGLING = 0.05
"""A straggler's own time exceeds the usual by this share of a step."""

_PARTS = Ledger.__struct_fields__
_COMMUNICATION = _PARTS.index("communication_ns")
_COLLECTIVE_ON_HOST = re.compile(
    r"(gloo|mpi|ucc):|Collective(Reduce|Gather|Bcast|AllToAll)|Horovod(All|Broadcast|Reducescatter)"
    r"|(all-(reduce|gather|to-all)|reduce-scatter|collective-permute)\b"
)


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


class RankComparison(Struct):
    rows: list[RankRow]
    compared_steps: int
    """The steps that every rank recorded. With none, whole recordings are compared."""
    step_ns: int | None
    """The median rank's wall time for one of those."""
    communicates: bool
    """Some rank recorded a collective."""


@stored
def compare_ranks(trace: Trace, subset: Subset) -> RankComparison:
    """Ranks with no time in the subset are left out."""
    covered = {rank: covered_time(trace, subset, rank) for rank in trace.ranks}
    covered = {rank: time for rank, time in covered.items() if time.total}
    steps: dict[int, list[Step]] = {rank: [] for rank in trace.ranks}
    for step in subset.steps(trace):
        steps[step.rank].append(step)
    shared = _shared_steps([steps[rank] for rank in covered])
    on_host = _host_collectives(trace)
    rows, compared = [], []
    for (rank, time), own_steps in zip(covered.items(), shared, strict=True):
        active = activities(trace, rank, None)
        wall, ledger = as_ledger(trace, split_time(active, *time).sum(axis=0))
        active = active | on_host.get(rank, {})
        parts = _split_own_time(active, time)
        waited = int(parts[:, _COMMUNICATION].sum())
        count = sum(step.count for step in steps[rank])
        rows.append(RankRow(rank, count, wall, waited, wall - waited, ledger))
        if own_steps:
            spans = np.array([(step.start, step.until) for step in own_steps])
            compared.append(_split_own_time(active, Intervals(*spans.T)))
        else:
            compared.append(parts.sum(axis=0, keepdims=True))
    count = sum(step.count for step in shared[0]) if shared else 0
    step_ns = _judge(rows, np.array(compared), max(count, 1)) if len(rows) > 1 else None
    communicates = bool(on_host) or bool(trace.events.of_kind(Kind.COLLECTIVE).any())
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


def is_host_collective(trace: Trace) -> Mask:
    """Over the operators."""
    return np.array([bool(_COLLECTIVE_ON_HOST.match(it.type)) for it in trace.operators], np.bool_)


def _host_collectives(trace: Trace) -> dict[int, dict[str, Intervals]]:
    """For each rank with such: its collectives on the host, apart from its other operators."""
    is_collective = is_host_collective(trace)
    if not is_collective.any():
        return {}
    event, kind, start, end = work_pieces(trace)
    rows = np.flatnonzero(np.isin(kind, ACTIVITIES["host_ops_ns"]))
    communicates = look_up(is_collective, trace.events.op[event[rows]], False)
    group, first = number_groups(trace.rank_of(event[rows]), communicates.astype(np.int8))
    members = np.split(rows[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])
    nothing = union(start[:0], end[:0])
    found: dict[int, dict[str, Intervals]] = {}
    for row, pieces in zip(first.tolist(), members, strict=False):
        rank = int(trace.rank_of(event[pieces[:1]])[0])
        name = "waiting_in_collectives" if communicates[row] else "host_ops_ns"
        found.setdefault(rank, {"host_ops_ns": nothing})[name] = union(start[pieces], end[pieces])
    return found


def _split_own_time(active: dict[str, Intervals], time: Intervals) -> Ints:
    """A ledger per interval, in which a collective on the host is communication where it ran alone.

    The ledger itself counts such a collective as a host operator.
    """
    parts = split_time(active, *time)
    if on_host := active.get("waiting_in_collectives"):
        alone = split_time(active | {"waiting_ns": on_host}, *time)[:, _PARTS.index("waiting_ns")]
        with_waits = join(on_host, active["waiting_ns"])
        parts = split_time(active | {"waiting_ns": with_waits}, *time)
        parts[:, _PARTS.index("waiting_ns")] -= alone
        parts[:, _COMMUNICATION] += alone
    return parts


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
