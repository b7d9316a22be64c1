"""Findings on why the device stands still, from the cause of each of its gaps."""

import re
from typing import NamedTuple

import numpy as np

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.analysis.findings.from_source import called_from, where_during
from opclock.analysis.ledger.accounts import ACTIVITIES, activities, split_time
from opclock.analysis.ledger.gaps import HOST_CAUSES, Cause, Gaps, capturing
from opclock.analysis.ledger.start_up import SLOW_CALL_NS, set_up_calls, slow_runtime_calls
from opclock.analysis.ledger.threads import chosen_pieces, work_pieces
from opclock.analysis.source.stacks import has_frames
from opclock.columns.arrays import NONE, Ints, Mask, distinct, look_up, max_by, sum_by
from opclock.columns.hierarchy import at_or_under
from opclock.columns.intervals import Intervals, union
from opclock.model.events import Flag, Kind, is_among
from opclock.model.launches import launch_of, named
from opclock.model.operators import HOST
from opclock.model.units import format_time

_IDLE_SHARE = 0.30
_QUEUED_SHARE = 0.10
_SYNC_SHARE = 0.03
_MOST_LOST = 0.05
"""With a larger share of the launches lost, the gaps that remain say nothing about the run."""
_SHORT_GAP_NS = 1_000_000
_SHORT_KERNEL_NS = 50_000
_DRAIN_NS = 50_000
"""A copy may outlast the call that waited for it by this long."""
_MANY_GAPS = 10
_GRAPH_LAUNCH = re.compile("GraphLaunch")
_HOSTS_OWN = (Kind.OPERATOR, Kind.INNER_CPU, Kind.LAUNCH)
_COLUMNS = [*ACTIVITIES, "idle_ns"]


class _HostTime(NamedTuple):
    """What the host did in some gaps, as a mean over the ranks. Input and waits are left out."""

    operators_ns: int
    launching_ns: int
    unrecorded_ns: int


def late_host(run: Evidence) -> Finding | None:
    """The device has nothing to run, because the host has not launched it yet."""
    if not _can_judge_gaps(run):
        return None
    late = {rank: np.isin(gaps.cause, HOST_CAUSES) for rank, gaps in run.gaps.items()}
    host = _host_time(run, late)
    if sum(host) < _IDLE_SHARE * run.wall_ns or not host.operators_ns + host.launching_ns:
        return None
    name = _device_name(run)
    idle = sum(int((gaps.end - gaps.start).sum()) for gaps in run.gaps.values()) / len(run.gaps)
    title = f"Host-bound: the {name} is idle {idle / run.wall_ns:.0%} of the time"
    waiting = {
        rank: Intervals(gaps.start[late[rank]], gaps.end[late[rank]])
        for rank, gaps in run.gaps.items()
    }
    rest = "Python" if has_frames(run.trace) else "nothing that was recorded, such as Python"
    evidence = (
        f"For {run.of_wall(sum(host))} the {name} had nothing to run. The host spent "
        f"{format_time(host.operators_ns)} of that in operators and "
        f"{format_time(host.launching_ns)} launching; for {format_time(host.unrecorded_ns)} it "
        f"ran {rest}."
    )
    finding = _launch_bound(run, title, evidence, sum(host)) or _host_bound(
        run, title, evidence, late, host
    )
    finding.evidence += where_during(run, waiting, sum(host))
    return finding


def _launch_bound(run: Evidence, title: str, evidence: str, late_ns: int) -> Finding | None:
    """Most of the time is in many short gaps, each ended by a short kernel."""
    trace, events = run.trace, run.trace.events
    short = {
        rank: (gaps.cause == Cause.LATE_LAUNCH) & (gaps.whole_ns < _SHORT_GAP_NS)
        for rank, gaps in run.gaps.items()
    }
    work = distinct(np.concatenate([run.gaps[rank].work[short[rank]] for rank in short]))
    host = _host_time(run, short)
    if len(work) < _MANY_GAPS or not host.launching_ns or 2 * sum(host) < late_ns:
        return None
    if (typical := float(np.median(events.duration[work]))) >= _SHORT_KERNEL_NS:
        return None
    launches = launch_of(events, work)
    replayed = 2 * named(trace, launches[launches != NONE], _GRAPH_LAUNCH).sum() > len(work)
    return run.finding(
        "launch_bound",
        title,
        f"{evidence} {format_time(sum(host))} of it is in {len(work) // len(short):,} gaps of "
        f"under {format_time(_SHORT_GAP_NS)}, each until the next launch. The work that such a "
        f"launch starts lasts {format_time(typical)}, at the median.",
        "Launch fewer, larger graphs: capture more of the step in each, or use a larger batch."
        if replayed
        else "Launch fewer, larger kernels: use a larger batch, compile the model, or replay it as "
        "a CUDA graph.",
        late_ns,
        Link("timeline"),
    )


