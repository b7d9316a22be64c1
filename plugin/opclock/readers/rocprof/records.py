"""Streams a results file into columns. Of its description of the machine, it takes the GPUs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import NONE, Ints
from opclock.decode.json_nested import NestedDocument
from opclock.io.source import Source
from opclock.model.diagnostics import Diagnostics

_TOOL = "rocprofiler-sdk-tool"


class _Handle(Struct, frozen=True, gc=False):
    handle: int = 0


class _Sizes(Struct, frozen=True, gc=False):
    x: int = NONE
    y: int = NONE
    z: int = NONE


class _Correlation(Struct, frozen=True, gc=False):
    internal: int = 0


class _Record(Struct, frozen=True, gc=False):
    start_timestamp: int = NONE
    end_timestamp: int = NONE
    kind: int = NONE
    operation: int = NONE
    thread_id: int = 0
    correlation_id: _Correlation = _Correlation()


class _DispatchInfo(Struct, frozen=True, gc=False):
    agent_id: _Handle = _Handle()
    queue_id: _Handle = _Handle()
    kernel_id: int = NONE
    group_segment_size: int = NONE
    workgroup_size: _Sizes = _Sizes()
    grid_size: _Sizes = _Sizes()


class _Dispatch(_Record, frozen=True, gc=False):
    dispatch_info: _DispatchInfo = _DispatchInfo()


class _Copy(_Record, frozen=True, gc=False):
    src_agent_id: _Handle = _Handle()
    dst_agent_id: _Handle = _Handle()
    bytes: int = NONE


class Agent(Struct):
    id: _Handle = _Handle()
    type: int = NONE
    """1 for a CPU, 2 for a GPU."""
    logical_node_type_id: int = NONE
    """Its number among the agents of its type."""
    product_name: str = ""
    cu_count: int | None = None


class Symbol(Struct):
    kernel_id: int = NONE
    formatted_kernel_name: str = ""
    kernel_name: str = ""
    arch_vgpr_count: int = NONE
    accum_vgpr_count: int = 0


class RecordKind(Struct):
    kind: str = ""
    operations: list[str] = []


class Marker(Struct):
    key: int = NONE
    """The correlation id of its record."""
    value: str = ""


_CALL = {"start": "start_timestamp", "end": "end_timestamp", "id": "correlation_id.internal"}
_CALL |= {"kind": "kind", "operation": "operation", "thread": "thread_id"}
_DISPATCH = {
    "agent": "agent_id.handle",
    "queue": "queue_id.handle",
    "kernel": "kernel_id",
    "shared_memory": "group_segment_size",
    **{f"{part} {axis}": f"{part}_size.{axis}" for part in ("grid", "workgroup") for axis in "xyz"},
}
_COPY = {"origin": "src_agent_id.handle", "target": "dst_agent_id.handle", "bytes": "bytes"}
_RECORDS: dict[str, tuple[type, dict[str, str]]] = {
    "kernel_dispatch": (
        _Dispatch,
        _CALL | {name: f"dispatch_info.{path}" for name, path in _DISPATCH.items()},
    ),
    "memory_copy": (_Copy, _CALL | _COPY),
    "hip_api": (_Record, _CALL),
    "rccl_api": (_Record, _CALL),
    "marker_api": (_Record, _CALL),
}
"""For each list under ``buffer_records``: its type, and the attribute behind each column."""
_TABLES: dict[str, tuple[type, Callable[["Process"], list[Any]]]] = {
    "metadata.pid": (int, attrgetter("pids")),
    "agents": (Agent, attrgetter("agents")),
    "kernel_symbols": (Symbol, attrgetter("symbols")),
    "strings.buffer_records": (RecordKind, attrgetter("kinds")),
    "strings.marker_api": (Marker, attrgetter("markers")),
}


@dataclass
class Process:
    pids: list[int] = field(default_factory=list)
    """Its own, if that was recorded."""
    agents: list[Agent] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    kinds: list[RecordKind] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    batches: dict[str, list[Ints]] = field(default_factory=lambda: defaultdict(list))

    def take(self, name: str) -> dict[str, Ints]:
        """The columns of one list of records, whose batches are freed."""
        columns = _RECORDS[name][1]
        batches = self.batches.pop(name, [np.zeros((0, len(columns)), np.int64)])
        return {
            column: np.concatenate([batch[:, at] for batch in batches])
            for at, column in enumerate(columns)
        }


def stream_processes(source: Source, diagnostics: Diagnostics) -> Iterator[Process]:
    wanted = {f"{_TOOL}.{path}": as_type for path, (as_type, _) in _TABLES.items()}
    wanted |= {f"{_TOOL}.buffer_records.{name}": found[0] for name, found in _RECORDS.items()}
    process = Process()
    for whole_path, batch in NestedDocument(source, diagnostics).nested_batches(wanted):
        path = whole_path.removeprefix(f"{_TOOL}.")
        if whole_path == _TOOL:
            yield process
            process = Process()
        elif path in _TABLES:
            _TABLES[path][1](process).extend(batch)
        else:
            name = path.removeprefix("buffer_records.")
            rows = np.array(list(map(attrgetter(*_RECORDS[name][1].values()), batch)), np.int64)
            is_timed = (rows[:, :2] != NONE).all(axis=1)
            process.batches[name].append(rows[is_timed])
            diagnostics.add(
                "damaged_records",
                f"{source.path} has records without a start or an end, which are missing from the "
                "totals. Copy or record it again.",
                int((~is_timed).sum()),
            )
    yield process
