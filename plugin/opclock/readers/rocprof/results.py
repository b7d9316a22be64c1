"""Turns the records of each process into events."""

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints, latest_before, look_up, match
from opclock.io.source import Source
from opclock.model.collectives import collective_type
from opclock.model.devices import Device
from opclock.model.diagnostics import Diagnostics
from opclock.model.events import Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording, string_table
from opclock.readers.common import gpu_work
from opclock.readers.common.gpu_process import as_ranks, kernel_label, known_ids, lane_column
from opclock.readers.common.labels import Label, classify
from opclock.readers.markers import marker_label, without_ids
from opclock.readers.pytorch.host import runtime_label
from opclock.readers.rocprof.records import Process, Symbol, stream_processes

_GPU = 2
_DIRECTIONS = {Kind.H2D: "Memcpy HtoD", Kind.D2H: "Memcpy DtoH", Kind.D2D: "Memcpy DtoD"}

_Columns = dict[str, Ints]


def read_results(source: Source) -> list[Recording]:
    diagnostics = Diagnostics()
    processes: dict[int, Recording] = {}
    for process in stream_processes(source, diagnostics):
        if process.batches:
            pid = process.pids[0] if process.pids else 0
            # Results that were merged from several machines may repeat a pid.
            pid = max(processes) + 1 if pid in processes else pid
            processes[pid] = _recording_of(source, process)
    recordings = as_ranks(source, processes)
    for first in recordings[:1]:
        first.diagnostics.extend(diagnostics)
    return recordings


def _recording_of(source: Source, process: Process) -> Recording:
    recording = Recording(source.path, "rocprofv3")
    agents = [agent for agent in process.agents if agent.type == _GPU]
    gpus = {
        agent.id.handle: f"GPU:{at if (stated := agent.logical_node_type_id) == NONE else stated}"
        for at, agent in enumerate(agents)
    }
    hip, rccl = process.take("hip_api"), process.take("rccl_api")
    dispatches = process.take("kernel_dispatch")
    dispatches["rccl kind"], dispatches["rccl operation"] = _rccl_calls(dispatches, hip, rccl)
    _add_dispatches(recording, process, dispatches, gpus)
    _add_copies(recording, process, gpus)
    for calls in (hip, rccl):
        _add_calls(recording, process, calls)
    _add_markers(recording, process)
    used = {lane.device for lane in recording.lanes}
    recording.devices = [
        Device(gpus[agent.id.handle], agent.product_name, cores=agent.cu_count)
        for agent in agents
        if gpus[agent.id.handle] in used
    ]
    return recording


def _extend(recording: Recording, records: _Columns, **columns: Ints | int) -> None:
    recording.extend(records["start"], duration=records["end"] - records["start"], **columns)


def _rccl_calls(dispatches: _Columns, hip: _Columns, rccl: _Columns) -> tuple[Ints, Ints]:
    """The kind and operation of the RCCL call within which each kernel was launched, or NONE."""
    call = match(rccl["id"], known_ids(dispatches["id"]))
    if len(rccl["id"]) and len(hip["id"]):
        launch = match(hip["id"], known_ids(dispatches["id"]))
        at = look_up(hip["start"], launch)
        around = latest_before(rccl["thread"], rccl["start"], look_up(hip["thread"], launch), at)
        call = np.where((launch != NONE) & (look_up(rccl["end"], around) >= at), around, call)
    return look_up(rccl["kind"], call), look_up(rccl["operation"], call)


