"""Findings on how the ranks of a job wait for one another."""

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.analysis.ranks.comparison import compare_ranks
from opclock.analysis.ranks.words import verdict

_ADVICE = {
    "device_compute_ns": "Check that it gets the same amount of work as the others, such as "
    "sequence lengths or tokens for its experts, and that its device is not throttled.",
    "input_ns": "Look at its share of the data, and at the storage and CPUs that load it.",
    "host_ops_ns": "Look for work that only this rank does, and for other load on its CPUs.",
    "idle_ns": "Look for Python code that only this rank runs, such as logging or saving.",
}
_OTHERWISE = "Compare its operators and its timeline with another rank's."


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
