"""Joins a device's executions to the host calls that ran them, in time and by row."""

from collections import defaultdict

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up
from opclock.link.clocks import anchor, end_of, move_to, report_unaligned_ranks
from opclock.link.combine import Part
from opclock.link.profiled import Outlines, report_different_run
from opclock.link.programs import name_after_nodes, program_id
from opclock.link.steps import step_of_execution
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.graph import Graph
from opclock.model.trace import Trace


def place_executions(trace: Trace, parts: list[Part], graphs: list[Graph]) -> None:
    """Place device executions by sync points if both sides have them, else in the host call."""
    timed = [part for part in parts if part.rows.stop > part.rows.start]
    devices = [part for part in timed if part.recording.inside_calls]
    if not devices:
        return
    hosts = [part for part in timed if not part.recording.inside_calls]
    name_after_nodes(trace, devices, graphs)
    placer = _Placer(trace, hosts, graphs)
    for part in devices:
        placer.place(part)


class _Placer:
    def __init__(self, trace: Trace, hosts: list[Part], graphs: list[Graph]) -> None:
        self._trace = trace
        self._events = events = trace.events
        events.cause, events.flags = np.array(events.cause), np.array(events.flags)
        events.kind = np.array(events.kind)
        self._outlines = Outlines(trace, hosts)
        self._has_host = bool(hosts)
        self._host_is_anchored = all(part.recording.origin_ns is not None for part in hosts)
        self._end = max((end_of(trace, part) for part in hosts), default=None)
        self._ends: dict[int, int] = {}
        """Where the device profiles of each rank end."""
        self._is_call = events.of_kind(*HOST_WORK) & (events.op != NONE)
        self._known_calls: dict[tuple[str, int], Ints] = {}
        self._taken: set[tuple[int, int]] = set()
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for graph in graphs:
            for node in graph.nodes:
                if node.program:
                    self._aliases[node.program].add(node.name)

    def place(self, part: Part) -> None:
        events = self._events
        executions = part.rows.start + np.flatnonzero(events.kind[part.rows] == Kind.EXECUTION)
        executions = executions[np.argsort(events.start[executions], kind="stable")]
        if self._outlines.fill(part, executions):
            return
        if self._host_is_anchored and anchor(self._trace, part):
            if not self._has_host or self._join_by_time(part, executions):
                self._note_end(part)
                return
            evidence = "by its clock, this device profile ran outside every host call of the trace"
            report_different_run(self._trace, part, evidence)
        elif not self._has_host:
            report_unaligned_ranks(self._trace, bool(self._ends) and part.rank not in self._ends)
            self._trace.diagnostics.add(
                "clocks_unrelated",
                "Device profiles with no wall-clock time were laid end to end. Durations are "
                "measured; the distances between these profiles mean nothing.",
                part.rank in self._ends,
            )
        move_to(self._trace, part, self._end if self._has_host else self._ends.get(part.rank))
        placed = self._join_by_order(part, executions)
        if self._has_host:
            events.flags[part.rows] |= np.uint16(Flag.ESTIMATED_START)
            self._report_unjoined(part, executions[~placed], "are shown after the host's trace")
        self._note_end(part)

    def _note_end(self, part: Part) -> None:
        end = end_of(self._trace, part)
        self._end = max(self._end or 0, end)
        self._ends[part.rank] = max(self._ends.get(part.rank, 0), end)

    def _calls_of(self, execution: int, part: Part) -> Ints:
        """The host calls that could have run this execution, in order."""
        trace, events = self._trace, self._events
        name = trace.strings[events.name[execution]]
        if (name, part.rank) not in self._known_calls:
            ids = (name, program_id(trace, execution))
            names = {name, *self._aliases.get(name, ())}
            # Inlining a function puts the caller's path before a node's name.
            endings = tuple(f"/{alias}" for alias in names)
            named = np.array([operator.name in names for operator in trace.operators])
            if not (self._is_call & look_up(named, events.op, False)).any():
                named = np.array([operator.name.endswith(endings) for operator in trace.operators])
            has_id = np.array([arguments.program_id in ids for arguments in trace.arguments])
            by_id = has_id[events.arguments] & events.flagged(Flag.OFFLOAD)
            wanted = look_up(named, events.op, False) | by_id
            rows = np.flatnonzero(self._is_call & wanted & (trace.rank_of() == part.rank))
            self._known_calls[name, part.rank] = rows[np.argsort(events.start[rows], kind="stable")]
        return self._known_calls[name, part.rank]

    def _join_by_time(self, part: Part, executions: Ints) -> bool:
        """Give each execution the call that it overlaps most. False if none overlaps any."""
        events = self._events
        has_calls = False
        for execution in executions:
            calls = self._calls_of(execution, part)
            has_calls |= bool(len(calls))
            start, end = events.start[calls], events.start[calls] + events.duration[calls]
            first = events.start[execution]
            overlap = np.minimum(end, first + events.duration[execution]) - np.maximum(start, first)
            if len(calls) and overlap.max() >= 0:
                self._join(execution, calls[overlap.argmax()])
        joined = events.cause[executions] != NONE
        during_host = events.start[part.rows].min() <= (self._end or 0) and (
            end_of(self._trace, part) >= 0
        )
        if not joined.any() and (has_calls or not during_host):
            return False
        self._report_unjoined(part, executions[~joined], "stand where their sync points put them")
        return True

    def _join_by_order(self, part: Part, executions: Ints) -> Mask:
        """Share executions out among their calls, and centre each share in its call."""
        events = self._events
        groups: dict[tuple[int, int], list[int]] = defaultdict(list)
        for execution in executions.tolist():
            known = step_of_execution(self._trace, part, execution)
            groups[int(events.name[execution]), NONE if known is None else known].append(execution)
        shifts = np.zeros(len(events), np.int64)
        for (_, step), group in groups.items():
            lane = int(events.lane[group[0]])
            calls = self._in_step(self._calls_of(group[0], part), step, part.rank)
            calls = np.array(
                [call for call in calls.tolist() if (call, lane) not in self._taken] or calls
            )
            if not len(calls):
                continue
            if len(group) % len(calls):
                self._trace.diagnostics.add(
                    "executions_uneven",
                    f"{part.recording.path}: the device reported {len(group)} executions for "
                    f"{len(calls)} host calls, so they were paired in order, which is a guess. "
                    "Calls left over have no device time. Give step numbers or sync points.",
                )
            for call, share in zip(
                calls.tolist(), np.array_split(group, min(len(calls), len(group))), strict=False
            ):
                shifts[share] = self._centre(part, share, call)
                self._taken.add((call, lane))
                for execution in share:
                    self._join(execution, call)
        rows = np.arange(part.rows.start, part.rows.stop)
        owner = np.where(events.kind[rows] == Kind.EXECUTION, rows, events.cause[rows])
        events.start[rows] += look_up(shifts, owner, 0)
        joined: Mask = events.cause[executions] != NONE
        self._trace.diagnostics.add(
            "position_estimated",
            "Device executions were placed in the middle of their host calls: durations are "
            "measured, positions are estimates. Record sync points to measure them.",
            int(joined.sum()),
        )
        return joined

    def _in_step(self, calls: Ints, number: int, rank: int) -> Ints:
        steps = [step for step in self._trace.steps if (step.number, step.rank) == (number, rank)]
        if not steps:
            # A number that the host does not know cannot narrow the choice.
            return calls
        start = self._events.start[calls]
        return calls[
            np.any([(start >= step.start) & (start <= step.end) for step in steps], axis=0)
        ]

    def _centre(self, part: Part, executions: Ints, call: int) -> int:
        events = self._events
        first = int(events.start[executions].min())
        span = int((events.start[executions] + events.duration[executions]).max()) - first
        slack = int(events.duration[call]) - span
        self._trace.diagnostics.add(
            "device_outlasts_call",
            f"{part.recording.path}: executions last longer than the host call that ran them. "
            "Check the clock rate, and that both sides are of one run.",
            slack < 0 and events.kind[call] != Kind.LAUNCH,
        )
        return int(events.start[call]) + max(slack, 0) // 2 - first

    def _join(self, execution: int, call: int) -> None:
        events = self._events
        events.cause[execution] = call
        events.flags[call] |= np.uint16(Flag.OFFLOAD)
        if events.kind[call] == Kind.OPERATOR:
            events.kind[call] = Kind.WAIT

    def _report_unjoined(self, part: Part, executions: Ints, outcome: str) -> None:
        names = sorted({self._trace.strings[name] for name in self._events.name[executions]})
        self._trace.diagnostics.add(
            "call_not_found",
            f"{part.recording.path}: no host call was found for executions of "
            f"{', '.join(names[:3])}, which {outcome}. "
            "Check that the device's call names are the host's node names.",
            len(executions),
        )
