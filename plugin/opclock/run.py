"""The library's view of a run. It gives the same numbers as the command line and the tab."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from opclock.analysis.collectives.table import CollectivesBy
from opclock.analysis.compare.comparison import CompareBy
from opclock.analysis.efficiency.roofline import RooflineBy
from opclock.analysis.kernels.table import KernelsBy
from opclock.analysis.memory.live import MemoryBy
from opclock.analysis.operators.grouping import GroupBy
from opclock.analysis.ranks.spread import SpreadBy
from opclock.analysis.transfers.copies import TransferBy
from opclock.export import ExportFormat, ExportQuery, Sides, write_comparison, write_export
from opclock.io.source import ReadOptions
from opclock.model.trace import Trace
from opclock.query.calls import COLUMNS as CALL_COLUMNS
from opclock.query.calls import ESTIMATES as CALL_ESTIMATES
from opclock.query.calls import calls
from opclock.query.collectives import CollectivesQuery, collectives
from opclock.query.compare import CHANGE_COLUMNS, CompareQuery, judged_comparison
from opclock.query.filters import Filter
from opclock.query.kernels import KernelsQuery, for_text, kernels
from opclock.query.memory import MemoryQuery, memory
from opclock.query.operator_columns import main_columns
from opclock.query.operators import OperatorsQuery, operator_records
from opclock.query.overview import OverviewQuery, overview
from opclock.query.plan import PlanQuery, patterns, whole_plan
from opclock.query.ranks import RanksQuery, ranks, ranks_record
from opclock.query.roofline import RooflineQuery, roofline
from opclock.query.source import SourceQuery, source
from opclock.query.sql import run_sql
from opclock.query.summary import summary
from opclock.query.transfers import COLUMNS as TRANSFER_COLUMNS
from opclock.query.transfers import TransfersQuery, transfers
from opclock.query.whatif import WhatIfQuery, whatif
from opclock.render.rows import Rows, rows_of
from opclock.render.runs import run_html, run_text
from opclock.store.loading import load_paths

Path = str | os.PathLike[str]


class Run:
    """A loaded run. Get one from ``opclock.load``."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def __repr__(self) -> str:
        return run_text(self._trace)

    def _repr_html_(self) -> str:
        return run_html(self._trace)

    def summary(self, *, step: int | None = None, rank: int | None = None) -> dict[str, Any]:
        """Wall time, kernels, copies, the graph, the ledger and the diagnostics."""
        fields: dict[str, Any] = msgspec.to_builtins(
            summary(self._trace, Filter(step=step, rank=rank))
        )
        return fields

    def overview(
        self,
        *,
        step: int | None = None,
        rank: int | None = None,
        device: str | None = None,
        warm_up: bool = True,
    ) -> dict[str, Any]:
        """Findings, the ledger per step and device, the critical path, and drift."""
        query = OverviewQuery(step=step, rank=rank, device=device, warm_up=warm_up)
        fields: dict[str, Any] = msgspec.to_builtins(overview(self._trace, query))
        return fields

    def ops(
        self,
        by: GroupBy = "node",
        *,
        step: int | None = None,
        rank: int | None = None,
        device: str | None = None,
        search: str = "",
        per_step: bool = False,
        tree: bool = False,
        critical: bool = False,
        fold: bool = False,
        depth: int | None = None,
        warm_up: bool = True,
        peak_flops: str | float | None = None,
        peak_bandwidth: str | float | None = None,
    ) -> Rows:
        """The operator table, largest total first."""
        query = OperatorsQuery(
            by=by,
            step=step,
            rank=rank,
            device=device,
            search=search,
            per_step=per_step,
            tree=tree,
            critical=critical,
            fold=fold,
            depth=depth,
            peak_flops=_as_text(peak_flops),
            peak_bandwidth=_as_text(peak_bandwidth),
            warm_up=warm_up,
        )
        return Rows(operator_records(self._trace, query), main_columns(by))

    def kernels(
        self,
        by: KernelsBy = "name",
        *,
        step: int | None = None,
        rank: int | None = None,
        search: str = "",
        per_step: bool = False,
        warm_up: bool = True,
    ) -> Rows:
        """The kernels that ran on the devices, largest sum first."""
        query = KernelsQuery(
            by=by, step=step, rank=rank, search=search, per_step=per_step, warm_up=warm_up
        )
        return rows_of(for_text(kernels(self._trace, query)))

    def roofline(
        self,
        by: RooflineBy | None = None,
        *,
        step: int | None = None,
        rank: int | None = None,
        device: str | None = None,
        per_step: bool = False,
        warm_up: bool = True,
        peak_flops: str | float | None = None,
        peak_bandwidth: str | float | None = None,
    ) -> Rows:
        """How close operators come to their device's peaks, longest first."""
        query = RooflineQuery(
            by=by,
            step=step,
            rank=rank,
            device=device,
            per_step=per_step,
            warm_up=warm_up,
            peak_flops=_as_text(peak_flops),
            peak_bandwidth=_as_text(peak_bandwidth),
        )
        return rows_of(roofline(self._trace, query))

    def calls(self, *, step: int | None = None, rank: int | None = None) -> Rows:
        """Each offload call, split into copies, device execution, CPU work and a remainder."""
        rows = calls(self._trace, Filter(step=step, rank=rank)).rows
        return Rows(msgspec.to_builtins(rows), CALL_COLUMNS, CALL_ESTIMATES)

    def plan(
        self,
        other: "Run | None" = None,
        *,
        speedup: float | str | None = None,
        bandwidth: float | str | None = None,
        latency: str | None = None,
        call_cost: str | None = None,
        supported: Sequence[str] = (),
        unsupported: Sequence[str] = (),
        on_host: Sequence[str] = (),
        on_device: Sequence[str] = (),
        step: int | None = None,
        rank: int | None = None,
    ) -> dict[str, Any]:
        """Where each operator should run. Values are written as for ``opclock plan``."""
        query = PlanQuery(
            speedup=None if speedup is None else str(speedup),
            bandwidth=None if bandwidth is None else str(bandwidth),
            latency=latency,
            call_cost=call_cost,
            supported=patterns(supported),
            unsupported=patterns(unsupported),
            on_host=patterns(on_host),
            on_device=patterns(on_device),
            step=step,
            rank=rank,
        )
        fields: dict[str, Any] = msgspec.to_builtins(
            whole_plan(self._trace, query, other._trace if other else None)
        )
        return fields

    def transfers(
        self,
        by: TransferBy = "direction",
        *,
        bandwidth: float | str | None = None,
        step: int | None = None,
        rank: int | None = None,
    ) -> Rows:
        """The copies. ``bandwidth``, in bytes per second, times those that were not recorded."""
        rate = None if bandwidth is None else str(bandwidth)
        query = TransfersQuery(by=by, bandwidth=rate, step=step, rank=rank)
        return Rows(msgspec.to_builtins(transfers(self._trace, query).rows), TRANSFER_COLUMNS)

    def collectives(
        self,
        by: CollectivesBy = "type",
        *,
        step: int | None = None,
        rank: int | None = None,
        per_step: bool = False,
        warm_up: bool = True,
    ) -> Rows:
        """The collectives, with their bandwidth, exposed time and the rank that arrives last."""
        query = CollectivesQuery(by=by, step=step, rank=rank, per_step=per_step, warm_up=warm_up)
        return rows_of(collectives(self._trace, query))

    def memory(
        self,
        by: MemoryBy = "operator",
        *,
        device: str | None = None,
        at_ns: int | None = None,
        step: int | None = None,
        rank: int | None = None,
        warm_up: bool = True,
    ) -> dict[str, Any]:
        """A device's peak, with ``rows`` for what is live at the peak or at ``at_ns``."""
        query = MemoryQuery(
            by=by, device=device, at_ns=at_ns, step=step, rank=rank, warm_up=warm_up
        )
        answer = memory(self._trace, query)
        fields: dict[str, Any] = msgspec.to_builtins(answer)
        del fields["columns"]
        return fields | {"rows": rows_of(answer)}

    def source(
        self,
        *,
        libraries: bool = False,
        step: int | None = None,
        rank: int | None = None,
        per_step: bool = False,
        warm_up: bool = True,
    ) -> Rows:
        """The Python functions, with their own time, their operators' and their kernels'."""
        query = SourceQuery(
            libraries=libraries, step=step, rank=rank, per_step=per_step, warm_up=warm_up
        )
        return rows_of(source(self._trace, query))

    def ranks(
        self, by: SpreadBy = "node", *, step: int | None = None, warm_up: bool = True
    ) -> dict[str, Any]:
        """Each rank's ledger, the stragglers, and each operator's spread across the ranks."""
        return ranks_record(ranks(self._trace, RanksQuery(by=by, step=step, warm_up=warm_up)))

    def whatif(
        self,
        scale: Mapping[str, float] | Sequence[str] | str = (),
        change: Sequence[str] | str = (),
        *,
        step: int | None = None,
        rank: int | None = None,
        per_step: bool = False,
        warm_up: bool = True,
        peak_flops: str | float | None = None,
        peak_bandwidth: str | float | None = None,
    ) -> dict[str, Any]:
        """Predict what a change would save. With none, ``rows`` rank what is worth speeding up.

        ``scale`` multiplies durations, as in ``{"kernel:gemm": 0.5}``. ``change`` names changes,
        such as ``"cuda-graph"``.
        """
        if isinstance(scale, Mapping):
            scale = [f"{what}={factor}" for what, factor in scale.items()]
        query = WhatIfQuery(
            scale=(scale,) if isinstance(scale, str) else tuple(scale),
            change=(change,) if isinstance(change, str) else tuple(change),
            step=step,
            rank=rank,
            per_step=per_step,
            warm_up=warm_up,
            peak_flops=_as_text(peak_flops),
            peak_bandwidth=_as_text(peak_bandwidth),
        )
        answer = whatif(self._trace, query)
        record: dict[str, Any] = msgspec.to_builtins(answer)
        del record["columns"]
        return record | {"rows": rows_of(answer)}

    def sql(self, query: str, *, step: int | None = None, rank: int | None = None) -> Rows:
        """The rows of a query over the run's views. It needs the extra ``sql``."""
        return Rows(*run_sql(self._trace, query, step, rank))

    def compare(
        self,
        new: "Run | Sequence[Run]",
        by: CompareBy = "node",
        *,
        more_base: "Sequence[Run]" = (),
        depth: int | None = None,
        fail_above: float | str | None = None,
        step: int | None = None,
        rank: int | None = None,
        warm_up: bool = False,
        html: Path | None = None,
        device_time: bool = False,
        fail_above_memory: float | str | None = None,
        fail_unclear: bool = False,
    ) -> dict[str, Any]:
        """What changed per step, from this run and ``more_base`` to the ``new`` runs.

        ``html`` names a file for a report that opens on the comparison. ``device_time`` compares
        only the time during which kernels ran. ``fail_unclear`` makes "cannot tell" a failure.
        """
        base = [run._trace for run in (self, *more_base)]
        after = [run._trace for run in ([new] if isinstance(new, Run) else new)]
        query = CompareQuery(
            by=by, depth=depth, step=step, rank=rank, warm_up=warm_up, device_time=device_time
        )
        result = judged_comparison(
            base,
            after,
            query,
            fail_above,
            fail_unclear=fail_unclear,
            fail_above_memory=fail_above_memory,
        )
        if html is not None:
            write_comparison(Sides(base, after, query, result.gate), os.fspath(html))
        record: dict[str, Any] = msgspec.to_builtins(result)
        return record | {"rows": Rows(record["rows"], CHANGE_COLUMNS)}

    def export(
        self,
        path: Path,
        format: ExportFormat,
        *,
        table: str | None = None,
        by: str | None = None,
        per_step: bool = False,
        steps: str | Iterable[int] | None = None,
        step: int | None = None,
        rank: int | None = None,
    ) -> None:
        """Write a report, the timeline, the graph or a table, as ``opclock export`` does."""
        if not isinstance(steps, str | None):
            steps = ",".join(map(str, steps))
        query = ExportQuery(
            format=format, table=table, by=by, steps=steps, per_step=per_step, step=step, rank=rank
        )
        write_export(self._trace, query, os.fspath(path))


def _as_text(rate: str | float | None) -> str | None:
    return None if rate is None else str(rate)


def load(*paths: Path, run: str | None = None, clock_hz: float | None = None) -> Run:
    """Read files and folders as one run. Raises ``opclock.InputError`` if they cannot be used.

    ``run`` picks one of a folder's runs; ``clock_hz`` overrides a device's clock rate.
    """
    if not paths:
        raise TypeError("load() needs at least one path")
    return Run(load_paths([os.fspath(path) for path in paths], run, ReadOptions(clock_hz)))
