"""Constructs files in the layouts of Nsight Systems and rocprofv3. Nothing here was recorded.

Run it to write ``samples/nsight-constructed.sqlite`` and ``samples/rocprof-constructed.json``.
Times are given in microseconds.
"""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

US = 1000
CUPTI = "CUPTI_ACTIVITY_KIND_"


def global_id(pid, thread=0):
    return 1 << 48 | pid << 24 | thread


class Export:
    """As in a real export, a table exists only if it has rows."""

    def __init__(self, pid=7):
        self.pid, self.strings, self.tables = pid, {}, defaultdict(list)
        self.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=1_700_000_000 * 10**9)

    def add(self, table, **row):
        self.tables[table].append(row)

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def _timed(self, table, start, end, **row):
        self.add(table, start=start * US, end=end and end * US, **row)

    def range(self, text, start, end, thread=1, **row):
        row = {"eventType": 59, "text": text, "textId": None, "domainId": 0} | row
        self._timed("NVTX_EVENTS", start, end, globalTid=global_id(self.pid, thread), **row)

    def domain(self, name, number):
        self.range(name, 0, None, eventType=75, domainId=number)

    def call(self, name, start, end, correlation, thread=1, table="RUNTIME"):
        ids = {"globalTid": global_id(self.pid, thread), "correlationId": correlation}
        self._timed(CUPTI + table, start, end, nameId=self.string(name), **ids)

    def on_stream(self, table, start, end, correlation, stream=7, **row):
        ids = {"globalPid": global_id(self.pid), "correlationId": correlation, "streamId": stream}
        self._timed(CUPTI + table, start, end, deviceId=0, **ids, **row)

    def kernel(self, name, start, end, correlation, stream=7, **row):
        name = self.string(name)
        self.on_stream("KERNEL", start, end, correlation, stream, demangledName=name, **row)

    def launch(self, name, at, start, end, correlation, stream=7, thread=1, **row):
        self.call("cudaLaunchKernel_v7000", at, at + 2, correlation, thread)
        self.kernel(name, start, end, correlation, stream, **row)

    def save(self, path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("pragma page_size = 1024")
            database.execute("create table StringIds (id integer primary key, value text)")
            strings = [(number, text) for text, number in self.strings.items()]
            database.executemany("insert into StringIds values (?, ?)", strings)
            for table, rows in self.tables.items():
                names = list(dict.fromkeys(name for row in rows for name in row))
                database.execute(f"create table {table} ({', '.join(names)})")
                database.executemany(
                    f"insert into {table} values ({', '.join('?' * len(names))})",
                    [[row.get(name) for name in names] for row in rows],
                )
        return path


def training_export(operator="aten::mm", pid=7):
    """Two steps: a copy, a matmul inside a region, its gradient on another thread, and a wait."""
    export = Export(pid)
    export.add("ThreadNames", nameId=export.string("python"), globalTid=global_id(pid, 1))
    export.add("TARGET_INFO_CUDA_DEVICE", pid=pid, cudaId=0, gpuId=1)
    export.add("TARGET_INFO_GPU", id=0, name="NVIDIA T4", smCount=40)
    export.add("TARGET_INFO_GPU", id=1, name="NVIDIA H100 80GB HBM3", smCount=132, computeMajor=9)
    geometry = {"gridX": 8, "gridY": 2, "gridZ": 1, "blockX": 128, "blockY": 1, "blockZ": 1}
    geometry |= {"registersPerThread": 64, "staticSharedMemory": 16, "dynamicSharedMemory": 1024}
    for step in (0, 1):
        at, first = 1000 + step * 500, 10 * step + 1
        export.range(f"iteration {step}", at, at + 500)
        export.range(f"aten::copy_, op_id = {first}", at + 5, at + 20)
        export.call("cudaMemcpyAsync_v3020", at + 10, at + 15, first)
        copy = {"bytes": 4096, "copyKind": 1, "srcKind": 1, "dstKind": 2}
        export.on_stream("MEMCPY", at + 20, at + 50, first, **copy)
        export.range(f"head, op_id = {first + 1}, sizes = []", at + 25, at + 70)
        inputs = f"sizes = [[64, 32], [32, 16]], input_op_ids = [({first},0), (0,-1)]"
        export.range(f"{operator}, seq = {step}, op_id = {first + 2}, {inputs}", at + 30, at + 60)
        export.launch("sgemm", at + 40, at + 50, at + 150, first + 1, **geometry)
        export.range(f"MmBackward0, seq = {step}, op_id = {first + 3}", at + 80, at + 120, thread=2)
        export.launch("sgemm", at + 90, at + 150, at + 350, first + 2, thread=2, **geometry)
        export.call("cudaStreamSynchronize_v3020", at + 130, at + 355, first + 3)
        export.on_stream("SYNCHRONIZATION", at + 131, at + 354, first + 3, eventId=2**32 - 1)
    return export


_KINDS = {
    "HIP_RUNTIME_API": ["hipLaunchKernel", "hipMemcpyAsync", "hipStreamSynchronize"],
    "MARKER_CORE_RANGE_API": ["roctxMarkA", "roctxThreadRangeA"],
    "MEMORY_COPY": ["MEMORY_COPY_HOST_TO_DEVICE", "MEMORY_COPY_DEVICE_TO_HOST"],
    "RCCL_API": ["ncclAllReduce"],
    "KERNEL_DISPATCH": ["KERNEL_DISPATCH_COMPLETE"],
}


def _record(operation, start, end, correlation, **more):
    kind, names = next(found for found in enumerate(_KINDS.values()) if operation in found[1])
    return {
        "size": 64,
        "kind": kind,
        "operation": names.index(operation),
        "thread_id": 5,
        "correlation_id": {"internal": correlation, "external": 0},
        "start_timestamp": 10**13 + start * US,
        "end_timestamp": 10**13 + end * US,
        **more,
    }


def _dispatch(kernel, start, end, correlation):
    info = {"size": 72, "agent_id": {"handle": 22}, "queue_id": {"handle": 3}, "kernel_id": kernel}
    info |= {"group_segment_size": 512, "workgroup_size": {"x": 256, "y": 1, "z": 1}}
    info |= {"grid_size": {"x": 1000, "y": 2, "z": 1}}
    return _record("KERNEL_DISPATCH_COMPLETE", start, end, correlation, dispatch_info=info)


def rocprof_process(operator="aten::mm", pid=5):
    """One step: a copy, a matmul, an all-reduce and a wait."""
    markers = {1: "step 3", 2: f"{operator}, op_id = 9, sizes = [[8, 4], [4, 2]]", 3: "a mark"}
    gpu = {"type": 2, "product_name": "AMD Instinct MI300X", "cu_count": 304}
    sides = {"src_agent_id": {"handle": 20}, "dst_agent_id": {"handle": 22}}
    return {
        "metadata": {"pid": pid},
        "agents": [
            {"id": {"handle": 20}, "type": 1, "logical_node_type_id": 0},
            {"id": {"handle": 21}, "logical_node_type_id": 0, **gpu},
            {"id": {"handle": 22}, "logical_node_type_id": 1, **gpu},
        ],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": of} for kind, of in _KINDS.items()],
            "marker_api": [{"key": key, "value": text} for key, text in markers.items()],
        },
        "kernel_symbols": [
            {"kernel_id": 1, "formatted_kernel_name": "Cijk_gemm", "arch_vgpr_count": 96},
            {"kernel_id": 2, "formatted_kernel_name": "ncclDevKernel_Generic"},
        ],
        "buffer_records": {
            "kernel_dispatch": [_dispatch(1, 50, 150, 11), _dispatch(2, 150, 190, 12)],
            "hip_api": [
                _record("hipMemcpyAsync", 5, 10, 10),
                _record("hipLaunchKernel", 30, 35, 11),
                _record("hipLaunchKernel", 52, 56, 12),
                _record("hipStreamSynchronize", 70, 195, 13),
            ],
            "marker_api": [
                _record("roctxThreadRangeA", 0, 200, 1),
                _record("roctxThreadRangeA", 20, 40, 2),
                _record("roctxMarkA", 45, 45, 3),
            ],
            "rccl_api": [_record("ncclAllReduce", 50, 60, 14)],
            "memory_copy": [_record("MEMORY_COPY_HOST_TO_DEVICE", 10, 40, 10, bytes=2048, **sides)],
        },
    }


def save_rocprof(path, *processes, **layout):
    path.write_text(json.dumps({"rocprofiler-sdk-tool": processes}, **layout))
    return path


if __name__ == "__main__":
    samples = Path(__file__).parents[1] / "samples"
    (samples / "nsight-constructed.sqlite").unlink(missing_ok=True)
    training_export().save(samples / "nsight-constructed.sqlite")
    save_rocprof(samples / "rocprof-constructed.json", rocprof_process())
