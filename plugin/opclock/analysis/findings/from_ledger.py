"""Findings on wall time that went to input, compiling or copies."""

import numpy as np

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.analysis.findings.from_source import called_from, preparing_input
from opclock.analysis.findings.remedies import Remedy
from opclock.analysis.ledger.start_up import compilations
from opclock.columns.arrays import NONE
from opclock.model.events import Flag, Kind
from opclock.model.units import format_rate, format_size, format_time

_INPUT_SHARE = 0.10
_EXPOSED_SHARE = 0.05
_HALF_THE_COPIES = Remedy("if half as much were copied", ("h2d=0.5", "d2h=0.5"))


def input_bound(run: Evidence) -> Finding | None:
    waited = run.ledger.input_ns or 0
    if waited < _INPUT_SHARE * run.wall_ns:
        return None
    events = run.trace.events
    return run.finding(
        "input_bound",
        "Input-bound: the step waits for its batch",
        f"For {run.of_wall(waited)} nothing ran but the wait for input."
        + preparing_input(run, waited),
        "Prefetch, give the input pipeline more workers, or cache what it computes.",
        waited,
        Link("timeline", run.largest(run.rows(events.kind == Kind.INPUT))),
    )


def compilation(run: Evidence) -> Finding | None:
    trace, events = run.trace, run.trace.events
    rows = compilations(trace)
    rows = rows[run.subset.events(trace)[rows]]
    if not len(rows) or (saving := run.busy(rows, exposed=True)) < _EXPOSED_SHARE * run.wall_ns:
        return None
    longest = rows[events.duration[rows].argmax()]
    title, evidence = "The recording includes compilation", f"It takes {run.of_wall(saving)}."
    advice = "Run the model a few times before recording, with every shape that it will meet."
    if (index := int(events.step[longest])) != NONE:
        step = trace.steps[index]
        evidence += (
            f" The longest, of {format_time(events.duration[longest])}, is in step {step.number}."
        )
        if index and trace.steps[index - 1].rank == step.rank:
            title = "Compilation interrupts the run"
            advice = (
                "To avoid recompiling, keep the inputs' shapes fixed, or mark them as dynamic. "
                "TORCH_LOGS=recompiles or JAX_EXPLAIN_CACHE_MISSES=1 prints what changed."
            )
    link = Link("timeline", run.largest(np.array([longest])))
    remedy = run.without(rows, "without the compiling")
    return run.finding("compilation", title, evidence, advice, saving, link, remedy)


def exposed_copies(run: Evidence) -> Finding | None:
    exposed = run.ledger.h2d_ns + run.ledger.d2h_ns
    # Where kernels were not recorded, nothing shows whether one ran beside a copy.
    if exposed < _EXPOSED_SHARE * run.wall_ns or run.ledger.device_compute_ns is None:
        return None
    events = run.trace.events
    copies = run.rows(events.of_kind(Kind.H2D, Kind.D2H))
    evidence = f"For {run.of_wall(exposed)} a copy ran and no kernel did."
    if events.flagged(Flag.ESTIMATED_DURATION)[copies].any():
        evidence += " The copies' times are estimates."
    sized = copies[events.value[copies] != NONE]
    if time := int(events.duration[sized].sum()):
        size = int(events.value[sized].sum())
        which = "The copies" if len(sized) == len(copies) else "Those of known size"
        evidence += f" {which} moved {format_size(size)} at {format_rate(size * 1e9 / time)}."
    evidence += called_from(run, copies, "the copies")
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
    hiding = run.finding("exposed_copies", title, evidence, advice, exposed, link)
    hidden = hiding.predicted_saving_ns
    if hidden is None or 2 * hidden >= exposed:
        return hiding
    halving = run.finding(
        "exposed_copies",
        "Copies take longer than computation could hide",
        evidence,
        "Send less: keep tensors on the device, or send smaller types. Overlapping the copies "
        f"with the kernels would save only about {format_time(hidden)}.",
        exposed,
        link,
        _HALF_THE_COPIES,
    )
    return halving if (halving.predicted_saving_ns or 0) > hidden else hiding
