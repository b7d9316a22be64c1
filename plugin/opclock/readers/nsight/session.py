"""Reads an export's kernels, copies, runtime calls and devices."""

from collections.abc import Callable
from functools import cache, partial

from opclock.columns.arrays import NONE
from opclock.decode.sqlite_tables import Database
from opclock.io.source import Source
from opclock.model.devices import Device
from opclock.model.events import Flag, Kind
from opclock.model.operators import HOST, Lane
from opclock.model.recording import Recording
from opclock.readers.common.gpu_process import as_ranks, kernel_label, known_ids, lane_column
from opclock.readers.common.labels import Label, classify
from opclock.readers.nsight.processes import ID_BITS, Processes, stream_lane
from opclock.readers.nsight.ranges import add_ranges
from opclock.readers.nsight.waits import add_waits
from opclock.readers.pytorch.args import count_or_none
from opclock.readers.pytorch.host import runtime_label

_CUPTI = "CUPTI_ACTIVITY_KIND_"
_COPY_KINDS = {
    1: ("HtoD", Kind.H2D), 2: ("DtoH", Kind.D2H), 3: ("HtoA", Kind.H2D), 4: ("AtoH", Kind.D2H),
    5: ("AtoA", Kind.D2D), 6: ("AtoD", Kind.D2D), 7: ("DtoA", Kind.D2D), 8: ("DtoD", Kind.D2D),
    9: ("HtoH", Kind.OTHER_COPY), 10: ("PtoP", Kind.D2D), 11: ("unified HtoD", Kind.H2D),
    12: ("unified DtoH", Kind.D2H), 13: ("unified DtoD", Kind.D2D),
}  # fmt: skip
_MEMORY_KINDS = {0: "Pageable", 1: "Pinned", 2: "Device", 3: "Array", 4: "Managed", 5: "Device"}
_HOST_MEMORY = {0: Flag.PAGEABLE, 1: Flag.PINNED}


def read_session(source: Source, format: str, database: Database) -> list[Recording]:
    starts = database.rows("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"])
    origin_ns = count_or_none(starts[0][0]) if starts else None
    processes = Processes(database, lambda: Recording(source.path, format, origin_ns))
    _add_kernels(processes)
    graph = database.column(f"{_CUPTI}GRAPH_TRACE", "graphId")
    graph_count = _add_work(processes, "GRAPH_TRACE", _graph_label, graph)
    kinds = (database.column(f"{_CUPTI}MEMCPY", f"{part}Kind") for part in ("copy", "src", "dst"))
    _add_work(processes, "MEMCPY", _copy_label, *kinds)
    _add_work(processes, "MEMSET", lambda _: Label(Kind.OTHER_COPY, "Memset"), "null")
    _add_runtime_calls(processes)
    _add_overhead(processes)
    unclosed_count = add_ranges(processes)
    recordings = as_ranks(source, processes.recordings)
    if not recordings:
        raise source.error(
            "it holds no CUDA or NVTX events. If it is from Nsight Systems, record with "
            "'nsys profile --trace cuda,nvtx'."
        )
    add_waits(processes)
    for process, recording in processes.recordings.items():
        recording.devices = _devices(database, process % (1 << ID_BITS), recording)
        # A report and its export may be opened together.
        if origin_ns is not None:
            recording.fingerprint = f"nsight {origin_ns} {process} {recording.event_count}"
    recordings[0].diagnostics.add(
        "graph_traced_whole",
        f"{source.path}: each launch of a CUDA graph counts as one kernel, with any idle time "
        "inside it. To see its kernels, record with 'nsys profile --cuda-graph-trace node'.",
        graph_count,
    )
    recordings[0].diagnostics.add(
        "range_not_closed",
        f"{source.path} has NVTX ranges with no end, which are left out. "
        "Pop each range before the recording stops.",
        unclosed_count,
    )
    return recordings


def _add_kernels(processes: Processes) -> None:
    @cache
    def label(name: int, grid: int, block: int, registers: int, shared_memory: int) -> Label:
        text = processes.string(name) or "(unnamed)"
        return kernel_label(text, _unpacked(grid), _unpacked(block), registers, shared_memory)

    column = partial(processes.database.column, f"{_CUPTI}KERNEL")
    # One packed value is read sooner than three. CUDA limits y and z to 16 bits.
    grid, block = (
        f"({column(part + 'X')} << 32) + ({column(part + 'Y')} << 16) + {column(part + 'Z')}"
        for part in ("grid", "block")
    )
    shared_memory = f"{column('staticSharedMemory')} + {column('dynamicSharedMemory')}"
    name, registers = column("demangledName", "shortName"), column("registersPerThread")
    _add_work(processes, "KERNEL", label, name, grid, block, registers, shared_memory)


