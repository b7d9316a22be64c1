"""Findings on the program's own code, and the words with which other findings point into it."""

from collections.abc import Mapping

import numpy as np

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.analysis.findings.remedies import Remedy
from opclock.analysis.ledger.accounts import covered_time
from opclock.analysis.ledger.gaps import HOST_CAUSES, Cause
from opclock.analysis.ledger.start_up import compilations
from opclock.analysis.replay.changes import Effect, without_events
from opclock.analysis.replay.graph import GAP, dependency_graph
from opclock.analysis.source.enclosing import on_main_thread, parents
from opclock.analysis.source.own_time import Stretches, innermost, is_users_frame
from opclock.analysis.source.places import (
    Place,
    PlaceKind,
    call_sites,
    idle_time,
    overlap,
    places,
    places_of_stretches,
)
from opclock.analysis.source.regions import is_region
from opclock.analysis.source.stacks import has_frames
from opclock.columns.arrays import NONE, Ints, Mask, look_up, number_groups, occurs
from opclock.columns.hierarchy import at_or_under, nearest_above
from opclock.columns.intervals import Intervals, union, without
from opclock.memo import memoized
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.trace import Trace
from opclock.model.units import format_time

_SLOW_SHARE = 0.10
_LONG_GAP_NS = 1_000_000
"""Shorter gaps between operators are the framework's dispatch, which tracing Python inflates."""
_SLOW_ONCE_NS = 40_000_000
"""A shorter gap that does not recur may be another process's turn on the core."""
_MOST_STEPS = 2 / 3
_WORTH_NAMING = 0.2


def slow_python(run: Evidence) -> Finding | None:
    """Everything stands still while one function, or else one region, runs no operator."""
    trace = run.trace
    if not trace.events.flagged(Flag.FRAME | Flag.REGION).any():
        return None
    gaps = _long_gaps(run)
    function = _slowest(run, "function", gaps)
    region = _slowest(run, "region", gaps)
    # A region within a long function says more than the function does.
    if function and not (region and 2 * function.time_ns < region.time_ns):
        evidence = (
            f"For {run.of_wall(function.time_ns)} it ran Python or slept, and no operator, kernel "
            f"or copy ran. Only gaps of over {format_time(_LONG_GAP_NS)} count."
        )
        if region:
            evidence += (
                f" The region “{region.name}” holds {format_time(region.time_ns)} of such gaps."
            )
        return run.finding(
            "slow_python",
            f"Python holds up the step: {function.name}",
            evidence,
            "Vectorise or cache that code, or move it to a loader's workers. Recording stacks "
            "slows code that makes many calls, so confirm its time in a region, without stacks.",
            function.time_ns,
            Link("source"),
            _without_gaps(run, function.name),
        )
    if region is None:
        return None
    finding = run.finding(
        "slow_region",
        f"The region “{region.name}” spends its time outside operators",
        f"For {run.of_wall(region.time_ns)} within it no operator, kernel or copy ran. Only gaps "
        f"of over {format_time(_LONG_GAP_NS)} count.",
        "Shorten that code, or overlap it with the model's work. "
        + ("The Python view has" if has_frames(trace) else "Record with stacks=True to see")
        + " the functions in it.",
        region.time_ns,
        Link("operators"),
        _without_gaps(run, region.name),
    )
    finding.region = region.name
    return finding


def _without_gaps(run: Evidence, name: str) -> Remedy:
    """The long gaps within the functions or regions of this name take no time."""
    trace, events = run.trace, run.trace.events
    named = np.array([text == name for text in trace.strings], np.bool_)[events.name]
    rows = np.flatnonzero(named & events.flagged(Flag.FRAME | Flag.REGION))

    def effect() -> Effect:
        graph = dependency_graph(trace)
        long_gaps = (graph.kind == GAP) & (graph.length > _LONG_GAP_NS)
        return without_events(trace, rows).within(long_gaps)

    return Remedy("without that time", effect=effect)


def where_during(run: Evidence, during: Mapping[int, Intervals], whole_ns: int) -> str:
    """A sentence on the function and region that hold most of some time. Empty if none does."""
    named = [
        f"{format_time(place.time_ns)} in "
        + (place.name if kind == "function" else f"the region “{place.name}”")
        for kind in ("function", "region")
        for place in places(run.trace, kind, during)[:1]
        if place.time_ns >= _WORTH_NAMING * whole_ns
    ]
    return f" While the device waited, the program spent {', and '.join(named)}." if named else ""


def preparing_input(run: Evidence, waited_ns: int) -> str:
    """A sentence on the user's function that a loader without workers spends longest in."""
    trace, events = run.trace, run.trace.events
    if not has_frames(trace):
        return ""
    loads = is_users_frame(trace) & at_or_under(parents(trace), events.kind == Kind.INPUT)
    stretches = innermost(trace, loads & on_main_thread(trace))
    ranks = {rank: covered_time(trace, run.subset, rank) for rank in run.subset.ranks(trace)}
    times = overlap(trace, stretches, ranks)
    for place in places_of_stretches(trace, "function", stretches, times, len(ranks))[:1]:
        if place.time_ns >= _WORTH_NAMING * waited_ns:
            return f" The loader spent {format_time(place.time_ns)} in {place.name}."
    return ""


