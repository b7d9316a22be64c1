"""Time by Python function: a table and a flame graph."""

import re

from msgspec import Struct

from opclock.analysis.source.functions import (
    NO_STACK,
    CallNode,
    FunctionRow,
    call_tree,
    function_rows,
)
from opclock.analysis.source.stacks import has_source, stacks
from opclock.columns.arrays import NONE
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.table import Column, TableAnswer
from opclock.query.view import View, each_choice

COLUMNS = [
    Column("name", "Function", "text", "The frame, as recorded."),
    Column("calls", "Calls", "count", "How often it was called. Empty where calls were not timed."),
    Column(
        "host_ns",
        "Host sum",
        "ns",
        "Sum of its calls, with all that they called. A call within itself counts once.",
    ),
    Column(
        "python_ns",
        "Own Python",
        "ns",
        "Self time: outside operators and the other functions of this table. It includes sleeping "
        "and reading files, and the libraries' frames that are folded into it.",
    ),
    Column(
        "operators_ns",
        "In operators",
        "ns",
        "The part of its sum in operators and the framework's runtime, at any depth beneath it.",
    ),
    Column("waiting_ns", "Waiting", "ns", "The part of that in which it waited for a device."),
    Column("device_ns", "Device sum", "ns", "Sum of the kernels launched beneath it."),
]
_NOTHING = "No Python stacks were recorded. Record with opclock.Writer(..., stacks=True)."
_WITHOUT_FOLDER = re.compile(r"[^/]+\.py:\d+ ")
_NARROWEST = 0.0005
"""The share of the flame graph's width below which a call is left out of it."""


class SourceQuery(Filter, frozen=True, kw_only=True):
    libraries: bool = False
    """Give libraries' frames rows too, where they otherwise count as the user's nearest frame."""


class Flame(Struct):
    """All calls of a function with one stack."""

    name: str
    caller: int
    """Its position among the flames, which is an earlier one. -1 for none."""
    library: bool
    calls: float | None
    host_ns: float
    python_ns: float
    operators_ns: float
    device_ns: float


class Source(TableAnswer[FunctionRow], kw_only=True):
    flames: list[Flame]


def source(trace: Trace, query: SourceQuery) -> Source:
    subset = query.subset
    subset.check(trace)
    if not has_source(trace):
        return Source(rows=[], columns=COLUMNS, notes=[_NOTHING], flames=[])
    libraries = query.libraries or bool(stacks(trace).is_library.all())
    nodes, divisor = call_tree(trace, subset, libraries=libraries), subset.divisor(trace)
    rows = function_rows(trace, nodes, divisor)
    return Source(
        rows=rows,
        columns=COLUMNS,
        notes=_notes(trace, query, rows),
        flames=_flames(nodes, divisor),
    )


def _notes(trace: Trace, query: SourceQuery, rows: list[FunctionRow]) -> list[str]:
    tree, notes = stacks(trace), []
    if tree.is_timed.any():
        notes.append("Timing every Python call slows Python, so its times are too high.")
    if not tree.is_timed.all():
        notes.append(
            "A row without calls is a line that was noted on operators. Its host time is theirs."
        )
    if tree.is_library.all():
        notes.append("None of your own functions was recorded, so the libraries' are shown.")
    elif not query.libraries and tree.is_library.any():
        notes.append("Frames of frameworks and libraries count as the nearest function of yours.")
    is_stated = any(arguments.in_library for arguments in trace.arguments)
    if not is_stated and any(map(_WITHOUT_FOLDER.match, tree.frames)):
        notes.append("This profile names no folders, so a framework's files look like yours.")
    if any(row.name == NO_STACK for row in rows):
        notes.append(f"{NO_STACK} holds the kernels whose launch has no recorded stack.")
    if len(query.subset.ranks(trace)) > 1:
        notes.append("Times are added over the ranks.")
    return notes


def _flames(nodes: list[CallNode], divisor: int) -> list[Flame]:
    roots = [node.total for node in nodes if node.caller == NONE]
    least_host = _NARROWEST * sum(total.host for total in roots)
    least_device = _NARROWEST * sum(total.device for total in roots)
    flames: list[Flame] = []
    places = {NONE: NONE}
    for index, node in enumerate(nodes):
        total = node.total
        if node.caller in places and (total.host > least_host or total.device > least_device):
            places[index] = len(flames)
            flames.append(
                Flame(
                    name=node.name,
                    caller=places[node.caller],
                    library=node.library,
                    calls=None if node.calls is None else node.calls / divisor,
                    host_ns=total.host / divisor,
                    python_ns=node.own.python / divisor,
                    operators_ns=max(total.host - total.python, 0) / divisor,
                    device_ns=total.device / divisor,
                )
            )
    return flames


QUERIES = {"source": source}
VIEWS = {"source": View(has_source, each_choice("source", libraries=(False, True)))}