def _unpacked(sizes: int) -> tuple[int, ...]:
    return (NONE,) if sizes < 0 else (sizes >> 32, sizes >> 16 & 0xFFFF, sizes & 0xFFFF)


def _graph_label(graph: int) -> Label:
    return Label(Kind.KERNEL, "CUDA graph" if graph == NONE else f"CUDA graph {graph}")


def _copy_label(copy_kind: int, origin: int, target: int) -> Label:
    direction, kind = _COPY_KINDS.get(copy_kind, ("", Kind.OTHER_COPY))
    name = f"Memcpy {direction}".strip()
    if origin in _MEMORY_KINDS and target in _MEMORY_KINDS:
        name += f" ({_MEMORY_KINDS[origin]} -> {_MEMORY_KINDS[target]})"
    host_side = {Kind.H2D: origin, Kind.D2H: target}.get(kind, NONE)
    return Label(kind, name, flags=_HOST_MEMORY.get(host_side, 0))


def _add_work(processes: Processes, kind: str, label: Callable[..., Label], *keys: str) -> int:
    """Add a table of device work, labelled by these expressions. Returns its number of rows."""
    database, table, count = processes.database, _CUPTI + kind, 0
    optional = {"owner": "globalPid", "correlation": "correlationId", "bytes": "bytes"}
    optional |= {key: key for key in ("deviceId", "streamId")}
    numbers = {name: database.column(table, column) for name, column in optional.items()}
    numbers |= {"start": "start", "duration": "end - start"} | {key: key for key in keys}
    for batch, _ in database.batches(table, numbers):
        count += len(batch["start"])
        for recording, rows in processes.split(batch):
            columns = classify(recording, label, *(rows[key] for key in keys))
            if kind in ("MEMCPY", "MEMSET"):
                columns["value"] = rows["bytes"]
            recording.extend(
                rows["start"],
                duration=rows["duration"],
                lane=lane_column(recording, stream_lane, rows["deviceId"], rows["streamId"]),
                correlation=known_ids(rows["correlation"]),
                **columns,
            )
    return count


def _add_runtime_calls(processes: Processes) -> None:
    def label(name: int) -> Label:
        # As in `cudaMalloc_v3020`: the CUDA release that brought the call.
        function, _, version = (text := processes.string(name)).rpartition("_v")
        return runtime_label(function if len(version) > 3 and version.isdigit() else text)

    database, table = processes.database, f"{_CUPTI}RUNTIME"
    numbers = {"start": "start", "duration": "end - start", "owner": "globalTid", "name": "nameId"}
    numbers["correlation"] = database.column(table, "correlationId")
    for batch, _ in database.batches(table, numbers):
        for recording, rows in processes.split(batch):
            recording.extend(
                rows["start"],
                duration=rows["duration"],
                lane=processes.thread_lanes(recording, rows["owner"]),
                correlation=known_ids(rows["correlation"]),
                **classify(recording, label, rows["name"]),
            )


def _add_overhead(processes: Processes) -> None:
    def label(name: int) -> Label:
        return Label(Kind.BOOKKEEPING, processes.string(name))

    database, table = processes.database, f"{_CUPTI}OVERHEAD"
    numbers = {"start": "start", "duration": "end - start", "owner": "globalTid"}
    numbers["name"] = database.column(table, "nameId")
    numbers["correlation"] = database.column(table, "correlationId")
    for batch, _ in database.batches(table, numbers):
        for recording, rows in processes.split(batch):
            recording.extend(
                rows["start"],
                duration=rows["duration"],
                lane=recording.lanes[Lane("Driver and profiler overhead", nests=False)],
                correlation=known_ids(rows["correlation"]),
                **classify(recording, label, rows["name"]),
            )


def _devices(database: Database, pid: int, recording: Recording) -> list[Device]:
    """Describe each device that has a lane."""
    fields = ("name", "totalMemory", "smCount", "computeMajor", "computeMinor", "memoryBandwidth")
    gpus = {row[0]: row[1:] for row in database.rows("TARGET_INFO_GPU", ("id", *fields))}
    # A process numbers only the GPUs that are visible to it.
    visible = database.rows("TARGET_INFO_CUDA_DEVICE", ("pid", "cudaId", "gpuId"))
    by_name = {f"GPU:{index}": gpus.get(gpu) for owner, index, gpu in visible if owner == pid}
    models = set(gpus.values())
    only_model = models.pop() if len(models) == 1 else None
    devices = []
    for name in dict.fromkeys(lane.device for lane in recording.lanes if lane.device != HOST):
        if found := by_name.get(name) or only_model:
            memory, cores, major, minor, bandwidth = map(count_or_none, found[1:])
            capability = None if major is None else (major, minor or 0)
            model, peak = str(found[0] or ""), float(bandwidth) if bandwidth else None
            devices.append(Device(name, model, memory, cores, capability, peak_bytes_per_s=peak))
    return devices
