"""Which instruction, and which run of its module, each of a GPU's kernels belongs to."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    latest_before,
    look_up,
    match,
    number_groups,
    run_starts,
)
from opclock.model.arguments import Arguments
from opclock.model.events import Kind
from opclock.model.operators import Operator
from opclock.readers.common import gpu_work
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.xplane.gpu import Compiled, annotations
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.spans import Spans
from opclock.readers.xplane.xla.dataflow import CONTROL_FLOW
from opclock.readers.xplane.xla.executions import Executions, Runs
from opclock.readers.xplane.xla.modules import Module

_MODULE_SPAN = ":XLA GPU module"
_UNKNOWN_INSTRUCTION = "(in a command buffer)"


class Kernels:
    def __init__(self, executions: Executions) -> None:
        self._executions = executions
        self._host = host = executions.host.plane
        texts = executions.recording.strings
        named = [
            texts[event_type.name.removesuffix(_MODULE_SPAN)]
            if event_type.name.endswith(_MODULE_SPAN)
            else 0
            for event_type in host.types
        ]
        self._module_of = np.maximum(np.array(named)[host.type], host.text("module_name"))
        self._spans = Spans(host, self._module_of != 0)
        calls = np.flatnonzero(host.has("correlation_id"))
        self._calls = calls[np.argsort(host.number("correlation_id")[calls], kind="stable")]
        self._call_ids = host.number("correlation_id")[self._calls]

    def compiled_in(self, plane: Plane) -> Compiled | None:
        """Add the runs on one GPU, and say what its kernels are."""
        executions, host = self._executions, self._host
        call = look_up(self._calls, match(self._call_ids, plane.number("correlation_id")))
        span = np.full(len(plane), NONE)
        span[call != NONE] = self._spans.outermost(call[call != NONE])
        # The kernels of a CUDA graph may say nothing, but the call that launched them all does.
        name, program_id = plane.text("hlo_module"), plane.number("program_id")
        name = np.where(name == 0, look_up(host.text("hlo_module"), call, 0), name)
        name = np.where(name == 0, look_up(self._module_of, span, 0), name)
        of_call = look_up(host.number("program_id"), call)
        program_id = np.where(program_id == NONE, of_call, program_id)
        instruction = plane.text("hlo_op")
        is_bare = (name == 0) & (annotations(plane) == 0)
        like = self._namesakes(plane, is_bare, name, program_id, instruction)
        name, program_id, instruction = name[like], program_id[like], instruction[like]
        rows = np.flatnonzero(name != 0)
        if not len(rows):
            return None
        module = executions.modules_named(name[rows], program_id[rows])
        span, lost = span[rows], np.flatnonzero(span[rows] == NONE)
        span[lost] = self._span_at(name[rows[lost]], self._launch_times(plane, rows[lost]))
        anchor = np.where(span == NONE, call[rows], span)
        anchors, index = np.unique(anchor, return_inverse=True)
        launch = executions.launches.above(anchors)[0][index]
        key = np.where(launch == NONE, span, launch)
        rest, start = key == NONE, plane.start[rows]
        item, _ = number_groups(plane.type[rows[rest]], instruction[rows[rest]])
        key[rest] = executions.runs_by_repetition(module[rest], item, start[rest])
        run, _ = number_groups(module, rest.astype(np.int8), key)
        runs = Runs.around(run, module, start, plane.end[rows], anchor)
        ids = executions.add(runs, device_name(plane.name))
        op = self._operators(plane, rows, module, instruction[rows])
        return Compiled(rows, op, ids[run], self._arguments(plane, rows, module, op, run))

    def _arguments(self, plane: Plane, rows: Ints, module: Ints, op: Ints, run: Ints) -> Ints:
        """The arguments of each kernel.

        A library may run several kernels for one instruction. The first has its tensors.
        """
        recording, modules = self._executions.recording, self._executions.modules
        operators = list(recording.operators)
        group, first = number_groups(module, op)
        whole, further = [], []
        for number, operator in zip(module[first].tolist(), op[first].tolist(), strict=True):
            owner, name = modules[number], operators[operator].name
            full = owner.arguments(name)
            rest = Arguments(source=full.source, collective=full.collective)
            whole.append(recording.arguments[full])
            # A fusion is one kernel, so a second is another run of it, or of its twin.
            further.append(recording.arguments[full if owner.opcode(name) == "fusion" else rest])
        order = np.lexsort((plane.start[rows], plane.line[rows], run))
        opens = np.empty(len(rows), np.bool_)
        opens[order] = run_starts(run[order], plane.line[rows[order]], op[order])
        return np.where(opens, np.array(whole)[group], np.array(further)[group])

    def _namesakes(self, plane: Plane, lost: Mask, name: Ints, *rest: Ints) -> Ints:
        """For each kernel, the row from which to take its module and instruction.

        That is its own row, unless its launch was lost. Then it is that of a kernel of the same
        name, if all kernels of that name belong to one instruction.
        """
        like = np.arange(len(plane))
        asked = np.flatnonzero(
            lost & plane.named(lambda event: gpu_work.kind_of(event) == Kind.KERNEL)
        )
        known = np.flatnonzero(~lost & np.isin(plane.type, plane.type[asked]))
        known = known[
            number_groups(plane.type[known], *(column[known] for column in (name, *rest)))[1]
        ]
        is_sole = np.bincount(plane.type[known])[plane.type[known]] == 1
        known = known[is_sole & (name[known] != 0)]
        found = match(plane.type[known], plane.type[asked])
        like[asked[found != NONE]] = known[found[found != NONE]]
        self._executions.recording.diagnostics.add(
            "instruction_inferred",
            "The GPU's tracer lost the launch of some kernels, and with it their instruction. Each "
            "counts under the one instruction that ran kernels of its name; its time is measured.",
            int((found != NONE).sum()),
        )
        return like

    def _launch_times(self, plane: Plane, rows: Ints) -> Ints:
        """Estimate when these kernels were launched.

        Ids rise with time, so a launch that the tracer lost lies beside the nearest id.
        """
        ids, known = plane.number("correlation_id")[rows], self._call_ids
        if not len(known):
            return plane.start[rows]
        after = np.minimum(np.searchsorted(known, ids), len(known) - 1)
        before = np.maximum(after - 1, 0)
        nearest = np.where(abs(known[before] - ids) < abs(known[after] - ids), before, after)
        is_recorded = ids >= known[0] - 1
        return np.where(is_recorded, self._host.start[self._calls[nearest]], plane.start[rows])

    def _span_at(self, name: Ints, time: Ints) -> Ints:
        """Find the latest host span of each named module that began before the given time.

        ROCm's launch calls are on lines of their own, so only time ties them to a module.
        """
        spans = np.flatnonzero(self._module_of)
        found = latest_before(self._module_of[spans], self._host.start[spans], name, time)
        return look_up(spans, found)

    def _operators(self, plane: Plane, rows: Ints, module: Ints, instruction: Ints) -> Ints:
        recording, modules = self._executions.recording, self._executions.modules
        keys = (module, plane.type[rows], instruction, plane.text("name")[rows])
        group, first = number_groups(*keys)
        texts = list(recording.strings)
        distinct = [
            (
                modules[number],
                plane.types[kernel].name.removesuffix(".kd"),
                texts[op],
                texts[origin],
            )
            for number, kernel, op, origin in zip(
                *(column[first].tolist() for column in keys), strict=True
            )
        ]
        kernels = defaultdict(set)
        for owner, kernel, _, _ in distinct:
            kernels[owner].add(kernel)
        found = [self._operator(*key, kernels) for key in distinct]
        return np.array([recording.operators[operator] for operator in found], np.int32)[group]

    def _operator(
        self, module: Module, kernel: str, name: str, op_name: str, ran: Mapping[Module, set[str]]
    ) -> Operator:
        is_buffer = name.startswith("command_buffer") or module.opcode(name) in CONTROL_FLOW
        if name and not is_buffer:
            return module.operator(name, op_name=op_name)
        self._executions.recording.diagnostics.add(
            "command_buffer",
            "Kernels that ran in a CUDA graph do not name their instruction, so they were matched "
            "by their own names. Identical fusions share one row, under the layer that holds them "
            f'all, and library kernels have the type "{_UNKNOWN_INSTRUCTION}". For exact layers, '
            "record with XLA_FLAGS=--xla_gpu_enable_command_buffer= (an empty value).",
        )
        return module.operator_of_kernel(kernel, ran[module]) or module.operator(
            kernel, _UNKNOWN_INSTRUCTION
        )
