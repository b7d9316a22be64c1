"""Qualcomm QNN's profile, as ONNX Runtime writes it: durations, with no timestamps."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from opclock.columns.arrays import Ints
from opclock.decode.csv_columns import has_columns, whole_rows
from opclock.decode.delimited import DelimitedTable
from opclock.io.source import ReadOptions, Source
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.common.chips import cycles_to_ns, given_clock_hz
from opclock.readers.common.labels import Label, classify
from opclock.readers.reader import Reader

FORMAT = "qnn-csv"
_COLUMNS = ("Message", "Time", "Unit of Measurement", "Event Identifier")
_DEVICE = "qnn:0"
_CALL = Operator("QNN execute", "QnnGraph_execute", scope="", in_graph=False)
_SCALES = {"CYCLES": 1, "US": 1000}
_TOTALS = {
    "accelerator (execute) time (cycles)": "cycles",
    "accelerator (execute) time": "device_ns",
    "qnn (execute) time": "call_ns",
}
_ID = re.compile(r"[: ]OpId_\d+|\s*\((?:cycles|us)\)$")
_NUMBERING = re.compile(r"(?:_token|_\d+)+$")
_ONNX_TYPE = re.compile(r"(?:^|_)([A-Z][A-Za-z0-9]*)$")


@dataclass
class _Inference:
    totals: dict[str, int] = field(default_factory=dict)
    names: list[int] = field(default_factory=list)
    amounts: list[int] = field(default_factory=list)
    """Each node's cycles, or its nanoseconds."""
    in_cycles: bool = False


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    clock_hz = given_clock_hz(source, options)
    inferences = _inferences(source, recording)
    if len(inferences) > 1 and inferences[-1].totals.keys() < inferences[-2].totals.keys():
        source.cut_short = True
        inferences.pop()
    time = 0
    for number, inference in enumerate(inferences):
        durations = _node_times(inference, clock_hz, source)
        time += _add_inference(recording, inference, durations, number, time)
    scaled = "at the given clock rate" if clock_hz else "by each inference's time per cycle"
    recording.diagnostics.add(
        "durations_only",
        f"{source.path} holds durations but no timestamps, so inferences and their nodes are laid "
        "end to end: positions are estimates, and the time between inferences is missing."
        + (
            f" Node times are estimates too: cycles, scaled {scaled}."
            if any(inference.in_cycles for inference in inferences)
            else ""
        ),
    )
    return [recording]


def _inferences(source: Source, recording: Recording) -> list[_Inference]:
    """Split the file's rows into inferences.

    Nothing separates two inferences, except that the next one reports the same things again.
    """
    table = DelimitedTable(source, _COLUMNS)
    found = [_Inference()]
    after_node = False
    for message, time, unit, identifier in whole_rows(table, source, *_COLUMNS):
        message, unit = message.upper(), unit.upper()
        total = _TOTALS.get(identifier.lower(), "call_ns" if message == "EXECUTE" else "")
        follows_node, after_node = after_node, message == "NODE"
        if unit not in _SCALES or not (total or after_node) or time.upper() == "UNKNOWN":
            continue
        amount = (table.number(time, "Time") or Decimal(0)) * _SCALES[unit]
        if not 0 <= amount < 2**53:
            raise table.error(f"Time is {time[:40]!r}, which no inference can take")
        name = recording.strings[_ID.sub("", identifier) or "(unnamed node)"]
        if total in found[-1].totals or (not follows_node and name in found[-1].names):
            found.append(_Inference())
        if total:
            found[-1].totals[total] = round(amount)
        else:
            found[-1].names.append(name)
            found[-1].amounts.append(round(amount))
            found[-1].in_cycles = unit == "CYCLES"
    return [inference for inference in found if inference.totals or inference.names]


def _node_times(inference: _Inference, clock_hz: float | None, source: Source) -> Ints:
    amounts = np.array(inference.amounts, np.int64)
    if not inference.in_cycles or not amounts.any():
        return amounts
    if clock_hz is None:
        if not (device_ns := inference.totals.get("device_ns")):
            raise source.error(
                "it gives cycles, but no 'Accelerator (execute) time' to turn them into time. "
                "Copy the whole file, or pass --clock-hz."
            )
        clock_hz = 1e9 * max(inference.totals.get("cycles", 0), int(amounts.sum())) / device_ns
    # Rounding the running total keeps the nodes adding up to the whole.
    return np.diff(cycles_to_ns(np.cumsum(amounts), clock_hz), prepend=0)


def _add_inference(
    recording: Recording, inference: _Inference, durations: Ints, number: int, start: int
) -> int:
    """Lay one inference out, with its execution in the middle of its call. Returns its length."""
    device_ns = max(inference.totals.get("device_ns", 0), int(durations.sum()))
    call_ns = inference.totals.get("call_ns")
    length = max(call_ns or 0, device_ns)
    host, guess = recording.lanes[Lane("Inferences")], Flag.ESTIMATED_START
    numbered = Arguments(step_number=number)
    recording.add(
        host, start, length, Kind.STEP, f"Inference {number}", arguments=numbered, flags=guess
    )
    if call_ns is not None:
        op, flags = recording.operators[_CALL], guess | Flag.OFFLOAD
        recording.add(
            host, start, call_ns, Kind.WAIT, _CALL.name, op=op, flags=flags, correlation=number
        )
    if not device_ns:
        return length
    start += (length - device_ns) // 2
    runs, engine = (
        recording.lanes[Lane(name, _DEVICE, nests=False)] for name in ("Executions", "Accelerator")
    )
    recording.add(runs, start, device_ns, Kind.EXECUTION, "Graph", flags=guess, correlation=number)
    if not len(durations):
        recording.add(
            engine, start, device_ns, Kind.KERNEL, "Whole graph", flags=guess, correlation=number
        )
        return length
    texts = list(recording.strings)
    flags = guess | (Flag.ESTIMATED_DURATION if inference.in_cycles else 0)
    recording.extend(
        start + np.cumsum(durations) - durations,
        duration=durations,
        lane=engine,
        correlation=number,
        **classify(recording, lambda name: _label(texts[name], flags), np.array(inference.names)),
    )
    return length


def _label(name: str, flags: int) -> Label:
    """Label a node. The file has no types, but exporters put a node's type in its name."""
    scope, _, leaf = name.rpartition("/")
    plain = _NUMBERING.sub("", leaf) or leaf
    type = found[1] if (found := _ONNX_TYPE.search(plain)) else plain
    operator = Operator(name, type, "Graph", scope=scope.strip("/"), in_graph=False)
    return Label(Kind.KERNEL, name, operator, flags)


READERS = (Reader(FORMAT, has_columns(_COLUMNS), _read, names=("qnn-profiling-data*.csv",)),)