def _host_bound(
    run: Evidence, title: str, evidence: str, late: dict[int, Mask], host: _HostTime
) -> Finding:
    trace, events = run.trace, run.trace.events
    for cause, where in (
        (Cause.BEFORE_FIRST, "before its first"),
        (Cause.AFTER_LAST, "after its last"),
    ):
        edge = sum(_host_time(run, {rank: gaps.cause == cause for rank, gaps in run.gaps.items()}))
        if 2 * edge > sum(host):
            evidence += f" {format_time(edge)} of it lies {where} work."
    slow = slow_runtime_calls(trace)
    during = events.start[slow], events.start[slow] + events.duration[slow]
    in_slow, slow_ns = _overlap(run, late, slow, *during), _busy_in_gaps(run, late, slow, *during)
    if 2 * slow_ns > sum(host):
        call = trace.strings[int(sum_by(events.name[slow], in_slow, len(trace.strings)).argmax())]
        evidence += (
            f" Launches and runtime calls of over {format_time(SLOW_CALL_NS)} each, above all "
            f"{call}, take {format_time(slow_ns)} of it."
        )
        advice = (
            "A call that long is blocked by other work, such as loading code, tuning a kernel or "
            "allocating memory. Leave out the warm-up, or look at what makes the call."
        )
        link = Link("timeline", run.largest(slow[in_slow > 0]))
    elif host.unrecorded_ns > host.operators_ns + host.launching_ns:
        advice = "Most of that time is outside the recorded operators. "
        if has_frames(trace):
            advice += "Start with the functions that have the most Python time of their own."
            link = Link("source")
        else:
            advice += "Find the gaps in the timeline, or record Python's stacks to name them."
            link = Link("timeline")
    else:
        by_op = _by_operator(run, late)
        key = trace.operator_keys[int(by_op.argmax())] if by_op.any() else None
        if key:
            is_its_own = look_up(events.op, events.call) == by_op.argmax()
            event, _, start, end = chosen_pieces(
                trace, run.gaps, lambda event, kind: is_among(kind, _HOSTS_OWN) & is_its_own[event]
            )
            largest_ns = _busy_in_gaps(run, late, event, start, end)
            evidence += f" {key} has the largest part, {format_time(largest_ns)}."
        advice = "Shorten the host's work in those operators, or overlap it with the device's."
        link = Link("operators", key)
    return run.finding("host_bound", title, evidence, advice, sum(host), link)


def _by_operator(run: Evidence, chosen: dict[int, Mask]) -> Ints:
    """For each operator, how much of its time on the host lies in the chosen gaps."""
    trace, events = run.trace, run.trace.events
    sums = np.zeros(len(trace.operators) + 1, np.int64)
    for rank, gaps in run.gaps.items():
        event, kind, start, end = work_pieces(trace, rank)
        idle = Intervals(gaps.start[chosen[rank]], gaps.end[chosen[rank]])
        times = idle.covered(start, end) * is_among(kind, _HOSTS_OWN)
        sums += sum_by(look_up(events.op, events.call[event]), times, len(sums))
    return sums[:-1]


def start_up(run: Evidence) -> Finding | None:
    trace, events = run.trace, run.trace.events
    calls = set_up_calls(trace)
    if not len(calls) or not _can_judge_gaps(run):
        return None
    starting = {rank: gaps.cause == Cause.START_UP for rank, gaps in run.gaps.items()}
    times = _overlap(run, starting, calls, events.start[calls], events.end[calls])
    if (
        saving := _busy_in_gaps(run, starting, calls, events.start[calls], events.end[calls])
    ) < _IDLE_SHARE * run.wall_ns:
        return None
    longest = calls[times.argmax()]
    return run.finding(
        "start_up",
        "The recording includes one-off set-up",
        f"The {_device_name(run)} stands still for {run.of_wall(saving)} during calls that "
        "load the model or are slow only the first time. The longest is "
        f"{trace.strings[events.name[longest]]}, at {format_time(events.duration[longest])}.",
        "Run the model a few times before recording: these figures are not those of a warm run.",
        saving,
        Link("timeline", run.largest(np.array([longest]))),
        run.without(calls, "without those calls"),
    )


