"""Why host time plus device time is not the end-to-end time."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import covered_time, host_recorded
from opclock.analysis.ledger.threads import work_pieces
from opclock.analysis.subset import Subset
from opclock.columns.intervals import join, union
from opclock.model.events import COPIES, Kind, is_among
from opclock.model.trace import Trace
from opclock.model.units import format_time

_HOST = (Kind.OPERATOR, Kind.INNER_CPU, Kind.LAUNCH, Kind.INPUT)
_DEVICE = (Kind.KERNEL, Kind.COLLECTIVE, *COPIES)


class Reconciliation(Struct):
    """host + device − the three overlaps + waiting + idle = wall. For several ranks, their mean."""

    host_ns: int | None
    """Sum over threads of operators, launches and input. None where the host was not traced."""
    device_ns: int
    """Sum of kernels and copies."""
    host_parallel_ns: int
    device_parallel_ns: int
    overlap_ns: int
    """Host and device busy at once."""
    waiting_ns: int
    """The host blocked, with nothing recorded as running."""
    idle_ns: int
    wall_ns: int
    explanation: str = ""


def reconcile(trace: Trace, subset: Subset) -> Reconciliation | None:
    ranks = subset.ranks(trace)
    if not trace.windows or not ranks:
        return None
    terms = np.sum([_terms(trace, subset, rank) for rank in ranks], axis=0) // len(ranks)
    host, device, host_busy, device_busy, busy, occupied, wall = terms.tolist()
    result = Reconciliation(
        host_ns=host if host or host_recorded(trace) else None,
        device_ns=device,
        host_parallel_ns=host - host_busy,
        device_parallel_ns=device - device_busy,
        overlap_ns=host_busy + device_busy - busy,
        waiting_ns=occupied - busy,
        idle_ns=wall - occupied,
        wall_ns=wall,
    )
    result.explanation = _explain(result)
    return result


def _terms(trace: Trace, subset: Subset, rank: int) -> list[int]:
    _, kind, start, end = work_pieces(trace, rank)
    time = covered_time(trace, subset, rank)
    host, device, waiting = (is_among(kind, kinds) for kinds in (_HOST, _DEVICE, (Kind.WAIT,)))

    sums = [int(time.covered(start[rows], end[rows]).sum()) for rows in (host, device)]
    on_host, on_device, waits = (union(start[rows], end[rows]) for rows in (host, device, waiting))
    working = join(on_host, on_device)
    unions = (on_host, on_device, working, join(working, waits))
    return [*sums, *(int(busy.covered(*time).sum()) for busy in unions), time.total]


def _explain(terms: Reconciliation) -> str:
    sides = {"host": terms.host_ns, "device": terms.device_ns}
    worked = " and ".join(f"{format_time(ns)} on the {side}" for side, ns in sides.items() if ns)
    if not worked:
        return f"No work was recorded in {format_time(terms.wall_ns)} of wall time."
    text = f"Work adds up to {worked}, and the wall time is {format_time(terms.wall_ns)}."
    hidden = {
        "ran in parallel on host threads": terms.host_parallel_ns,
        "ran in parallel on the device": terms.device_parallel_ns,
        "of host work overlapped the device": terms.overlap_ns,
    }
    added = {"the host waited": terms.waiting_ns, "nothing recorded was running": terms.idle_ns}
    if listed := "; ".join(f"{format_time(ns)} {what}" for what, ns in hidden.items() if ns):
        text += f" Some of that work took no time of its own: {listed}."
    if listed := " and ".join(f"for {format_time(ns)} {what}" for what, ns in added.items() if ns):
        text += f" Besides the work, {listed}."
    return text
