"""Puts a profile's instructions into the execution that the host's trace already outlines.

A runtime's trace says when each execution ran, and counts the whole of it as device work. A device
profile says what happened inside one. Where both know the device's own clock, that clock says
which execution it was.
"""

import re

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints, Mask, look_up
from opclock.link.combine import Part
from opclock.link.programs import program_id
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane
from opclock.model.recording import Interner
from opclock.model.trace import Trace

_UUID = re.compile(r"[0-9a-f]{32}")
_ALIKE = 0.1
"""Two records of one execution differ in length by less than this share."""


def report_different_run(trace: Trace, part: Part, evidence: str) -> None:
    trace.diagnostics.add(
        "different_run",
        f"{part.recording.path}: {evidence}, so it is of a different run. Its durations are "
        "measured, but its position is an estimate. Record both sides in one run to align them.",
    )


class Outlines:
    """The executions of the host's trace that no profile has filled in yet."""

    def __init__(self, trace: Trace, hosts: list[Part]) -> None:
        self._trace, self._events = trace, trace.events
        in_host = np.zeros(len(trace.events), np.bool_)
        for part in hosts:
            in_host[part.rows] = True
        self._free = np.flatnonzero(in_host & (trace.events.kind == Kind.EXECUTION))
        self._work = np.flatnonzero(in_host & (trace.events.kind == Kind.KERNEL))
        clocks = [arguments.device_clock_ns for arguments in trace.arguments]
        self._clocks = np.array([NONE if clock is None else clock for clock in clocks], np.int64)

    def _clock(self, executions: Ints | int) -> Ints:
        """Return the device's clock reading at the start of each execution, or NONE."""
        read: Ints = self._clocks[self._events.arguments[executions]]
        return read

    def fill(self, part: Part, executions: Ints) -> bool:
        """Join all of a profile's executions, or else none. Returns whether they were joined."""
        events = self._events
        if not len(self._free) or not len(executions):
            return False
        clocked = (self._clock(executions) != NONE).all() and (
            self._clock(self._free) != NONE
        ).any()
        if clocked and (found := self._choose(executions, by_clock=True)):
            offset = events.start[found] - self._clock(np.array(found))
            self._adopt(part, executions, np.array(found), self._clock(executions) + offset)
            return True
        if clocked:
            evidence = "by the device's clock, it ran at none of the times that the trace records"
            report_different_run(self._trace, part, evidence)
        if not (found := self._choose(executions, by_clock=False)):
            return False
        lengths = events.duration[found]
        if not clocked and (abs(events.duration[executions] - lengths) > _ALIKE * lengths).any():
            evidence = "its length is far from that of every execution of its program in the trace"
            report_different_run(self._trace, part, evidence)
        self._adopt(part, executions, np.array(found), events.start[found])
        events.flags[part.rows] |= np.uint16(Flag.ESTIMATED_START)
        self._trace.diagnostics.add(
            "position_estimated",
            "Device profiles were placed at the execution of their program that is most alike in "
            "length: durations are measured, positions are estimates. To measure them, keep the "
            "NTFF of the same run beside the trace.",
            len(executions),
        )
        return True

    def _choose(self, executions: Ints, *, by_clock: bool) -> list[int]:
        """Choose an outline for each execution. Returns an empty list if any has none."""
        events, free = self._events, self._free
        chosen: list[int] = []
        for execution in executions:
            rows = free[self._same_program(free, execution, or_unnamed=by_clock)]
            misfit = abs(events.duration[rows] - events.duration[execution])
            if by_clock:
                lag = self._clock(rows) - self._clock(execution)
                overlaps = (-events.duration[rows] <= lag) & (lag <= events.duration[execution])
                overlaps &= self._clock(rows) != NONE
                rows, misfit = rows[overlaps], (misfit + abs(lag))[overlaps]
            if not len(rows):
                return []
            # Cores that run one program in step are told apart only by their rank and device.
            own = self._trace.lanes[events.lane[execution]]
            elsewhere = [
                (lane.rank, lane.device) != (own.rank, own.device) for lane in self._trace.lanes
            ]
            chosen.append(
                int(rows[np.lexsort((misfit, np.array(elsewhere)[events.lane[rows]]))[0]])
            )
            free = free[free != chosen[-1]]
        self._free = free
        return chosen

    def _same_program(self, rows: Ints, execution: int, *, or_unnamed: bool) -> Mask:
        strings = self._trace.strings
        own = (strings[self._events.name[execution]], program_id(self._trace, execution))
        names, index = np.unique(self._events.name[rows], return_inverse=True)
        texts = (strings[name] for name in names)
        fits = [text in own or (or_unnamed and not _UUID.fullmatch(text)) for text in texts]
        same: Mask = np.array(fits, np.bool_)[index]
        return same

    def _adopt(self, part: Part, executions: Ints, outlines: Ints, starts: Ints) -> None:
        """Move a profile into its outlines.

        The outline stays the execution, and the instructions become its only work.
        """
        events = self._events
        rows = np.arange(part.rows.start, part.rows.stop)
        owner = np.where(events.kind[rows] == Kind.EXECUTION, rows, events.cause[rows])
        number = np.zeros(len(rows), np.int64)
        number[executions - part.rows.start] = np.arange(len(executions))
        number = number[np.maximum(owner - part.rows.start, 0)]
        events.start[rows] += (starts - events.start[executions])[number]
        events.cause[rows] = outlines[number]
        events.kind[executions] = Kind.DEVICE_NOTE
        work = self._work
        call = look_up(events.cause, events.cause[work])
        for outline in outlines:
            since = events.start[work] - events.start[outline]
            inside = (call == events.cause[outline]) & (since >= 0)
            # Without a call, only the id says which of several parallel executions it is of.
            inside &= (call != NONE) | (events.cause[work] == outline)
            events.kind[work[inside & (since < max(events.duration[outline], 1))]] = (
                Kind.DEVICE_NOTE
            )
        self._move_to_device(rows, self._trace.lanes[events.lane[outlines[0]]])

    def _move_to_device(self, rows: Ints, of: Lane) -> None:
        """Move events to the device and rank of the lane ``of``.

        A profile does not know which logical core it ran on, but the runtime does.
        """
        trace, events = self._trace, self._events
        lanes: Interner[Lane] = Interner({lane: at for at, lane in enumerate(trace.lanes)})
        used, index = np.unique(events.lane[rows], return_inverse=True)
        moved = [lanes[replace(trace.lanes[old], device=of.device, rank=of.rank)] for old in used]
        if moved != used.tolist():
            lane = np.array(events.lane)
            lane[rows] = np.array(moved)[index]
            kept, lane = np.unique(lane, return_inverse=True)
            everything = list(lanes)
            events.lane, trace.lanes = lane.astype(np.int32), [everything[old] for old in kept]
