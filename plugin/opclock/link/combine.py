"""Puts recordings into one set of columns, on one clock."""

from dataclasses import dataclass

import msgspec
import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up, match
from opclock.link.benchmarks import gather_benchmarks
from opclock.model.diagnostics import Diagnostics
from opclock.model.events import HOST_WORK, LAUNCHED_WORK, Events, Kind, is_constant
from opclock.model.growing_events import GrowingEvents
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Interner, Recording, argument_table, string_table
from opclock.model.trace import SourceFile, Trace

_LOSSES = ("cut_short", "damaged_events", "damaged_records")
_EPOCH_LIKE_NS = 3600 * 10**9
"""A start of 0 is a missing timestamp if all else starts this much later."""


@dataclass
class Part:
    """Where one recording's events lie in the trace, until they are sorted."""

    recording: Recording
    rows: slice

    @property
    def rank(self) -> int:
        return self.recording.rank or 0


def without_duplicates(recordings: list[Recording]) -> list[Recording]:
    """Keep the best rendering of each recording."""
    best: dict[object, Recording] = {}
    formats = {recording.format for recording in recordings}
    for index, recording in enumerate(recordings):
        if recording.digest_of in formats:
            continue
        key = (recording.fingerprint, recording.rank or 0) if recording.fingerprint else index
        if key not in best or recording.fidelity > best[key].fidelity:
            best[key] = recording
    return list(best.values())


def combine(recordings: list[Recording]) -> tuple[Trace, list[Part]]:
    strings = string_table()
    arguments = argument_table()
    lanes: Interner[Lane] = Interner()
    operators: Interner[Operator] = Interner()
    trace = Trace(Events.of(0), [], [], [])
    gather_benchmarks(trace, recordings)
    parts, combined, count = [], GrowingEvents(), 0
    for recording in recordings:
        events = recording.take_events()
        trace.diagnostics.extend(recording.diagnostics)
        is_possible = _possible(events, recording, trace.diagnostics)
        _add_tables(trace, recording, is_possible, count)
        if not is_possible.all():
            events.keep(np.flatnonzero(is_possible))
        _find_causes(events, count)
        string_ids = strings.adopt(recording.strings)
        operator_ids = operators.adopt(recording.operators)
        rank = recording.rank or 0
        lane_ids = lanes.indexes(
            msgspec.structs.replace(lane, rank=rank) for lane in recording.lanes
        )
        events.lane = _translate(events.lane, lane_ids)
        events.op = _translate(events.op, operator_ids)
        events.arguments = _translate(events.arguments, arguments.adopt(recording.arguments))
        for column in ("name", "shape", "detail"):
            setattr(events, column, _translate(getattr(events, column), string_ids))
        trace.reported += [
            msgspec.structs.replace(row, op=int(operator_ids[row.op])) for row in recording.reported
        ]
        for device, peak in recording.peak_memory.items():
            trace.peak_memory[device] = max(peak, trace.peak_memory.get(device, 0))
        trace.kernels_recorded |= recording.kernels_recorded or bool(
            events.of_kind(Kind.KERNEL, Kind.COLLECTIVE).any()
        )
        parts.append(Part(recording, slice(count, count + len(events))))
        count += len(events)
        combined.append(events)
    trace.events = combined.whole()
    trace.strings, trace.lanes, trace.operators = list(strings), list(lanes), list(operators)
    trace.arguments, trace.devices = list(arguments), list(dict.fromkeys(trace.devices))
    trace.sources = list(
        dict.fromkeys(SourceFile(source.path, source.format) for source in recordings)
    )
    return trace, parts


def _add_tables(trace: Trace, recording: Recording, kept: Mask, first_row: int) -> None:
    """Add a recording's devices, counters, allocations and dependencies to the trace's."""
    rank = recording.rank or 0
    trace.devices += [msgspec.structs.replace(device, rank=rank) for device in recording.devices]
    trace.world_size = max(trace.world_size or 0, recording.world_size or 0) or None
    if any(diagnostic.code in _LOSSES for diagnostic in recording.diagnostics):
        trace.damaged_ranks.add(rank)
    if recording.has_one_group:
        trace.ranks_with_one_group.add(rank)
    trace.program_memory = list(dict.fromkeys(trace.program_memory + recording.program_memory))
    for counter in recording.counters:
        counter.rank = rank
        trace.counters.append(counter)
    if not recording.allocations and not len(recording.dependencies):
        return
    new_row = np.where(kept, np.cumsum(kept, dtype=np.int32) + (first_row - 1), NONE)
    for allocations in recording.allocations:
        allocations.rank, allocations.event = rank, look_up(new_row, allocations.event)
        trace.allocations.append(allocations)
    edges = recording.dependencies.renumbered(new_row)
    trace.dependencies.add(edges.source, edges.target, edges.kind, edges.inferred)


def _translate(column: Ints, ids: Ints) -> Ints:
    if np.array_equal(ids, np.arange(len(ids))):
        return column
    if is_constant(column):
        return np.broadcast_to(look_up(ids, column[:1]), len(column))
    return look_up(ids, column)


def _possible(events: Events, recording: Recording, diagnostics: Diagnostics) -> Mask:
    """Mark the events whose times can be true, and report the others."""
    negative = events.duration < 0
    diagnostics.add(
        "negative_duration",
        f"{recording.path}: events that end before they start were left out. "
        "Record again if they matter.",
        int(negative.sum()),
    )
    unstamped = (events.start == 0) & ~negative
    stamped = events.start[~unstamped & ~negative] if unstamped.any() else events.start[:0]
    if len(stamped) and stamped.min() > max(_EPOCH_LIKE_NS, 10 * int(np.ptp(stamped))):
        diagnostics.add(
            "zero_timestamp",
            f"{recording.path}: events with a start of 0, far outside the run, were left out. "
            "The profiler lost their timestamps; record again if they matter.",
            int(unstamped.sum()),
        )
        negative |= unstamped
    return ~negative


def _find_causes(events: Events, first_row: int) -> None:
    """Turn correlation ids, which mean something only within one recording, into row numbers."""
    has_id = events.correlation != NONE
    if not has_id.any():
        return
    cause = np.full(len(events), NONE, np.int32)
    # Later pairs override earlier ones: work belongs to its execution rather than to the call.
    for effects, causes in (
        ((*LAUNCHED_WORK, Kind.EXECUTION), (*HOST_WORK, Kind.RUNTIME, Kind.CONTAINER)),
        ((*LAUNCHED_WORK, Kind.DEVICE_NOTE), (Kind.EXECUTION,)),
    ):
        effect_rows = np.flatnonzero(has_id & events.of_kind(*effects))
        cause_rows = np.flatnonzero(has_id & events.of_kind(*causes))
        found = match(events.correlation[cause_rows], events.correlation[effect_rows])
        cause[effect_rows[found != NONE]] = cause_rows[found[found != NONE]] + first_row
    events.cause = cause
    events.forget("correlation")
