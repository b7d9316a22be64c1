"""The kernel table: what ran on the devices, by name or by kind."""

from typing import get_args

import msgspec

from opclock.analysis.kernels.launches import KINDS, all_kernels, kernel_kinds, operator_kinds
from opclock.analysis.kernels.table import KernelRow, KernelsBy, chosen_kernels, kernel_rows
from opclock.analysis.operators.grouping import DEVICE_WAITS
from opclock.analysis.subset import Subset
from opclock.model.events import KERNELS
from opclock.model.search import holds_words, search_words
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.table import Column, TableAnswer, flat_fields, to_csv
from opclock.query.view import View, each_choice

_OF_ONE_LAUNCH = "Where its launches differ, of the configuration that took most time."
COLUMNS = [
    Column("short_name", "Name", "text", "Shortened to what tells it from the run's others."),
    Column("kind", "Kind", "text", "Its operator's kind, or else what its name says."),
    Column("kernel_count", "Kernels", "count", "How many different kernels the row holds."),
    Column("calls", "Calls", "count", "How often it ran."),
    Column("device_ns", "Device sum", "ns", "Sum of its runs. Those that overlap count in full."),
    Column("share", "Share", "share", "Of the sum of all kernels."),
    Column("mean_ns", "Mean", "ns", "Of one run."),
    Column("operator_types", "Launched by", "text", "The types of its operators, largest first."),
    Column("matrix_units", "Matrix units", "text", "Empty where the name does not say."),
    Column(
        "matrix_units_share",
        "On matrix units",
        "share",
        "At least this part of its time: the kernels whose names say that they use them.",
    ),
    Column(
        "launch_delay_ns",
        "Launch delay",
        "ns",
        "Median time from the launch's return to the kernel's start. It includes the wait behind "
        "earlier kernels, so a long delay means that the host is ahead.",
    ),
    Column("occupancy", "Occupancy", "share", "The tracer's estimate, weighted by time."),
    Column("grid", "Grid", "text", _OF_ONE_LAUNCH),
    Column("block", "Block", "text", _OF_ONE_LAUNCH),
    Column("registers", "Registers", "count", f"Per thread. {_OF_ONE_LAUNCH}"),
    Column("shared_memory_bytes", "Shared memory", "bytes", f"Per block. {_OF_ONE_LAUNCH}"),
    Column("min_ns", "Min", "ns", "Its shortest run."),
    Column("p50_ns", "Median", "ns", "Of its runs."),
    Column("p90_ns", "p90", "ns", "Nine in ten runs took at most this long."),
    Column("max_ns", "Max", "ns", "Its longest run."),
]
_LEFT_OUT = {"name": ("kernel_count",), "kind": ("kind",)}
_ONLY_IN_TAB = (
    "grid", "block", "registers", "shared_memory_bytes", "min_ns", "p50_ns", "p90_ns", "max_ns",
)  # fmt: skip
_NOTABLE = 0.01


class KernelsQuery(Filter, frozen=True, kw_only=True):
    by: KernelsBy = "name"
    search: str = ""
    """Words that must all occur in a row's names, kind or operator types, in any letter case."""


class KernelTable(TableAnswer[KernelRow], kw_only=True):
    pass


def kernels(trace: Trace, query: KernelsQuery) -> KernelTable:
    query.subset.check(trace)
    every_row = kernel_rows(trace, query.by, query.subset)
    rows = [row for row in every_row if _matches(row, query.search)]
    columns = [
        column
        for column in COLUMNS
        if column.field not in _LEFT_OUT[query.by]
        and any(getattr(row, column.field) is not None for row in rows)
    ]
    if rows:
        notes = _kinds_by_name(trace, query.subset) if query.by == "kind" else []
    elif every_row:
        notes = ["No kernel matches the search."]
    elif _has_kernels(trace):
        notes = ["No kernel ran in the chosen steps."]
    else:
        notes = ["No kernel was recorded. The operator table has the times that this run holds."]
    return KernelTable(rows=rows, columns=columns, notes=notes)


def kernels_csv(trace: Trace, query: KernelsQuery) -> str:
    table = kernels(trace, query)
    return to_csv(msgspec.to_builtins(table.rows), flat_fields(table))


def for_text(table: KernelTable) -> KernelTable:
    """With the columns that fit a terminal. The rows keep all their fields."""
    columns = [column for column in table.columns if column.field not in _ONLY_IN_TAB]
    return KernelTable(rows=table.rows, columns=columns, notes=table.notes)


def _matches(row: KernelRow, search: str) -> bool:
    texts = (row.name, row.short_name, row.demangled_name, row.kind, row.operator_types)
    return holds_words(search_words(search), *texts)


def _kinds_by_name(trace: Trace, subset: Subset) -> list[str]:
    """Say how far this table differs from the operators by kind."""
    chosen = chosen_kernels(trace, subset)
    duration = trace.events.duration[all_kernels(trace).event[chosen]]
    kinds = kernel_kinds(trace)[chosen]
    differs = (kinds != operator_kinds(trace)[chosen]) & (kinds != KINDS.index(DEVICE_WAITS))
    share = int(duration[differs].sum()) / max(int(duration.sum()), 1)
    if share < _NOTABLE:
        return []
    return [
        f"{share:.0%} of the time is in operators that launch kernels of several kinds. Here each "
        "of those kernels has its own kind; the operator table keeps each operator in one row."
    ]


def _has_kernels(trace: Trace) -> bool:
    return bool(trace.events.of_kind(*KERNELS).any())


QUERIES = {"kernels": kernels}
VIEWS = {"kernels": View(_has_kernels, each_choice("kernels", by=get_args(KernelsBy)))}
