"""Takes apart a TensorFlow timeline into which several steps were merged.

The usual merging script appends each step's events, but keeps the first step's lane names. Every
step numbers its lanes afresh, so later steps may sit under the wrong names.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import Ints
from opclock.model.diagnostics import Diagnostics
from opclock.model.recording import Interner
from opclock.readers.chrome.table import EventTable

_SOURCE = "_SOURCE"
"""The node with which each device starts a step."""
_ALIKE = 0.5


class Entry(NamedTuple):
    node: str
    type: str
    inputs: str


class _Content(NamedTuple):
    rows: Ints
    nodes: Counter[str]
    is_host: bool


def split_steps(table: EventTable, names: Mapping[str, str]) -> list[Ints]:
    """Split the table into the rows of each step.

    A step starts where nothing is running and a device starts again.
    """
    order = np.argsort(table.start, kind="stable")
    start = table.start[order]
    busy_until = np.maximum.accumulate(start + table.duration[order])
    gaps = np.append(0, np.flatnonzero(start[1:] >= busy_until[:-1]) + 1)
    sources = np.flatnonzero(
        table.where(lambda event_type: event_type.attributes.node == _SOURCE)[order]
    )
    devices = sum(
        _is_host(name) and not name.endswith("Tensors") and "/" in name for name in names.values()
    )
    cuts: list[int] = []
    started: set[str] = set()
    previous = -1
    for source in sources.tolist():
        pid = table.types[table.type_index[order[source]]].track.pid
        gap = int(gaps[np.searchsorted(gaps, source, "right") - 1])
        # A function's own source lies inside the node that called it, so not just after a gap.
        follows_gap = gap > previous and start[gap] == start[source]
        if follows_gap and (pid in started or len(started) >= devices > 0):
            cuts.append(gap)
            started = set()
        started.add(pid)
        previous = source
    return np.split(order, cuts) if len(order) else []


def lanes_of_steps(
    table: EventTable,
    steps: list[Ints],
    names: Mapping[str, str],
    path: str,
    diagnostics: Diagnostics,
) -> Iterator[list[tuple[str, Ints]]]:
    """For each step, its lanes as (device, rows)."""
    pids: Interner[str] = Interner()
    pid_of = table.column(lambda event_type: pids[event_type.track.pid])
    # By number, so that the order of the file's events does not matter.
    in_order = sorted(pids, key=lambda pid: (len(pid), pid))
    first: dict[str, _Content] = {}
    for rows in steps:
        own = {pid: rows[pid_of[rows] == pids[pid]] for pid in in_order}
        lanes = {
            pid: _content(table, lane_rows) for pid, lane_rows in own.items() if len(lane_rows)
        }
        found = _recognise(lanes, first, names)
        first = first or lanes
        diagnostics.add(
            "lanes_relabelled",
            f"{path} holds merged steps, some of whose lanes had another lane's name. They were "
            "recognised by their operators. Keep one file per step to be sure.",
            sum(name != names.get(pid) for pid, name in found.items()),
        )
        diagnostics.add(
            "unnamed_lanes",
            f"{path}: events on lanes with no name were left out, as they may repeat other lanes. "
            "Save the step's timeline again.",
            sum(len(lane.rows) for pid, lane in lanes.items() if pid not in found),
        )
        yield [(name, lanes[pid].rows) for pid, name in found.items()]


def _content(table: EventTable, rows: Ints) -> _Content:
    entries = [table.types[index].attributes for index in table.type_index[rows].tolist()]
    is_host = any(entry.inputs or entry.node == _SOURCE for entry in entries)
    return _Content(rows, Counter(entry.node for entry in entries), is_host)


def _recognise(
    lanes: dict[str, _Content], first: dict[str, _Content], names: Mapping[str, str]
) -> dict[str, str]:
    """Name each lane after the first step's lane that ran most nearly the same nodes."""
    likeness = [
        (_likeness(lane, old), pid == old_pid, pid, old_pid)
        for pid, lane in lanes.items()
        for old_pid, old in first.items()
        if old_pid in names and lane.is_host == old.is_host
    ]
    found: dict[str, str] = {}
    for score, _, pid, old_pid in sorted(likeness, reverse=True):
        if score >= _ALIKE and pid not in found and names[old_pid] not in found.values():
            found[pid] = names[old_pid]
    for pid, lane in lanes.items():
        free = [
            names[candidate]
            for candidate in (pid, *first)
            if candidate in names and names[candidate] not in found.values()
        ]
        fitting = [name for name in free if not first or _is_host(name) == lane.is_host]
        if pid not in found and (fitting or lane.is_host):
            found[pid] = fitting[0] if fitting else ""
    return found


def _likeness(one: _Content, other: _Content) -> float:
    return (one.nodes & other.nodes).total() / (one.nodes | other.nodes).total()


def _is_host(name: str) -> bool:
    return "/stream:" not in name and not name.endswith(("/memcpy", "/sync"))
