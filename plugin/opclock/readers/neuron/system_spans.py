"""The runtime's system trace as columns, whichever file it came from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, latest_before, number_groups
from opclock.model.diagnostics import Diagnostics
from opclock.readers.common.pairing import pair_in_order

START, STOP, WHOLE = 1, 2, 3
"""The phases of a record, which is one end of a span or all of it."""
RUNTIME, HARDWARE, FRAMEWORK = range(3)
"""Who wrote a span."""


class Spans(NamedTuple):
    """Parallel columns, NONE where not recorded. Text is given as indexes of a string table."""

    name: Ints
    start: Ints
    """Unix time in nanoseconds."""
    duration: Ints
    writer: Ints
    process: Ints
    thread: Ints
    logical_core: Ints
    physical_core: Ints
    execution: Ints
    """The runtime's ``exec_id``."""
    size: Ints
    device_time: Ints
    """What the device's own clock read at the start."""
    model: Ints
    """Text: the runtime's ``model_id``."""
    model_path: Ints
    tensor: Ints

    def at(self, rows: Ints) -> "Spans":
        return Spans(*(column[rows] for column in self))


def spans_of(count: int, **columns: Ints) -> Spans:
    return Spans(*(columns.get(name, np.full(count, NONE)) for name in Spans._fields))


def joined(parts: Sequence[Spans]) -> Spans:
    return Spans(*map(np.concatenate, zip(spans_of(0), *parts, strict=True)))


def from_rows(rows: Iterable[tuple[int, ...]]) -> Spans:
    return Spans(*np.array(list(rows), np.int64).reshape(-1, len(Spans._fields)).T)


def paired(
    records: Spans, phase: Ints, pair_id: Ints, path: str, diagnostics: Diagnostics
) -> Spans:
    """Make one span of each start and its stop. Either of the two may hold an attribute."""
    edges = np.flatnonzero((phase == START) | (phase == STOP))
    # Each core has a buffer of its own, so the records are not in order of time.
    edges = edges[np.lexsort((phase[edges], records.start[edges]))]
    key = number_groups(pair_id[edges], records.name[edges], records.process[edges])[0]
    starts, stops = (edges[rows] for rows in pair_in_order(key, phase[edges] == STOP))
    diagnostics.add(
        "unpaired_events",
        f"{path}: events with no start or no stop were left out, so the totals are too low. The "
        "runtime's buffer was probably full: raise NEURON_RT_INSPECT_SYS_TRACE_MAX_EVENTS_PER_NC.",
        len(edges) - 2 * len(starts),
    )
    first, last = records.at(starts), records.at(stops)
    spans = Spans(*(np.where(a == NONE, b, a) for a, b in zip(first, last, strict=True)))
    on_device = (first.device_time != NONE) & (last.device_time != NONE)
    duration = np.where(on_device, last.device_time - first.device_time, last.start - first.start)
    spans = spans._replace(duration=duration, device_time=first.device_time)
    return joined([spans, records.at(np.flatnonzero(phase == WHOLE))])


def enclosing(spans: Spans, outer: Ints, inner: Ints) -> Ints:
    """For each inner row, the outer row of its thread that it begins in, or NONE."""
    found = latest_before(
        spans.thread[outer], spans.start[outer], spans.thread[inner], spans.start[inner]
    )
    rows = np.append(outer, NONE)[found]
    inside = spans.start[inner] <= spans.start[rows] + spans.duration[rows]
    return np.where((found != NONE) & inside, rows, NONE)
