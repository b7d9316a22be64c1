"""Puts each recording's times on the run's clock, and says so where that is a guess."""

import numpy as np

from opclock.link.combine import Part
from opclock.model.trace import Trace

_GAP_NS = 1_000_000
"""Left between recordings that are laid end to end."""


def align_clocks(trace: Trace, parts: list[Part]) -> None:
    """Recordings that know their Unix time keep their distances. The rest follow, end to end.

    Device recordings that belong inside host calls are left for ``place_executions``.
    """
    events = trace.events
    events.start = np.array(events.start)
    timed = [part for part in parts if part.rows.stop > part.rows.start]
    hosts = [part for part in timed if not part.recording.inside_calls]
    anchors = [
        origin + int(events.start[part.rows].min())
        for part in hosts or timed
        if (origin := part.recording.origin_ns) is not None
    ]
    trace.origin_ns = min(anchors, default=None)
    ends: dict[int, int] = {}
    for part in sorted(hosts, key=lambda part: part.recording.origin_ns is None):
        if not anchor(trace, part):
            if part.rank in ends:
                trace.diagnostics.add(
                    "clocks_unrelated",
                    "Recordings with no wall-clock time were laid end to end. Durations are "
                    "measured; the distances between these recordings mean nothing.",
                )
            move_to(trace, part, ends.get(part.rank))
        ends[part.rank] = max(ends.get(part.rank, 0), end_of(trace, part))
    report_unaligned_ranks(trace, len(ends) > 1 and len(anchors) < len(hosts))


def report_unaligned_ranks(trace: Trace, count: int) -> None:
    trace.diagnostics.add(
        "ranks_unaligned",
        "The ranks' files hold no wall-clock time, so each rank starts at 0. "
        "Compare durations across ranks, not positions.",
        count,
    )


def anchor(trace: Trace, part: Part) -> bool:
    """Place a recording by its Unix time, if both it and the trace have one."""
    if part.recording.origin_ns is None or trace.origin_ns is None:
        return False
    _shift(trace, part, part.recording.origin_ns - trace.origin_ns)
    return True


def move_to(trace: Trace, part: Part, after: int | None) -> None:
    """Start a recording at 0, or a little after a given time."""
    start = 0 if after is None else after + _GAP_NS
    _shift(trace, part, start - int(trace.events.start[part.rows].min()))


def _shift(trace: Trace, part: Part, ns: int) -> None:
    trace.events.start[part.rows] += ns
    for counter in part.recording.counters:
        counter.shift(ns)
    for allocations in part.recording.allocations:
        allocations.shift(ns)


def end_of(trace: Trace, part: Part) -> int:
    return int((trace.events.start[part.rows] + trace.events.duration[part.rows]).max())
