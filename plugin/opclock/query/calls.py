"""Offload calls, split and explained."""

from msgspec import Struct
from msgspec.structs import replace

from opclock.analysis.ledger.engines import Engine, engines
from opclock.analysis.offload.breakdown import CallRow, call_rows
from opclock.analysis.offload.words import explain, remainder_name
from opclock.model.events import KERNELS, Flag
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.table import Column
from opclock.query.view import View, each_choice

COLUMNS = [
    Column("name", "Name", "text", "The host node that hands a compiled program to a device."),
    Column("calls", "Calls", "count", "How often the host called it."),
    Column("host_ns", "Host sum", "ns", "Sum of its calls, as the framework sees them."),
    Column("executions", "Executions", "count", "How often the device ran the program."),
    Column("execution_ns", "One execution", "ns", "The mean span of one execution."),
    Column("inner_cpu_ns", "Inner CPU", "ns", "Busy time of CPU work in the compiled program."),
    Column(
        "h2d_busy_ns",
        "Copy to device",
        "ns",
        "Busy time of each call's copies to the device, in or outside the call.",
    ),
    Column(
        "d2h_busy_ns",
        "Copy to host",
        "ns",
        "Busy time of each call's copies to the host, in or outside the call.",
    ),
    Column(
        "remainder_ns",
        "Remainder",
        "ns",
        "The call, less the spans of its executions and the copies inside it. Empty where the "
        "executions must have overlapped, or none was profiled.",
    ),
]
ENGINE_COLUMNS = [
    Column("device", "Device", "text", "The device that the engine belongs to."),
    Column("name", "Engine", "text", "An engine or a stream."),
    Column("busy_ns", "Busy", "ns", "How long it was computing, without semaphore waits."),
    Column("wait_ns", "Waits", "ns", "How long it was waiting on a semaphore."),
    Column(
        "utilisation",
        "Utilisation",
        "share",
        "Busy time as a share of its device's executions, or of wall time if none is marked.",
    ),
]
FIELDS = [field for field in CallRow.__struct_fields__ if field not in ("parts", "engines")]
"""Those that fit in a flat table."""

ESTIMATES = ("executions", "remainder_ns")
"""What is inferred in an estimated row. Its other times are measured."""


class Calls(Struct):
    rows: list[CallRow]
    engines: list[Engine]
    """Over all device work, inside calls or not."""
    columns: list[Column]
    engine_columns: list[Column]


def calls(trace: Trace, query: Filter) -> Calls:
    query.subset.check(trace)
    rows = [
        replace(row, remainder_name=remainder_name(row), explanation=explain(row))
        for row in call_rows(trace, query.subset)
    ]
    return Calls(rows, engines(trace, query.subset), COLUMNS, ENGINE_COLUMNS)


def _has_calls_or_engines(trace: Trace) -> bool:
    return bool(trace.events.flagged(Flag.OFFLOAD).any() or trace.events.of_kind(*KERNELS).any())


QUERIES = {"calls": calls}
VIEWS = {"calls": View(_has_calls_or_engines, each_choice("calls"))}
