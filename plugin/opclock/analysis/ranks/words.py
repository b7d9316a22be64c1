"""The comparison of ranks, in sentences."""

from opclock.analysis.ranks.comparison import STRAGGLING, RankComparison
from opclock.model.trace import Trace
from opclock.model.units import format_time

_RANKS_NAMED = 8
_CAUSES = {
    "device_compute_ns": "device compute",
    "h2d_ns": "copies to the device",
    "d2h_ns": "copies to the host",
    "other_copy_ns": "other copies",
    "host_ops_ns": "host operators",
    "launch_ns": "launches",
    "input_ns": "waiting for input",
    "waiting_ns": "waiting",
    "idle_ns": "idle time",
}


def verdict(trace: Trace, comparison: RankComparison) -> str:
    """Who is late and why, and then all that the answer could not see."""
    sentences = [*_judgement(comparison), *partial_job(trace)]
    left_out: dict[str, list[int]] = {}
    for row in comparison.rows:
        if row.incomplete:
            left_out.setdefault(row.incomplete, []).append(row.rank)
    for reason, ranks in left_out.items():
        sentences.append(
            f"Rank {ranks[0]} was left out: {reason}."
            + (f" The same goes for {_listed(ranks[1:])}." if len(ranks) > 1 else "")
        )
    return " ".join(sentences)


def partial_job(trace: Trace) -> list[str]:
    """A sentence if the job has ranks that were not read."""
    read, whole = len(trace.ranks), trace.world_size or 0
    if read >= whole:
        return []
    return [f"This covers {read:,} of {whole:,} ranks, and a slower one may be among the rest."]


def _judgement(comparison: RankComparison) -> list[str]:
    if comparison.step_ns is None:
        if any(row.incomplete for row in comparison.rows):
            return ["There are no two ranks with whole recordings to compare."]
        return ["There are no two ranks with timestamps to compare."]
    unit = "step" if comparison.compared_steps else "recording"
    if late := comparison.stragglers:
        row, excess = late[0], late[0].excess_ns or 0
        sentences = [
            f"Rank {row.rank} has {format_time(excess)} more own time in a {unit} than the median "
            f"rank, which is {excess / max(comparison.step_ns, 1):.0%} of the {unit}.",
            f"Its ledger differs most in {_CAUSES[row.cause or '']}, "
            f"by {format_time(row.cause_ns or 0)}.",
        ]
        if len(late) > 1:
            sentences.append(f"Also behind: {_listed([other.rank for other in late[1:]])}.")
    else:
        sentences = [
            f"No rank's own time exceeds the median rank's by {STRAGGLING:.0%} of a {unit}."
        ]
    if not comparison.compared_steps:
        sentences.append(
            "The ranks share no step, so whole recordings were compared. "
            "If they cover different work, mark the steps and record again."
        )
    if not comparison.communicates:
        sentences.append(
            "No collective was recorded, so waiting for other ranks counts as own time, "
            "and may hide a straggler."
        )
    return sentences


def _listed(ranks: list[int]) -> str:
    more = len(ranks) - _RANKS_NAMED
    return ", ".join(map(str, ranks[:_RANKS_NAMED])) + (f" and {more} more" if more > 0 else "")
