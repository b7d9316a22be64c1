"""What a comparison says of its own limits."""

from opclock.analysis.compare.difference import CONFIDENCE, Basis, Change

WARM_UP = (
    "Warm-up steps of the {side} side were left out. "
    "To count them: --warm-up, or Count warm-up in the tab."
)
INFERRED = (
    "The {side} side's steps were inferred from repetition. Mark the steps to be sure that both "
    "sides are cut alike."
)
OUTSIDE = (
    "Over a tenth of the {side} side's operator time lies outside its steps, and is not compared. "
    "'opclock ops' shows it."
)
DOUBTS = {
    "restless_run": "Operator times swing widely from step to step, as on a busy machine or with "
    "batches of different sizes, so only large changes can be told. Use a quieter machine, or "
    "record more runs a side.",
    "step_is_sum_of_rows": "A run has no timestamps, so on both sides the step time is the sum of "
    "the operators' times, and there is no ledger. Record traces to compare wall time.",
    "no_steps": "No run has steps, so each counts as one. That is fair only if all did the same "
    "amount of work. Mark the steps to compare per step.",
    "steps_against_whole_run": "Some runs have steps and others have none, so one step is set "
    "against a whole run. Mark the steps in all of them.",
    "ranks_averaged": "Times are means over the ranks. Choose a rank to compare it alone.",
    "device_not_traced": "A device was traced in some runs and not in others. If all of them used "
    "one, their operators' times are not comparable: record them with the same settings.",
    "last_gap_estimated": "A recording stops before the time that follows its last step, such as "
    "the wait for a batch. The step time includes an estimate of it, which the rows and the ledger "
    "lack. More steps make the difference smaller.",
    "matched_by_numbering": "Layers or the optimizer are numbered differently in the runs, so "
    "rows were paired without their counters (dense_3 with dense_7), in running order. Give them "
    "names to be sure.",
}

_COVERS = {
    "runs": "cover the variation from run to run, but not a bias that all of one side's runs "
    "share, such as another machine.",
    "pairs": "come from runs recorded in pairs, and hold wherever the recording stopped. The "
    "headline's times are geometric means over the runs.",
    "steps": "rest on one run a side. They cover the variation between its steps, and an assumed "
    "allowance for the noise that those share. Record several runs a side to measure that noise.",
}


_NOTICEABLE = 0.05
"""An interval that allows a change of this share is no evidence that nothing changed."""


def verdict(step: Change) -> str:
    """The words for a change in step time, in the terminal and in the tab."""
    if step.low_ns is None or step.high_ns is None:
        return "too few samples to test"
    if step.significant:
        return f"significantly {'slower' if step.change_ns > 0 else 'faster'}"
    is_vague = max(-step.low_ns, step.high_ns) > _NOTICEABLE * step.base_ns
    return "too noisy to tell" if is_vague else "no significant change"


def coverage(basis: Basis, tests: int, *, rows_tested: bool = True) -> str:
    if basis == "none":
        return (
            "A side has only one sample, so there are no intervals and nothing is called "
            "significant. Record more steps, or several runs a side."
        )
    if basis == "pairs" and not rows_tested:
        return f"{CONFIDENCE:.0%} intervals {_COVERS[basis]} The rows need more pairs to have any."
    corrected = f" Those of the rows are widened to hold for all {tests:,} differences at once."
    return f"{CONFIDENCE:.0%} intervals {_COVERS[basis]}{corrected if tests > 1 else ''}"