def called_from(run: Evidence, rows: Ints, subject: str) -> str:
    """A sentence on the user's frame beneath which these events take longest."""
    durations = run.trace.events.duration[rows]
    sites = call_sites(run.trace, rows, durations)
    if not sites or sites[0][1] < _WORTH_NAMING * durations.sum():
        return ""
    name, time = sites[0]
    return f" {time / max(durations.sum(), 1):.0%} of the time of {subject} comes from {name}."


def _long_gaps(run: Evidence) -> dict[int, Intervals]:
    """Idle time within the steps, which leaves out the profiler's own start and end."""
    trace, gaps = run.trace, {}
    compiling = compilations(trace)
    for rank, idle in idle_time(trace, run.subset._replace(per_step=True)).items():
        own = compiling[trace.rank_of(compiling) == rank]
        is_long = idle.end - idle.start > _LONG_GAP_NS
        start = trace.events.start[own]
        # The host holds nothing up while launched work waits, or lost work may be running.
        device = run.gaps[rank]
        other = ~np.isin(device.cause, (*HOST_CAUSES, Cause.UNKNOWN))
        excused = union(
            np.append(start, device.start[other]),
            np.append(start + trace.events.duration[own], device.end[other]),
        )
        gaps[rank] = without(Intervals(idle.start[is_long], idle.end[is_long]), excused)
    return gaps


def _telling(run: Evidence, kind: PlaceKind, rank: int, gaps: Intervals) -> Intervals:
    """Keep the gaps that are very long, or that lie between the same operators in most steps."""
    trace, events = run.trace, run.trace.events
    if not gaps.total:
        return gaps
    # A wait is no landmark, since it is missing wherever the work had ended in time.
    is_landmark = events.of_kind(*HOST_WORK, Kind.INNER_CPU) & (events.kind != Kind.WAIT)
    rows = np.flatnonzero(is_landmark & (trace.rank_of() == rank))
    rows = rows[np.argsort(events.start[rows], kind="stable")]
    following = np.searchsorted(events.start[rows], gaps.start)
    # Steps repeat, so the last operator stands for the one before the recording, and the reverse.
    padded = np.pad(rows, 1, "wrap") if len(rows) else np.full(2, NONE)
    before, after = padded[following], padded[following + 1]

    starts = [step.period[0] for step in run.subset.steps(trace) if step.rank == rank]
    place, first = number_groups(look_up(events.name, before), look_up(events.name, after))
    in_step = number_groups(place, np.searchsorted(starts, gaps.start, "right"))[1]
    steps = np.bincount(place[in_step], minlength=len(first))[place]
    kept = (steps > max(_MOST_STEPS * len(starts), 1)) | (gaps.end - gaps.start > _SLOW_ONCE_NS)
    if kind == "region":
        # A gap within the backward pass is autograd's, and not the region's around it.
        is_backward = at_or_under(events.parent, events.flagged(Flag.BACKWARD))
        kept &= ~(look_up(is_backward, before, False) & look_up(is_backward, after, False))
    return Intervals(gaps.start[kept], gaps.end[kept])


def _slowest(run: Evidence, kind: PlaceKind, gaps: dict[int, Intervals]) -> Place | None:
    least_ns = _SLOW_SHARE * run.wall_ns
    if sum(own.total for own in gaps.values()) < least_ns * len(gaps):
        return None
    telling = {rank: _telling(run, kind, rank, own) for rank, own in gaps.items()}
    stretches = _own_stretches(run.trace, kind)
    times = overlap(run.trace, stretches, telling)
    found = places_of_stretches(run.trace, kind, stretches, times, len(gaps))
    return found[0] if found and found[0].time_ns >= least_ns else None


@memoized
def _own_stretches(trace: Trace, kind: PlaceKind) -> Stretches:
    """The main thread's time in each place, less what the framework spends beneath it."""
    events = trace.events
    is_frame = events.flagged(Flag.FRAME)
    is_frameworks = (events.kind != Kind.STEP) & ~is_frame & ~is_region(trace)
    if kind == "region":
        return innermost(trace, is_region(trace) & on_main_thread(trace), is_frameworks)
    is_users = is_users_frame(trace)
    others = is_frameworks | _dispatching(trace, is_frame & ~is_users, is_users, is_frameworks)
    return innermost(trace, is_users & on_main_thread(trace), others)


def _dispatching(trace: Trace, is_library: Mask, is_users: Mask, is_frameworks: Mask) -> Mask:
    """Mark the calls from the user's code into a library that go on to run operators."""
    parent = parents(trace)
    caller = nearest_above(parent, is_library | is_users)
    is_entry = is_library & (caller != NONE) & is_users[caller]
    dispatching: Mask = is_entry & occurs(
        nearest_above(parent, is_entry)[is_frameworks], len(parent)
    )
    return dispatching
