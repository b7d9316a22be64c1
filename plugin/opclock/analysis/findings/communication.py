"""Findings on collectives, and on how the ranks of a job wait for one another."""

from opclock.analysis.collectives.calls import collective_calls
from opclock.analysis.collectives.table import chosen_collectives, collective_rows
from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.analysis.ranks.comparison import compare_ranks
from opclock.analysis.ranks.words import verdict
from opclock.model.units import format_time

_EXPOSED_SHARE = 0.05
_ADVICE = {
    "device_compute_ns": "Check that it gets the same amount of work as the others, such as "
    "sequence lengths or tokens for its experts, and that its device is not throttled.",
    "input_ns": "Look at its share of the data, and at the storage and CPUs that load it.",
    "host_ops_ns": "Look for work that only this rank does, and for other load on its CPUs.",
    "idle_ns": "Look for Python code that only this rank runs, such as logging or saving.",
}
_OTHERWISE = "Compare its operators and its timeline with another rank's."


def exposed_communication(run: Evidence) -> Finding | None:
    trace, exposed = run.trace, run.ledger.communication_ns or 0
    if exposed < _EXPOSED_SHARE * run.wall_ns:
        return None
    rows = collective_rows(trace, "type", run.subset)
    if not rows:
        return None
    calls = collective_calls(trace)
    events = calls.members[chosen_collectives(trace, run.subset)[calls.member_call]]
    total = max(sum(row.total_ns for row in rows), 1)
    waiting = sum(row.waiting_ns or 0 for row in rows) / total
    evidence = (
        f"Collectives ran for {format_time(run.busy(events))}, and for {run.of_wall(exposed)} no "
        "computation ran beside them. "
    )
    if (worst := max(rows, key=lambda row: row.exposed_ns).name) != "other":
        evidence += f"The type exposed longest is {worst}. "
    if (
        sum(row.total_ns - (row.transfer_ns or 0) - (row.waiting_ns or 0) for row in rows)
        > total / 2
    ):
        evidence += "The time includes waiting for slower ranks."
    else:
        evidence += f"Waiting for the last to arrive is {waiting:.0%} of their time."
    if waiting > 0.5:
        advice = "Even out the ranks' work: a faster link would not shorten the waiting."
    elif any(operator.phase == "backward" for operator in trace.operators):
        advice = "Overlap the collectives with the backward pass, and check for a rank that lags."
    else:
        advice = "Send fewer or smaller messages, or overlap them with computation."
    title = "Communication is not hidden behind computation"
    link = Link("collectives", run.largest(events))
    return run.finding("exposed_communication", title, evidence, advice, exposed, link)


def straggler(run: Evidence) -> Finding | None:
    """The rank that the others wait for. The saving is at most what they spend in collectives."""
    if len(run.trace.ranks) < 2:
        return None
    comparison = compare_ranks(run.trace, run.subset._replace(rank=None))
    if not comparison.stragglers or not comparison.communicates:
        return None
    late = comparison.stragglers[0]
    excess = (late.excess_ns or 0) * max(late.steps if comparison.compared_steps else 1, 1)
    longest_wait = max(row.collective_ns for row in comparison.rows if not row.incomplete)
    saving = min(excess, longest_wait - late.collective_ns)
    if saving <= 0:
        return None
    return run.finding(
        "straggler",
        f"The other ranks wait for rank {late.rank}",
        verdict(run.trace, comparison),
        _ADVICE.get(late.cause or "", _OTHERWISE),
        saving,
        Link("ranks"),
    )
