"""A TPU's plane: the modules that it ran, their instructions, and their copies."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints, latest_before, look_up, number_groups
from opclock.model.arguments import NO_ARGUMENTS, Arguments
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.common.labels import Label, classify
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.xplane.plane import EventType, Plane
from opclock.readers.xplane.spans import enclosing, has_inner
from opclock.readers.xplane.xla.arguments import printed_arguments
from opclock.readers.xplane.xla.dataflow import CONTROL_FLOW
from opclock.readers.xplane.xla.executions import Executions, Runs
from opclock.readers.xplane.xla.modules import split_id
from opclock.readers.xplane.xla.shapes import arrays_in, without_layouts

_MODULES, _INSTRUCTIONS, _STEPS = "XLA Modules", "XLA Ops", "Steps"
_OWN_DURATION = "device_duration_ps"
_NOTABLE_DIFFERENCE = 0.01
_SPARSE_CORE = "Sparse Core Ops"
_SHOWN_ONLY = ("Async XLA Ops", "XLA TraceMe", "Host Offload Ops", _SPARSE_CORE)
_TEXT = re.compile(r"(?:ROOT )?%?(\S+) = (.*?) ([a-z][\w-]*)\((.*)", re.DOTALL)
_COLLECTIVE = re.compile(r"all-(reduce|gather|to-all)|reduce-scatter|collective-|^(send|recv)\b")
_WAITS_FOR_HOST = re.compile(r"(in|out)feed|host (send|recv)")


class _Spelled(NamedTuple):
    """The parts of an instruction's text, the whole of which names its event on a TPU."""

    name: str
    result: str = ""
    opcode: str = ""
    operands: str = ""

    @classmethod
    def of(cls, event_type: EventType) -> "_Spelled":
        found = _TEXT.match(event_type.name)
        return cls(*found.groups()) if found else cls(event_type.display_name or event_type.name)

    def host_copy(self) -> tuple[Kind, int] | None:
        """For the start of a copy to or from the host's memory: its direction and bytes."""
        ends = arrays_in(self.result) if self.opcode == "copy-start" else []
        if len(ends) < 2 or ends[0][1] == ends[1][1]:
            return None
        tensor, to_host = ends[0]
        return Kind.D2H if to_host else Kind.H2D, NONE if tensor.bytes is None else tensor.bytes


def decode_tpu(plane: Plane) -> None:
    # The other lines are derived from these, and would count their work again.
    wanted = (_MODULES, _INSTRUCTIONS, _STEPS, *_SHOWN_ONLY)
    plane.decode_events(("_c", "_ct", _OWN_DURATION), wanted_line=lambda _, name: name in wanted)


def add_tpu_steps(plane: Plane, recording: Recording) -> bool:
    """Add the TPU's step marks. Returns whether the plane has any."""
    rows = _on_line(plane, _STEPS)
    numbers = [
        int(event_type.name) if re.fullmatch(r"\d{1,18}", event_type.name) else NONE
        for event_type in plane.types
    ]
    recording.extend(
        plane.start[rows],
        duration=plane.duration[rows],
        lane=recording.lanes[Lane("Steps", nests=False)] if len(rows) else 0,
        kind=Kind.STEP,
        name=recording.strings["Step"],
        arguments=recording.step_arguments(np.array(numbers)[plane.type[rows]]),
    )
    return bool(len(rows))


def add_tpu(plane: Plane, executions: Executions) -> None:
    _Tpu(plane, executions).add()


def _on_line(plane: Plane, name: str) -> Ints:
    return np.flatnonzero(np.array([line == name for line in plane.lines], np.bool_)[plane.line])


def _with_costs(arguments: Arguments, stats: Mapping[str, object], opcode: str) -> Arguments:
    """Add the compiler's figures. It writes 0 for a custom kernel that states no cost."""
    least = 1 if opcode == "custom-call" else 0

    def figure(*names: str) -> int | None:
        values = (stats.get(name) for name in names)
        return next((value for value in values if isinstance(value, int) and value >= least), None)

    return replace(
        arguments,
        # `flops` may be scaled by the passes that a precision takes; `model_flops` is not.
        flops=figure("model_flops") or figure("flops"),
        bytes_accessed=figure("bytes_accessed"),
        source=arguments.source or str(stats.get("source", "")),
    )