def _add_dispatches(
    recording: Recording, process: Process, records: _Columns, gpus: dict[int, str]
) -> None:
    symbols = {symbol.kernel_id: symbol for symbol in process.symbols}

    def label(kernel: int, shared_memory: int, kind: int, operation: int, *sizes: int) -> Label:
        symbol = symbols.get(kernel) or Symbol()
        name = symbol.formatted_kernel_name or symbol.kernel_name or f"Kernel {kernel}"
        # The grid is recorded in work-items, where CUDA and HIP count blocks.
        grid = tuple(
            -(-items // size) if items > 0 and size > 0 else NONE
            for items, size in zip(sizes[:3], sizes[3:], strict=True)
        )
        vector = symbol.arch_vgpr_count
        registers = NONE if vector == NONE else vector + symbol.accum_vgpr_count
        found = kernel_label(name, grid, sizes[3:], registers, shared_memory)
        # RCCL runs every collective in one generic kernel, so only its call tells which.
        if found.kind == Kind.COLLECTIVE and collective_type(
            call := _operation(process, kind, operation)
        ):
            return found._replace(arguments=replace(found.arguments, collective=call))
        return found

    def lane(agent: int, queue: int) -> Lane:
        # HIP spreads hundreds of streams over a few hardware queues.
        return Lane(f"Queue {queue}", gpus.get(agent, f"GPU:{agent}"), nests=False)

    keys = (records[name] for name in ("kernel", "shared_memory", "rccl kind", "rccl operation"))
    sizes = (records[f"{part} {axis}"] for part in ("grid", "workgroup") for axis in "xyz")
    _extend(
        recording,
        records,
        lane=lane_column(recording, lane, records["agent"], records["queue"]),
        correlation=known_ids(records["id"]),
        **classify(recording, label, *keys, *sizes),
    )


def _add_copies(recording: Recording, process: Process, gpus: dict[int, str]) -> None:
    def label(kind: int, operation: int) -> Label:
        direction = gpu_work.copy_kind(_operation(process, kind, operation).replace("_", ""))
        return Label(direction, _DIRECTIONS.get(direction, "Memcpy"))

    def lane(origin: int, target: int) -> Lane:
        device = gpus.get(origin) or gpus.get(target) or next(iter(gpus.values()), "GPU:0")
        return Lane("Copies", device, nests=False)

    records = process.take("memory_copy")
    columns = classify(recording, label, records["kind"], records["operation"])
    _extend(
        recording,
        records,
        lane=lane_column(recording, lane, records["origin"], records["target"]),
        correlation=known_ids(records["id"]),
        **columns | {"value": records["bytes"]},
    )


def _add_calls(recording: Recording, process: Process, records: _Columns) -> None:
    def label(kind: int, operation: int) -> Label:
        return runtime_label(_operation(process, kind, operation))

    _extend(
        recording,
        records,
        lane=lane_column(recording, _thread_lane, records["thread"]),
        correlation=known_ids(records["id"]),
        **classify(recording, label, records["kind"], records["operation"]),
    )


def _add_markers(recording: Recording, process: Process) -> None:
    records = process.take("marker_api")
    calls = zip(records["kind"].tolist(), records["operation"].tolist(), strict=True)
    is_range = np.array(["Range" in _operation(process, *call) for call in calls], np.bool_)
    if not is_range.any():
        return
    records = {name: column[is_range] for name, column in records.items()}
    messages = {marker.key: marker.value.replace("\0", "") for marker in process.markers}
    plain, sequence = without_ids(
        "\0".join(messages.get(key) or "(unnamed)" for key in records["id"].tolist())
    )
    texts = string_table()
    text = np.array([texts[message] for message in plain], np.int32)
    names = list(texts)
    _extend(
        recording,
        records,
        lane=lane_column(recording, _thread_lane, records["thread"]),
        sequence=sequence,
        **classify(recording, lambda index: marker_label(names[index]), text),
    )


def _thread_lane(thread: int) -> Lane:
    return Lane(f"Thread {thread}")


def _operation(process: Process, kind: int, operation: int) -> str:
    """The name of a record's function or direction, from the file's own table."""
    names = process.kinds[kind].operations if 0 <= kind < len(process.kinds) else []
    return names[operation] if 0 <= operation < len(names) else f"Operation {operation}"
