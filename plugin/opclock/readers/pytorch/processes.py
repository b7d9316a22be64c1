"""Splits a file into which the traces of several processes were merged.

Correlation ids are unique only within one process, and its devices have pids of their own.
"""

import re
import string
from collections.abc import Iterator

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, match
from opclock.model.diagnostics import Diagnostics
from opclock.model.recording import Interner
from opclock.readers.chrome.table import EventTable, EventType
from opclock.readers.pytorch.device import is_work


def split_processes(table: EventTable, path: str, diagnostics: Diagnostics) -> Iterator[EventTable]:
    """Yield a table for each process, in the order of their pids."""
    hosts = sorted(
        {event_type.track.pid for event_type in table.types if _is_runtime(event_type)},
        key=_in_order,
    )
    if len(hosts) < 2 or "correlation" not in table.numbers:
        yield table
        return
    pids = Interner({host: index for index, host in enumerate(hosts)})
    pid = table.column(lambda event_type: pids[event_type.track.pid])
    has_id = table.number("correlation") > 0
    is_call, is_launched = table.where(_is_runtime) & has_id, table.where(is_work) & has_id
    calls = [np.flatnonzero(is_call & (pid == index)) for index in range(len(hosts))]
    owner = np.arange(len(pids))
    for name, index in list(pids.items())[len(hosts) :]:
        work = np.flatnonzero(is_launched & (pid == index))
        evidence = [
            (_label(name) == _label(host), *_fit(table, own_calls, work))
            for host, own_calls in zip(hosts, calls, strict=True)
        ]
        owner[index] = evidence.index(max(evidence))
    if is_launched.any() and len(np.unique(owner[pid[is_launched]])) < len(hosts):
        _drop_shared_ids(table, is_call, path, diagnostics)
        yield table
        return
    diagnostics.add(
        "merged_processes",
        f"{path} holds {len(hosts)} processes, which are shown as ranks in the order of their "
        "pids. Open their own files for the ranks that they state.",
    )
    for index in range(len(hosts)):
        yield table.selection(owner[pid] == index)


def _is_runtime(event_type: EventType) -> bool:
    return event_type.category.lower().endswith(("runtime", "driver"))


def _in_order(pid: str) -> list[str]:
    return [part.rjust(20) if part.isdigit() else part for part in re.split(r"(\d+)", pid)]


def _label(pid: str) -> str:
    """Merging tools put a label such as ``[TP01]`` before each pid of a process."""
    return pid.rstrip(string.digits)


def _fit(table: EventTable, calls: Ints, work: Ints) -> tuple[int, int]:
    """How much of the work these calls can have launched, and then how promptly it started."""
    correlation = table.number("correlation")
    call = match(correlation[calls], correlation[work])
    delay = table.start[work[call != NONE]] - table.start[calls[call[call != NONE]]]
    delay = delay[delay >= 0]
    return len(delay), -int(delay.min()) if len(delay) else 0


def _drop_shared_ids(table: EventTable, is_call: Mask, path: str, diagnostics: Diagnostics) -> None:
    """Where processes share a device's pid, an id that several used could be any one's."""
    correlation = table.number("correlation")
    ids, uses = np.unique(correlation[is_call], return_counts=True)
    is_shared = np.isin(correlation, ids[uses > 1])
    table.numbers["correlation"] = np.where(is_shared, NONE, correlation)
    diagnostics.add(
        "launches_ambiguous",
        f"{path} holds several processes whose device work cannot be told apart, so some of it "
        "counts under no operator. Open the processes' own files.",
        int((is_shared & table.where(is_work)).sum()),
    )
