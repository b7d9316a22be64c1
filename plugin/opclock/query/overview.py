"""Where the step went."""

from itertools import groupby, islice
from operator import attrgetter

import numpy as np
from msgspec import Struct

from opclock.analysis.findings import Finding, findings
from opclock.analysis.ledger.accounts import Ledger, as_ledger, ledger
from opclock.analysis.ledger.reconciliation import Reconciliation, reconcile
from opclock.analysis.operators.launch_cost import CostlyLaunch, costly_launches
from opclock.analysis.replay.critical_path import critical_paths, measured_times, path_times
from opclock.analysis.source.places import Place, idle_places
from opclock.analysis.steps.drift import Shift, find_shifts
from opclock.analysis.steps.series import OperatorSeries, StepRow, operator_series, step_rows
from opclock.analysis.steps.warm_up import warm_up_steps
from opclock.analysis.subset import Subset
from opclock.memo import memoized
from opclock.model.errors import QueryError
from opclock.model.events import LAUNCHED_WORK
from opclock.model.operators import HOST
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.view import Request, View

_ROWS_LISTED = 10
_PLACES_LISTED = 5
_NOTABLE_IDLE = 0.01


class OverviewQuery(Filter, frozen=True, kw_only=True):
    device: str | None = None
    """Draw the steps' ledgers for this device alone."""


class DeviceLedger(Struct):
    """The ledger with the other devices' work left out."""

    device: str
    wall_ns: int
    ledger: Ledger


class CriticalOperator(Struct):
    key: str
    name: str
    critical_ns: int


class CriticalPath(Struct):
    """The longest path through the dependency graph. For several ranks, the mean of theirs."""

    ledger: Ledger
    """The path's own split of wall time. Idle is the gaps in it."""
    operators: list[CriticalOperator]


class Overview(Struct):
    """The overview's data. Times are totals over what the query covers, averaged over ranks."""

    wall_ns: int | None
    step_count: int
    ledger: Ledger | None
    findings: list[Finding]
    reconciliation: Reconciliation | None
    devices: list[DeviceLedger]
    critical_path: CriticalPath | None
    costly_launches: list[CostlyLaunch]
    steps: list[StepRow]
    """All steps, also when the query picks one."""
    step_shifts: list[Shift]
    """Their positions count from 0 in ``steps``."""
    warm_up_steps: list[int]
    """The step numbers of the warm-up steps."""
    operator_series: list[OperatorSeries]
    idle_in: list[Place]
    """The regions, and the user's functions, that hold most of the ledger's idle time."""


def overview(trace: Trace, query: OverviewQuery) -> Overview:
    subset = query.subset
    subset.check(trace)
    devices = _device_ledgers(trace, subset)
    if query.device not in (None, *(row.device for row in devices)):
        raise QueryError(f"the run has no work on {query.device!r}")
    wall, entries = ledger(trace, subset) or (None, None)
    every_step = subset._replace(step=None, per_step=True)
    steps = step_rows(trace, every_step, query.device)
    return Overview(
        wall_ns=wall,
        step_count=subset.step_count(trace),
        ledger=entries,
        findings=findings(trace, subset),
        reconciliation=reconcile(trace, subset),
        devices=devices,
        critical_path=_critical_path(trace, subset) if wall else None,
        costly_launches=costly_launches(trace, subset, _ROWS_LISTED),
        steps=steps,
        step_shifts=find_shifts([step.step_ns for step in steps]),
        warm_up_steps=sorted({trace.steps[index].number for index in warm_up_steps(trace)}),
        operator_series=operator_series(trace, every_step)[:_ROWS_LISTED],
        idle_in=_idle_in(trace, subset, wall or 0),
    )


def _idle_in(trace: Trace, subset: Subset, wall_ns: int) -> list[Place]:
    notable = [
        place for place in idle_places(trace, subset) if place.time_ns >= _NOTABLE_IDLE * wall_ns
    ]
    return [
        place
        for _, of_kind in groupby(notable, attrgetter("kind"))
        for place in islice(of_kind, _PLACES_LISTED)
    ]


@memoized
def _device_ledgers(trace: Trace, subset: Subset) -> list[DeviceLedger]:
    lanes = np.unique(trace.events.lane[trace.events.of_kind(*LAUNCHED_WORK)])
    names = sorted(
        {trace.lanes[lane].device for lane in lanes} - {HOST}, key=lambda name: (len(name), name)
    )
    return [DeviceLedger(name, *found) for name in names if (found := ledger(trace, subset, name))]


@memoized
def _critical_path(trace: Trace, subset: Subset) -> CriticalPath:
    covered = measured_times(trace, subset)
    by_activity, by_operator = path_times(trace, critical_paths(trace, list(covered)), covered)
    times = by_operator // len(covered)
    largest = np.argsort(-times, kind="stable")[: min(_ROWS_LISTED, (times > 0).sum())]
    return CriticalPath(
        as_ledger(trace, by_activity, len(covered))[1],
        [
            CriticalOperator(trace.operator_keys[op], trace.operators[op].name, int(times[op]))
            for op in largest.tolist()
        ],
    )


def _requests(trace: Trace, subset: Subset) -> list[Request]:
    devices = [row.device for row in _device_ledgers(trace, subset)]
    choices = [None, *devices] if len(devices) > 1 else [None]
    return [Request("overview", {"device": device}) for device in choices]


QUERIES = {"overview": overview}
VIEWS = {"overview": View(stored=_requests)}
