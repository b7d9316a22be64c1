"""Notifications as columns, and how they become events."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, max_by, min_by, number_groups
from opclock.io.source import ReadOptions, Source
from opclock.model.events import Kind
from opclock.model.operators import HOST, Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.common.labels import Label, classify
from opclock.readers.common.pairing import pair_in_order
from opclock.readers.notifications.clock import SyncPoint, to_nanoseconds

KINDS = {"compute": Kind.KERNEL, "h2d": Kind.H2D, "d2h": Kind.D2H, "cpu": Kind.INNER_CPU}
_UNNAMED = {Kind.H2D: "Copy to device", Kind.D2H: "Copy to host", Kind.INNER_CPU: "CPU work"}


class Row(NamedTuple):
    """One notification. Text is given as indexes into the recording's strings."""

    call: int
    execution: int
    engine: int
    op: int
    is_end: int
    step: int
    kind: int
    size: int


@dataclass
class Notifications:
    recording: Recording
    device: str = ""
    clock_hz: float | None = None
    counter_bits: int = 64
    emulated: bool = False
    rows: list[int] = field(default_factory=list)
    """The fields of each ``Row``, one row after another, in the order emitted."""
    cycles: list[int] = field(default_factory=list)
    sync_points: list[SyncPoint] = field(default_factory=list)


def to_recording(table: Notifications, source: Source, options: ReadOptions) -> Recording:
    recording = table.recording
    clock_hz = table.clock_hz if options.clock_hz is None else options.clock_hz
    if clock_hz is None or not (math.isfinite(clock_hz) and clock_hz >= 1):
        raise source.error(
            "its clock rate is not known, so cycles cannot be turned into time. "
            "Add a line such as '# clock_hz: 1000000000', or pass --clock-hz."
        )
    if not 1 <= table.counter_bits <= 64:
        raise source.error(f"counter_bits is {table.counter_bits}, but must be from 1 to 64")
    if max(table.cycles, default=0) >> table.counter_bits:
        raise source.error(
            f"the cycle {max(table.cycles)} does not fit a counter of {table.counter_bits} bits"
        )
    if not table.cycles:
        raise source.error("it holds no notifications")
    device = table.device or "accelerator:0"
    if table.emulated:
        device = device if "emulated" in device.lower() else f"{device} (emulated)"
        recording.diagnostics.add(
            "emulated_device",
            f"{device} is emulated: its times are of a program standing in for an accelerator, "
            "and say nothing about real hardware.",
        )
    time = to_nanoseconds(recording, table.cycles, table.counter_bits, clock_hz, table.sync_points)
    _add_events(
        recording, device, np.array(table.rows, np.int64).reshape(-1, len(Row._fields)), time
    )
    if not len(recording.events):
        raise source.error("no start in it has an end with the same call, execution, engine and op")
    recording.inside_calls = True
    return recording


def _add_events(recording: Recording, device: str, rows: Ints, time: Ints) -> None:
    call, execution, engine, op, is_end, step, kind, size = rows.T
    starts, ends = pair_in_order(number_groups(call, execution, engine, op)[0], is_end == 1)
    recording.diagnostics.add(
        "unpaired_events",
        f"{recording.path}: starts with no end, or ends with no start, were left out, so device "
        "time is too low. Notifications were lost; give the device a larger buffer.",
        len(rows) - 2 * len(starts),
    )
    # What a producer writes on only one of a pair holds for both.
    step, kind, size = (np.maximum(column[starts], column[ends]) for column in (step, kind, size))
    call, execution, engine, op = (column[starts] for column in (call, execution, engine, op))
    start, end = time[starts], time[ends]
    texts = list(recording.strings)

    def label_of(call: int, op: int, kind: int) -> Label:
        name = texts[op] or _UNNAMED.get(Kind(kind), "")
        # A copy with no operator of its own counts under the call.
        if not texts[op] and kind in (Kind.H2D, Kind.D2H):
            return Label(Kind(kind), name)
        placed = HOST if kind == Kind.INNER_CPU else device
        name = name or "(unnamed device work)"
        operator = Operator(name, program=texts[call], device=placed, in_graph=bool(texts[op]))
        return Label(Kind(kind), name, operator)

    run, first = number_groups(call, step, execution)
    engines, of_event = np.unique(engine, return_inverse=True)
    execution_lane = recording.lanes[Lane("Executions", device, nests=False)]
    lanes = [
        recording.lanes[Lane(texts[text_id] or "Engine", device, nests=False)]
        for text_id in engines
    ]
    columns = classify(recording, label_of, call, op, kind) | {"value": size}
    recording.extend(
        start, duration=end - start, lane=np.array(lanes)[of_event], correlation=run, **columns
    )
    # An execution is the program's own work. Copies before and after it belong to the call.
    computes = np.isin(kind, (Kind.KERNEL, Kind.INNER_CPU))
    spans = computes | (np.bincount(run[computes], minlength=len(first)) == 0)[run]
    opens = min_by(run[spans], start[spans], len(first))
    closes = max_by(run[spans], end[spans], len(first), np.iinfo(np.int64).min)
    recording.extend(
        opens,
        duration=closes - opens,
        lane=execution_lane,
        kind=Kind.EXECUTION,
        name=call[first],
        arguments=recording.step_arguments(np.maximum(step[first], NONE)),
        correlation=np.arange(len(first)),
    )
