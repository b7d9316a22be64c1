"""Instructions that XLA ran on the host's own threads."""

import numpy as np

from opclock.columns.arrays import NONE, Ints, latest_before, look_up, match, number_groups
from opclock.model.events import Kind
from opclock.model.operators import HOST, Lane
from opclock.readers.common.labels import Label, classify
from opclock.readers.xplane.spans import has_inner
from opclock.readers.xplane.xla.dataflow import CONTROL_FLOW
from opclock.readers.xplane.xla.executions import Executions, Runs

_NOTABLE_SHARE = 0.1


def add_cpu_instructions(executions: Executions) -> None:
    host, recording = executions.host, executions.recording
    plane = host.plane
    # A GPU's launch calls name their instruction too.
    rows = np.flatnonzero(plane.has("hlo_op") & ~plane.has("correlation_id"))
    name = plane.text("hlo_op")[rows]
    if not len(rows):
        return
    module = executions.modules_named(
        plane.text("hlo_module")[rows], plane.number("program_id")[rows]
    )
    start, end = plane.start[rows], _true_ends(executions, rows)
    anchor = executions.launches.executes.outermost(rows)
    ordinal = np.maximum(plane.number("device_ordinal")[rows], 0)
    correlation = np.empty(len(rows), np.int64)
    for device in np.unique(ordinal).tolist():
        own = np.flatnonzero(ordinal == device)
        run = _runs(executions, rows[own], module[own], anchor[own])
        runs = Runs.around(run, module[own], start[own], end[own], anchor[own])
        lane = f"XLA modules on CPU device {device}" if device else "XLA modules"
        correlation[own] = executions.add(runs, HOST, lane)[run]
    texts = list(recording.strings)

    def label_of(module: int, name: int, encloses: int) -> Label:
        owner, instruction = executions.modules[module], texts[name]
        # A small loop is compiled into one piece, and then it is the work itself.
        if encloses and owner.opcode(instruction) in CONTROL_FLOW:
            return Label(Kind.DEVICE_NOTE, instruction)
        operator, arguments = owner.operator(instruction), owner.arguments(instruction)
        return Label(Kind.INNER_CPU, instruction, operator, arguments=arguments)

    instruction, _ = number_groups(module, name)
    encloses = np.isin(instruction, instruction[has_inner(plane, rows)])
    lines, line = np.unique(plane.line[rows], return_inverse=True)
    lanes = [recording.lanes[Lane(f"XLA on {host.threads[index]}", nests=False)] for index in lines]
    recording.extend(
        start,
        duration=end - start,
        lane=np.array(lanes, np.int32)[line],
        correlation=correlation,
        **classify(recording, label_of, module, name, encloses.astype(np.int8)),
    )
    host.drop(rows)


def _true_ends(executions: Executions, rows: Ints) -> Ints:
    """The end time of each instruction.

    An instruction that hands its work to a thread pool goes on until its end marker.
    """
    plane = executions.host.plane
    markers = np.flatnonzero(plane.named(lambda name: name.startswith("end: ")) & plane.has("_c"))
    executions.host.drop(markers)
    marker = look_up(markers, match(executions.launches.producer[markers], rows))
    executions.recording.diagnostics.add(
        "unfinished_instructions",
        f"{executions.recording.path}: XLA instructions have no end marker, so their times may "
        "be too low. Block on the results before profiling ends.",
        int(((marker == NONE) & plane.has("_p")[rows]).sum()),
    )
    end: Ints = np.maximum(plane.end[rows], look_up(plane.start, marker))
    beyond = end - plane.end[rows]
    if beyond.sum() > _NOTABLE_SHARE * plane.duration[rows].sum():
        executions.recording.diagnostics.add(
            "instructions_queued",
            "XLA's CPU instructions that hand their work to a thread pool count until it is done, "
            "which includes queueing behind other instructions. Read their times as upper bounds; "
            "the timeline shows what ran beside them.",
            int((beyond > 0).sum()),
        )
    return end


def _runs(executions: Executions, rows: Ints, module: Ints, anchor: Ints) -> Ints:
    """Number the runs. JAX gives each an id; TensorFlow begins each inside its own call."""
    plane = executions.host.plane
    run_id, start = plane.number("run_id")[rows], plane.start[rows]
    has_id = (run_id != NONE) & (run_id != 0)
    inside = np.flatnonzero(anchor != NONE)
    latest = latest_before(module[inside], plane.start[anchor[inside]], module, start)
    call = np.where(anchor != NONE, anchor, look_up(anchor[inside], latest))
    key = np.where(has_id, run_id, call)
    rest = ~has_id & (call == NONE)
    key[rest] = executions.runs_by_repetition(module[rest], plane.type[rows[rest]], start[rest])
    return number_groups(module, has_id + 2 * rest, key)[0]
