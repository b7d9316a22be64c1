"""Copies between host and device, and the link that they show."""

from typing import get_args

from msgspec import Struct

from opclock.analysis.transfers.copies import (
    TransferBy,
    TransferRow,
    estimated_transfers,
    recorded_transfers,
)
from opclock.analysis.transfers.link_fit import LinkFit, link_fits
from opclock.model.diagnostics import Diagnostic, Diagnostics
from opclock.model.errors import QueryError
from opclock.model.events import COPIES, Kind
from opclock.model.trace import Trace
from opclock.model.units import format_rate, parse_bandwidth
from opclock.query.filters import Filter
from opclock.query.table import Column
from opclock.query.view import View, each_choice

COLUMNS = [
    Column("name", "Name", "text", "Where no tensor is named: the operator, and one copy's size."),
    Column("direction", "Direction", "text", "h2d is to the device, and d2h to the host."),
    Column("count", "Copies", "count", "How many copies were made."),
    Column("bytes", "Bytes", "bytes", "Their sizes added up. Unknown if that of any one is."),
    Column("sum_ns", "Sum", "ns", "Sum of their durations."),
    Column("bytes_per_second", "Bandwidth", "bytes/s", "Achieved: their bytes over their sum."),
    Column(
        "exposed_ns",
        "Exposed",
        "ns",
        "How long one of them ran while no kernel did: the time not hidden behind computation.",
    ),
    Column("memory", "Host memory", "text", "Pageable memory is slower to copy than pinned."),
]
FIT_COLUMNS = [
    Column("direction", "Direction", "text", "The line is fitted to all its copies in the run."),
    Column("copies", "Copies", "count", "Those with a recorded size and time."),
    Column("latency_ns", "Latency", "ns", "The fixed cost of one copy."),
    Column("bytes_per_second", "Bandwidth", "bytes/s", "The rate once a copy is under way."),
    Column("typical_error", "Typical error", "share", "The median copy's distance from the line."),
    Column("note", "Note", "text", "What the copies cannot tell."),
]
FIELDS = list(TransferRow.__struct_fields__)


class TransfersQuery(Filter, frozen=True, kw_only=True):
    by: TransferBy = "direction"
    bandwidth: str | None = None
    """Such as ``12GB/s``. It times the copies that were not recorded."""


class Transfers(Struct):
    rows: list[TransferRow]
    fits: list[LinkFit]
    diagnostics: list[Diagnostic]
    """About these estimates, not about the run."""
    columns: list[Column]
    fit_columns: list[Column]


def transfers(trace: Trace, query: TransfersQuery) -> Transfers:
    query.subset.check(trace)
    if query.by not in ("direction", "tensor", "operator"):
        raise QueryError(f"cannot group by {query.by!r}: choose direction, tensor or operator")
    rate = parse_bandwidth(query.bandwidth) if query.bandwidth else None
    rows = recorded_transfers(trace, query.subset, query.by)
    notes = Diagnostics()
    if not trace.events.of_kind(Kind.H2D, Kind.D2H).any():
        estimates = estimated_transfers(trace, query.subset, query.by, rate)
        timing = f"are timed at {format_rate(rate)}" if rate else "need a bandwidth to be timed"
        notes.add(
            "copies_estimated",
            "No copies between host and device were recorded. These are estimated from the "
            f"tensors that cross in the graph, and {timing}.",
            bool(estimates),
        )
        by_tensor = estimated_transfers(trace, query.subset, "tensor", rate)
        notes.add(
            "tensor_size_unknown",
            "Some tensors that cross have no known size, so the rows that hold them have no "
            "bytes or time. Save the graph with its output shapes.",
            sum(row.bytes is None for row in by_tensor),
        )
        rows += estimates
    rows.sort(key=lambda row: (-(row.sum_ns or 0), -(row.bytes or 0), row.name))
    return Transfers(rows, link_fits(trace), list(notes), COLUMNS, FIT_COLUMNS)


def _has_copies(trace: Trace) -> bool:
    is_recorded = trace.events.of_kind(*COPIES).any()
    return bool(is_recorded) or any(trace.graph.edges.values("crosses"))


QUERIES = {"transfers": transfers}
VIEWS = {"transfers": View(_has_copies, each_choice("transfers", by=get_args(TransferBy)))}