class _Tpu:
    def __init__(self, plane: Plane, executions: Executions) -> None:
        self._plane, self._executions, self._recording = plane, executions, executions.recording
        self._device = device_name(plane.name)
        self._spelled = [_Spelled.of(event_type) for event_type in plane.types]
        self._module, self._correlation = np.full((2, len(plane)), NONE)

    def add(self) -> None:
        self._add_runs()
        rows = _on_line(self._plane, _INSTRUCTIONS)
        if len(rows):
            self._add_instructions(rows)
            self._recording.kernels_recorded = True
        is_host_copy = np.array(
            [instruction.host_copy() is not None for instruction in self._spelled]
        )
        for line in _SHOWN_ONLY:
            shown = _on_line(self._plane, line)
            shown = shown[~is_host_copy[self._plane.type[shown]]]
            columns = classify(self._recording, self._note, self._plane.type[shown])
            self._extend(line, shown, self._plane.end[shown], columns)
        self._recording.diagnostics.add(
            "sparse_core_not_counted",
            "SparseCore instructions are on the timeline, but in no total: the tables hold the "
            "time that the TensorCore spent on them or waited for them.",
            len(_on_line(self._plane, _SPARSE_CORE)),
        )

    def _add_runs(self) -> None:
        plane, executions = self._plane, self._executions
        spans = _on_line(plane, _MODULES)
        if not len(spans):
            return
        types, index = np.unique(plane.type[spans], return_inverse=True)
        numbers = [
            executions.module_number(*split_id(plane.types[event_type].name))
            for event_type in types
        ]
        module = np.array(numbers)[index]
        anchor = executions.launches.producers_of(plane)[spans]
        ids = executions.add(
            Runs(module, plane.start[spans], plane.end[spans], anchor), self._device
        )
        span = enclosing(plane, spans, np.arange(len(plane)), on_same_line=False)
        run = np.where(span == NONE, NONE, np.searchsorted(spans, span))
        self._module, self._correlation = look_up(module, run), look_up(ids, run)

    def _add_instructions(self, rows: Ints) -> None:
        plane = self._plane
        types = plane.type[rows]
        # The profile may have begun or ended in the middle of a module.
        outside = rows[self._module[rows] == NONE]
        distinct, index = np.unique(plane.type[outside], return_inverse=True)
        stated = (plane.types[event_type].stats.get("program_id") for event_type in distinct)
        numbers = [
            self._executions.module_number("", program_id if isinstance(program_id, int) else None)
            for program_id in stated
        ]
        self._module[outside] = np.array(numbers, np.int64)[index]
        module = self._module[rows]
        encloses = np.isin(types, types[has_inner(plane, rows)])
        moved = self._add_host_copies(rows)
        keys = (types, module, encloses.astype(np.int8), np.isin(rows, moved).astype(np.int8))
        columns = classify(self._recording, self._label, *keys)
        self._extend(_INSTRUCTIONS, rows, plane.end[rows], columns)
        self._compare_clocks(
            rows[(columns["kind"] == Kind.KERNEL) & plane.has(_OWN_DURATION)[rows]]
        )

    def _compare_clocks(self, kernels: Ints) -> None:
        """Warn if the kernels' durations differ notably from those by the TPU's own clock.

        Events are stretched to fit the host's clock, and also state the TPU's own duration.
        """
        own = self._plane.number(_OWN_DURATION)[kernels] // 1000
        difference = abs(self._plane.duration[kernels] - own)
        if difference.sum() > _NOTABLE_DIFFERENCE * own.sum() + len(kernels):
            self._recording.diagnostics.add(
                "tpu_clocks_differ",
                "Times are on the profile's timeline, where they differ by over 1% from the "
                "durations that the TPU states by its own clock. Do not trust small differences "
                "between instructions; tools that use the TPU's clock will show other figures.",
                int((difference > _NOTABLE_DIFFERENCE * own + 1).sum()),
            )

    def _add_host_copies(self, rows: Ints) -> Ints:
        """Add the copies to and from the host's memory. Returns the rows of their ``copy-done``.

        Such a copy runs beside the core, from its ``copy-start`` to its ``copy-done``.
        """
        plane, spelled = self._plane, self._spelled
        copies = [instruction.host_copy() for instruction in spelled]
        starts = rows[np.array([copy is not None for copy in copies])[plane.type[rows]]]
        dones = rows[
            np.array([instruction.opcode == "copy-done" for instruction in spelled])[
                plane.type[rows]
            ]
        ]
        texts = self._recording.strings
        # A done is known by the start that it reads.
        reads = [re.findall(r"([\w.-]+)\)(?:,|$)", instruction.operands) for instruction in spelled]
        started = np.array([texts[instruction.name] for instruction in spelled])[plane.type[starts]]
        awaited = np.array([texts[names[0]] if names else 0 for names in reads])[plane.type[dones]]
        pair, _ = number_groups(
            np.concatenate([started, awaited]), self._module[np.concatenate([starts, dones])]
        )
        found = latest_before(
            pair[: len(starts)], plane.start[starts], pair[len(starts) :], plane.start[dones]
        )
        paired = np.flatnonzero(found != NONE)
        starts, dones = look_up(starts, found[paired]), look_up(dones, paired)

        def label_of(start: int, done: int, module: int) -> Label:
            kind, size = copies[start] or (Kind.OTHER_COPY, NONE)
            flags = Flag.PINNED | Flag.ESTIMATED_DURATION
            return self._label(done, module, 0, 0)._replace(kind=kind, flags=flags, value=size)

        keys = (plane.type[starts], plane.type[dones], self._module[dones])
        columns = classify(self._recording, label_of, *keys)
        self._extend("Copies in flight", starts, plane.end[dones], columns)
        self._recording.diagnostics.add(
            "copy_time_estimated",
            "A TPU records when a module's copy to or from the host began and when it was awaited, "
            "not when it ended. These copies count for that whole time, which includes queueing: "
            "read their times as upper bounds, and the ledger for what they cost.",
            len(starts),
        )
        return dones

    def _label(self, event_type: int, module: int, encloses: int, is_moved: int) -> Label:
        owner, instruction = self._executions.modules[module], self._spelled[event_type]
        stats = self._plane.types[event_type].stats
        category = str(stats.get("hlo_category", ""))
        opcode = owner.opcode(instruction.name, instruction.opcode or category)
        if opcode == "copy-start" or is_moved or (encloses and opcode in CONTROL_FLOW):
            return self._note(event_type)
        op_name = re.sub(r":\w*$", "", str(stats.get("tf_op", "")))
        op_type = category if opcode == "fusion" else opcode
        operator = owner.operator(
            instruction.name, op_type, op_name, without_layouts(instruction.operands)
        )
        if opcode == "copy-done":
            # Only the wait shows of a copy within the device, so its bytes would mislead.
            kind = Kind.D2D
        elif _WAITS_FOR_HOST.match(category or opcode):
            kind = Kind.STALL
        elif any(map(_COLLECTIVE.search, (opcode, category, operator.type))):
            kind = Kind.COLLECTIVE
        else:
            kind = Kind.KERNEL
        arguments = owner.arguments(instruction.name)
        if arguments is NO_ARGUMENTS and instruction.opcode:
            arguments = printed_arguments(
                instruction.opcode, instruction.result, instruction.operands
            )
        if opcode == "copy-done":
            # It reads a tuple of both buffers, but only one is moved.
            arguments = replace(arguments, inputs=arguments.outputs)
        return Label(
            kind, instruction.name, operator, arguments=_with_costs(arguments, stats, opcode)
        )

    def _note(self, event_type: int) -> Label:
        return Label(Kind.DEVICE_NOTE, self._spelled[event_type].name)

    def _extend(self, lane: str, rows: Ints, end: Ints, columns: dict[str, Ints]) -> None:
        if len(rows):
            start = self._plane.start[rows]
            self._recording.extend(
                start,
                duration=end - start,
                lane=self._recording.lanes[Lane(lane, self._device, nests=False)],
                correlation=self._correlation[rows],
                **columns,
            )
