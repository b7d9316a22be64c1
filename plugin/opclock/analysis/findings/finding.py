"""A finding, and what every check starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from opclock.analysis.findings.remedies import REMEDIES, Forecast, Remedy, forecast
from opclock.analysis.ledger.accounts import Ledger, activities, covered_time
from opclock.analysis.ledger.gaps import Gaps, device_gaps, events_with_lost_work
from opclock.analysis.replay.changes import without_events
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, sum_by
from opclock.columns.intervals import Intervals, join, union
from opclock.model.trace import Trace
from opclock.model.units import format_time


class Link(Struct):
    """The view that shows a finding, and the operator to select in it."""

    view: str
    key: str | None = None


class Finding(Struct):
    code: str
    title: str
    evidence: str
    advice: str
    saving_ns: int
    """At most this much wall time could be saved, over all that the overview covers."""
    saving_share: float
    link: Link
    region: str | None = None
    """The region that it is about."""
    predicted_saving_ns: int | None = None
    """What a replay without the cause saves. An estimate."""
    prediction: Forecast | None = None
    saving_bytes: int | None = None
    """An estimate, in a finding on memory. Such a finding saves no time."""


@dataclass
class Evidence:
    trace: Trace
    subset: Subset
    wall_ns: int
    ledger: Ledger

    @cached_property
    def gaps(self) -> dict[int, Gaps]:
        """The device's gaps, by rank."""
        ranks = self.subset.ranks(self.trace)
        return {rank: device_gaps(self.trace, self.subset, rank) for rank in ranks}

    @cached_property
    def lost_launches(self) -> int:
        lost = events_with_lost_work(self.trace, False)
        return int(self.subset.events(self.trace)[lost].sum())

    def finding(
        self,
        code: str,
        title: str,
        evidence: str,
        advice: str,
        saving_ns: int,
        link: Link,
        remedy: Remedy | None = None,
    ) -> Finding:
        if self.lost_launches:
            evidence += (
                f" This rests on partial data: the kernels of {self.lost_launches:,} of the "
                "host's calls were not recorded."
            )
        remedy = remedy or REMEDIES.get(code)
        predicted = forecast(self.trace, self.subset, remedy) if remedy else None
        # A change can save more than the time that shows its cause, such as work that overlapped.
        bound = min(max(saving_ns, predicted[0] if predicted else 0), self.wall_ns)
        found = Finding(code, title, evidence, advice, bound, bound / self.wall_ns, link)
        if predicted:
            found.predicted_saving_ns = min(max(predicted[0], 0), bound)
            found.prediction = predicted[1]
        return found

    def without(self, rows: Ints, assumes: str) -> Remedy:
        return Remedy(assumes, effect=lambda: without_events(self.trace, rows))

    def of_wall(self, time_ns: int) -> str:
        return f"{format_time(time_ns)} ({time_ns / self.wall_ns:.0%} of wall time)"

    def rows(self, wanted: Mask) -> Ints:
        return np.flatnonzero(wanted & self.subset.events(self.trace))

    def largest(self, rows: Ints) -> str | None:
        """The key of the operator that these events spend most time under."""
        events = self.trace.events
        rows = rows[events.call[rows] != NONE]
        times = sum_by(
            events.op[events.call[rows]], events.duration[rows], len(self.trace.operators)
        )
        return self.trace.operator_keys[int(times.argmax())] if len(rows) else None

    def computing(self, rank: int) -> Intervals:
        active = activities(self.trace, rank, None)
        return join(active["device_compute_ns"], active["communication_ns"])

    def busy(self, rows: Ints, *, exposed: bool = False) -> int:
        """The wall time in which one of these events ran; ``exposed``: and no kernel did."""
        trace, ranks, total = self.trace, self.subset.ranks(self.trace), 0
        for rank in ranks:
            own = rows[trace.rank_of(rows) == rank]
            start = trace.events.start[own]
            running = union(start, start + trace.events.duration[own])
            time = covered_time(trace, self.subset, rank)
            hidden = self.computing(rank) if exposed else Intervals(own[:0], own[:0])
            total += int(time.covered(*join(running, hidden)).sum() - time.covered(*hidden).sum())
        return total // len(ranks)
