"""A device profile as columns, whichever file it came from, and how it becomes events."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, number_groups
from opclock.model.arguments import Arguments
from opclock.model.devices import Device
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Interner, Recording, string_table
from opclock.readers.common.chips import nominal_clock_hz
from opclock.readers.common.labels import Label, classify
from opclock.readers.neuron.profile_folder import node_of

ENGINES = ("Tensor", "Scalar", "GpSimd", "Vector", "Sync")
"""The engines' names, in the order of their numbers."""
SEMAPHORE_WAIT = "EVENT_SEMAPHORE"

_SPELLINGS = {engine.lower(): engine for engine in ENGINES} | {
    "tensormatrix": "Tensor",
    "": "Unknown engine",
}
_NO_NAME = ("", "unknown", "_unknown_")
_HLO = re.compile(r"%?(\S+)\s*=.*?([\w-]+)\(.*", re.DOTALL)
_NUMBERING = re.compile(r"(?:[._]\d+|\[\d+\])+$")
_RANK = re.compile(r"(?<![a-z])rank[-_]?(\d{1,5})(?!\d)")
_LOGICAL_CORE = re.compile(r"_v?nc_(\d+)")
_FINGERPRINTED = 16


class Instructions(NamedTuple):
    """Parallel columns. Times are nanoseconds, and text is given as indexes into ``texts``."""

    start: Ints
    duration: Ints
    core: Ints
    engine: Ints
    opcode: Ints
    layer: Ints
    hlo: Ints
    backend: Ints


class Packets(NamedTuple):
    """DMA within the device."""

    start: Ints
    duration: Ints
    core: Ints
    queue: Ints
    variable: Ints
    size: Ints


class Execution(NamedTuple):
    start: int
    end: int
    uuid: str
    device_time: int = NONE
    """What the device's own clock read at the execution's start, in nanoseconds."""


@dataclass
class DeviceProfile:
    recording: Recording
    named_after: str
    """The file or folder whose name may tell the node, the rank and the logical core."""
    instance_type: str = ""
    texts: Interner[str] = field(default_factory=string_table)
    instructions: list[Instructions] = field(default_factory=list)
    packets: list[Packets] = field(default_factory=list)
    executions: list[Execution] = field(default_factory=list)


def device_name(logical_core: int) -> str:
    return f"neuron:{max(logical_core, 0)}"


def core_number(subgraph: str) -> int:
    """The physical core of a subgraph: ``sg01`` runs on the second one of its logical core."""
    digits = re.search(r"\d{1,4}", subgraph)
    return int(digits[0]) if digits else 0


def known(name: str) -> str:
    """The name, or an empty string if it is one of the vendor's placeholders for no name."""
    return "" if name.lower() in _NO_NAME else name


def to_recording(profile: DeviceProfile) -> Recording:
    recording = profile.recording
    if not any(len(batch.start) for batch in profile.instructions):
        return recording
    name = os.path.basename(profile.named_after)
    logical_core, rank = _LOGICAL_CORE.search(name), _RANK.search(name.lower())
    device = device_name(int(logical_core[1]) if logical_core else 0)
    recording.rank, recording.inside_calls = int(rank[1]) if rank else None, True
    executions = sorted(profile.executions)
    programs = [
        node_of(name) or execution.uuid or name.partition(".")[0] for execution in executions
    ]
    _add_executions(profile, executions, programs, device)
    opens = np.array([execution.start for execution in executions])
    program = np.array([profile.texts[program_name] for program_name in programs])
    texts = list(profile.texts)

    def execution_of(start: Ints) -> Ints:
        return np.maximum(np.searchsorted(opens, start, "right") - 1, 0)

    def lanes_of(core: Ints, engine: Ints) -> Ints:
        group, first = number_groups(core, engine)
        names = [f"{_engine(texts[engine[row]])} (core {core[row]})" for row in first]
        return np.array(
            [recording.lanes[Lane(lane_name, device, nests=False)] for lane_name in names]
        )[group]

    work = Instructions(*map(np.concatenate, zip(*profile.instructions, strict=True)))
    if profile.instance_type:
        recording.devices = [Device(device, profile.instance_type, cores=len(np.unique(work.core)))]
    execution = execution_of(work.start)
    recording.extend(
        work.start,
        duration=work.duration,
        lane=lanes_of(work.core, work.engine),
        correlation=execution,
        **classify(
            recording,
            lambda *ids: _label(*(texts[text_id] for text_id in ids)),
            *(program[execution], work.engine, work.opcode, work.layer, work.hlo, work.backend),
        ),
    )
    recording.fingerprint = _fingerprint(executions[0], work)
    recording.diagnostics.add(
        "waits_included",
        f"{recording.path}: the opcode of some instructions is unknown, so semaphore waits cannot "
        "be told from work, and the times include waits. Export the profile as JSON, or keep the "
        "NTFF unaltered and put its NEFF beside it.",
        int((work.opcode == 0).sum()),
    )
    if any(len(batch.start) for batch in profile.packets):
        dma = Packets(*map(np.concatenate, zip(*profile.packets, strict=True)))
        columns = classify(
            recording,
            lambda *ids: _dma_label(*(texts[text_id] for text_id in ids)),
            dma.queue,
            dma.variable,
        )
        texts.append("DMA")
        recording.extend(
            dma.start,
            duration=dma.duration,
            lane=lanes_of(dma.core, np.full(len(dma.core), len(texts) - 1)),
            correlation=execution_of(dma.start),
            **columns | {"value": dma.size},
        )
    return recording


