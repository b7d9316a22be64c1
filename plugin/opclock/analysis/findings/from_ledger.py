"""Findings that the ledger shows: time in which the device had to stand still."""

import numpy as np

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.columns.arrays import NONE
from opclock.model.events import Flag, Kind
from opclock.model.operators import HOST
from opclock.model.units import format_rate, format_size, format_time

_INPUT_SHARE = 0.10
_HOST_SHARE = 0.30
_EXPOSED_SHARE = 0.05
_BLOCKING_LAUNCH_NS = 10_000_000
_SHORT_KERNEL_NS = 50_000


def input_bound(run: Evidence) -> Finding | None:
    waited = run.ledger.input_ns
    if waited < _INPUT_SHARE * run.wall_ns:
        return None
    events = run.trace.events
    return run.finding(
        "input_bound",
        "Input-bound: the step waits for its batch",
        f"For {run.of_wall(waited)} nothing ran but the wait for input.",
        "Prefetch, give the input pipeline more workers, or cache what it computes.",
        waited,
        Link("timeline", run.largest(run.rows(events.kind == Kind.INPUT))),
    )


def host_bound(run: Evidence) -> Finding | None:
    trace, ledger = run.trace, run.ledger
    kernels = run.rows(trace.events.kind == Kind.KERNEL)
    on_host = ledger.host_ops_ns + ledger.launch_ns
    stood_still = on_host + ledger.idle_ns
    if not len(kernels) or not on_host or stood_still < _HOST_SHARE * run.wall_ns:
        return None
    idle = 1 - ((ledger.device_compute_ns or 0) + (ledger.communication_ns or 0)) / run.wall_ns
    devices = {trace.lanes[it].device for it in np.unique(trace.events.lane[kernels])} - {HOST}
    name = "GPU" if all(it.startswith("GPU") for it in devices) else "device"
    title = f"Host-bound: the {name} is idle {idle:.0%} of the time"
    evidence = (
        f"While the {name} stood still, the host spent {format_time(ledger.host_ops_ns)} in "
        f"operators and {format_time(ledger.launch_ns)} launching; for "
        f"{format_time(ledger.idle_ns)} it ran nothing that was recorded, such as Python."
    )
    launches = run.rows(trace.events.kind == Kind.LAUNCH)
    blocking = launches[trace.events.duration[launches] > _BLOCKING_LAUNCH_NS]
    if 2 * (blocked := min(run.busy(blocking, exposed=True), ledger.launch_ns)) > stood_still:
        return run.finding(
            "host_bound",
            title,
            f"{evidence} Launches that last over {format_time(_BLOCKING_LAUNCH_NS)} each take "
            f"{format_time(blocked)} of that.",
            "A launch that long is blocked: by compiling or loading on a first call, by an "
            "allocation, or by a copy. Leave out the warm-up, or look at what it calls.",
            stood_still,
            Link("timeline", run.largest(blocking)),
        )
    typical = float(np.median(trace.events.duration[kernels]))
    if ledger.launch_ns and typical < _SHORT_KERNEL_NS:
        each = stood_still * len(run.subset.ranks(trace)) / len(kernels)
        return run.finding(
            "launch_bound",
            title,
            f"{evidence} The median of its {len(kernels):,} kernels lasts {format_time(typical)}, "
            f"and the {name} waits {format_time(each)} for each.",
            "Launch fewer, larger kernels: use a larger batch, compile the model, or replay it as "
            "a CUDA graph.",
            stood_still,
            Link("timeline"),
        )
    if ledger.idle_ns > on_host:
        advice = (
            "Most of that time is outside the recorded operators. Find the gaps in the timeline, "
            "and profile the host's own code, such as with a Python profiler."
        )
        return run.finding("host_bound", title, evidence, advice, stood_still, Link("timeline"))
    operators = run.rows((trace.events.kind == Kind.OPERATOR) & (trace.events.op != NONE))
    advice = "Move the largest host operators to the device, or overlap them with its work."
    link = Link("operators", run.largest(operators))
    return run.finding("host_bound", title, evidence, advice, stood_still, link)


def exposed_copies(run: Evidence) -> Finding | None:
    exposed = run.ledger.h2d_ns + run.ledger.d2h_ns
    if exposed < _EXPOSED_SHARE * run.wall_ns:
        return None
    events = run.trace.events
    copies = run.rows(events.of_kind(Kind.H2D, Kind.D2H))
    evidence = f"For {run.of_wall(exposed)} a copy ran and no kernel did."
    sized = copies[events.value[copies] != NONE]
    if time := int(events.duration[sized].sum()):
        size = int(events.value[sized].sum())
        evidence += f" The copies moved {format_size(size)} at {format_rate(size * 1e9 / time)}."
    link = Link("transfers", run.largest(copies))
    pageable = run.busy(copies[events.flagged(Flag.PAGEABLE)[copies]], exposed=True)
    if 2 * pageable >= exposed:
        return run.finding(
            "pageable_copies",
            "Copies from pageable memory hold up the device",
            f"{evidence} {format_time(pageable)} of that time is in copies with pageable memory.",
            "Pin the host's buffers: pinned copies are faster, and can overlap computation.",
            exposed,
            link,
        )
    advice = "Start each copy a step early, on a stream of its own, or send smaller types."
    title = "Copies are not hidden behind computation"
    return run.finding("exposed_copies", title, evidence, advice, exposed, link)


def exposed_communication(run: Evidence) -> Finding | None:
    exposed = run.ledger.communication_ns or 0
    if exposed < _EXPOSED_SHARE * run.wall_ns:
        return None
    collectives = run.rows(run.trace.events.kind == Kind.COLLECTIVE)
    return run.finding(
        "exposed_communication",
        "Communication is not hidden behind computation",
        f"Collectives ran for {format_time(run.busy(collectives))}, and for {run.of_wall(exposed)} "
        "no computation ran beside them. That includes waiting for slower ranks.",
        "Overlap the collectives with the backward pass, and check for a rank that lags.",
        exposed,
        Link("timeline", run.largest(collectives)),
    )