def graph_capture(run: Evidence) -> Finding | None:
    captured = sum(
        int(capturing(run.trace, rank).covered(gaps.start, gaps.end).sum())
        for rank, gaps in run.gaps.items()
    )
    if (saving := captured // len(run.gaps)) < _IDLE_SHARE * run.wall_ns:
        return None
    return run.finding(
        "graph_capture",
        "The recording includes the capture of a graph",
        f"For {run.of_wall(saving)} launches were added to a graph, and did not run.",
        "Record the graph's replay to see the time of its kernels.",
        saving,
        Link("timeline"),
    )


def queued_work(run: Evidence) -> Finding | None:
    """Launched work does not start. The short pauses between any two kernels do not count."""
    if not _can_judge_gaps(run):
        return None
    times = {Cause.QUEUED: 0, Cause.OTHER_STREAM: 0}
    for gaps in run.gaps.values():
        for cause in times:
            chosen = (gaps.cause == cause) & (gaps.whole_ns > _SHORT_GAP_NS)
            times[cause] += int((gaps.end - gaps.start)[chosen].sum()) // len(run.gaps)
    if (saving := sum(times.values())) < _QUEUED_SHARE * run.wall_ns:
        return None
    name = _device_name(run)
    evidence = f"For {run.of_wall(saving)} the next work had been launched, and nothing ran."
    if on_streams := times[Cause.OTHER_STREAM]:
        evidence += f" For {format_time(on_streams)} of that, the work depends on another stream."
    return run.finding(
        "queued_work",
        f"Launched work waits in the {name}'s queue",
        evidence,
        f"A faster host would not help. The trace does not show what held the {name}: look for "
        "work launched before the recording, another process on it, or a trace that was thinned.",
        saving,
        Link("timeline"),
    )


def blocking_sync(run: Evidence) -> Finding | None:
    """A wait in mid-step drains the device's queue, and the device then waits for the host."""
    if not _can_judge_gaps(run):
        return None
    trace, events = run.trace, run.trace.events
    event, _, start, end = chosen_pieces(trace, run.gaps, lambda _, kind: kind == Kind.WAIT)
    waits = np.flatnonzero(~events.flagged(Flag.OFFLOAD)[event])
    if not len(waits):
        return None
    # The autograd thread launches on behalf of the thread that called it.
    is_backward = at_or_under(events.parent, events.flagged(Flag.BACKWARD))
    stalling, lost = [], 0
    for rank, gaps in run.gaps.items():
        late = Gaps(*(column[gaps.cause == Cause.LATE_LAUNCH] for column in gaps))
        own = waits[trace.rank_of(event[waits]) == rank]
        # The first gap that ends after the wait, if the device's queue had run empty by then.
        row = np.searchsorted(late.end, end[own], "right")
        own, row = own[row < len(late.end)], row[row < len(late.end)]
        work, wait = late.work[row], event[own]
        launch = launch_of(events, work)
        stalls = (late.start[row] <= end[own] + _DRAIN_NS) & (launch != NONE)
        stalls &= (events.step[work] == events.step[wait]) & (events.start[launch] >= end[own])
        stalls &= (events.lane[launch] == events.lane[wait]) | is_backward[launch]
        # Without the wait, the host would have been ahead by as long as it waited for kernels.
        ahead = run.computing(rank).covered(start[own], end[own])
        stalls &= 2 * ahead > end[own] - start[own]
        ahead = max_by(row[stalls], ahead[stalls], len(late.end), 0)
        lost += int(np.minimum(late.whole_ns, ahead).sum())
        stalling.append(wait[stalls])
    rows, saving = distinct(np.concatenate(stalling)), lost // len(run.gaps)
    if saving < _SYNC_SHARE * run.wall_ns:
        return None
    key = run.largest(rows)
    return run.finding(
        "blocking_sync",
        "The host waits for the device in mid-step",
        f"{len(rows):,} of the host's waits{f', the longest in {key},' if key else ''} let the "
        f"device's queue run empty. It then stands idle for {run.of_wall(saving)}."
        + called_from(run, rows, "these waits"),
        "Do not read device values (.item(), .numpy(), printing), or copy from pageable memory, "
        "until the step is over.",
        saving,
        Link("timeline", key),
    )


def _can_judge_gaps(run: Evidence) -> bool:
    kernels = len(run.rows(run.trace.events.kind == Kind.KERNEL))
    return kernels > 0 and run.lost_launches <= _MOST_LOST * kernels


def _device_name(run: Evidence) -> str:
    lanes = np.unique(run.trace.events.lane[run.trace.events.kind == Kind.KERNEL])
    devices = {run.trace.lanes[lane].device for lane in lanes} - {HOST}
    return "GPU" if all(device.startswith("GPU") for device in devices) else "device"


def _host_time(run: Evidence, chosen: dict[int, Mask]) -> _HostTime:
    totals = sum(
        split_time(
            activities(run.trace, rank, None), gaps.start[chosen[rank]], gaps.end[chosen[rank]]
        ).sum(axis=0)
        for rank, gaps in run.gaps.items()
    )
    columns = [_COLUMNS.index(name) for name in ("host_ops_ns", "launch_ns", "idle_ns")]
    return _HostTime(*(np.asarray(totals)[columns] // len(chosen)).tolist())


def _busy_in_gaps(
    run: Evidence, chosen: dict[int, Mask], rows: Ints, start: Ints, end: Ints
) -> int:
    """The time in the chosen gaps in which one of these stretches ran, as a mean over the ranks."""
    total, ranks = 0, run.trace.rank_of(rows)
    for rank, gaps in run.gaps.items():
        running = union(start[ranks == rank], end[ranks == rank])
        total += int(running.covered(gaps.start[chosen[rank]], gaps.end[chosen[rank]]).sum())
    return total // len(chosen)


def _overlap(run: Evidence, chosen: dict[int, Mask], rows: Ints, start: Ints, end: Ints) -> Ints:
    """How much of each stretch of these events lies in the chosen gaps of its rank."""
    times, ranks = np.zeros(len(rows), np.int64), run.trace.rank_of(rows)
    for rank, gaps in run.gaps.items():
        idle, own = Intervals(gaps.start[chosen[rank]], gaps.end[chosen[rank]]), ranks == rank
        times[own] = idle.covered(start[own], end[own])
    return times