def _add_executions(
    profile: DeviceProfile, executions: list[Execution], programs: list[str], device: str
) -> None:
    recording = profile.recording
    clock_hz = nominal_clock_hz(profile.instance_type)
    for number, (execution, program) in enumerate(zip(executions, programs, strict=True)):
        duration = execution.end - execution.start
        facts = [execution.uuid, profile.instance_type]
        if clock_hz:
            facts.append(f"({int(duration * clock_hz / 1e9):,} cycles at {clock_hz / 1e9:g} GHz)")
        began = None if execution.device_time == NONE else int(execution.device_time)
        recording.add(
            recording.lanes[Lane("Executions", device, nests=False)],
            execution.start,
            duration,
            Kind.EXECUTION,
            program,
            detail=" ".join(filter(None, facts)),
            arguments=Arguments(program_id=execution.uuid, device_clock_ns=began),
            correlation=number,
        )


def _engine(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name)


def _label(program: str, engine: str, opcode: str, layer: str, hlo: str, backend: str) -> Label:
    if opcode.upper() == SEMAPHORE_WAIT:
        name = "Semaphore wait"
        waiting = Operator(name, SEMAPHORE_WAIT, program, scope="", phase="other", in_graph=False)
        return Label(Kind.STALL, name, waiting, detail=known(layer) or backend)
    parsed = _HLO.fullmatch(hlo)
    hlo_name = parsed[1] if parsed else known(hlo)
    if layer := known(layer).strip("/"):
        leaf = layer.rpartition("/")[2].removesuffix(f"_{hlo_name}")
        operator = Operator(layer, _NUMBERING.sub("", leaf) or leaf, program)
    elif hlo_name:
        type = parsed[2] if parsed else _NUMBERING.sub("", hlo_name)
        operator = Operator(hlo_name, type, program, scope="", in_graph=False)
    else:
        type = opcode or f"{_engine(engine)} instruction"
        operator = Operator(backend or type, type, program, scope="", in_graph=False)
    detail = ", ".join(part for part in (opcode, backend, hlo) if part and part != operator.name)
    return Label(Kind.KERNEL, operator.name, operator, detail=detail)


def _dma_label(queue: str, variable: str) -> Label:
    detail = f"DMA within the device, on a queue of type {queue or 'unknown'}"
    return Label(Kind.DEVICE_NOTE, known(variable) or "DMA", detail=detail)


def _fingerprint(execution: Execution, work: Instructions) -> str:
    """Identify a capture by a hash of the times of its longest instructions.

    Exports of one capture differ by a few short instructions at the edges, so those are left out.
    """
    shortest = np.sort(work.duration)[-_FINGERPRINTED:][0]
    rows = np.flatnonzero(work.duration >= shortest)
    times = np.column_stack([work.start[rows] - execution.start, work.duration[rows]])
    digest = hashlib.sha256(np.unique(times.astype(np.int64), axis=0).tobytes()).hexdigest()
    return f"neuron:{execution.uuid}:{digest}"
