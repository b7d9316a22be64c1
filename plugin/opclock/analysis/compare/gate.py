"""Decides whether a change may pass."""

import math
from typing import Literal

from msgspec import Struct

from opclock.analysis.compare.comparison import Comparison
from opclock.analysis.compare.difference import CONFIDENCE, Change
from opclock.analysis.compare.pairs import FEWEST_PAIRS
from opclock.model.errors import QueryError

_UNCLEAR = "Cannot tell, so not failed"


class Gate(Struct):
    threshold: float
    """A share of the base's step time, or of its peak memory if that alone is judged."""
    verdict: Literal["fail", "pass", "unclear"]
    message: str


def parse_threshold(given: str | float) -> float:
    """Parse a threshold written as ``5%``, or as a share such as 0.05.

    A bare 5 is refused, as it would mean 500%.
    """
    text = str(given).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < (math.inf if text.endswith("%") else 1):
        raise QueryError(f"{given!r} is not a threshold: write it as 5% or 0.05")
    return number / 100 if text.endswith("%") else number


def check_limits(*limits: str | float | None, fail_unclear: bool) -> None:
    given = [parse_threshold(limit) for limit in limits if limit is not None]
    if fail_unclear and not given:
        raise QueryError("--fail-unclear needs a limit: add --fail-above (in Python, fail_above=)")


def judge(comparison: Comparison, threshold: float) -> Gate:
    step, limit = comparison.step, f"the limit of {threshold * 100:g}%"
    subject = "the device time" if comparison.step_is == "device" else "the step"
    allowed = threshold * step.base_ns
    is_paired = comparison.basis == "pairs"
    if not comparison.like_for_like:
        doubt = "some runs have steps and others have none. Mark the steps in all of them"
    elif not step.base_ns:
        doubt = "the base took no time"
    elif step.high_ns is None and is_paired:
        doubt = f"a verdict takes at least {FEWEST_PAIRS} pairs of runs. Raise the budget"
    elif step.high_ns is None:
        doubt = "a side has only one sample. Record more steps, or several runs a side"
    elif step.significant and step.change_ns > allowed:
        worse = "longer" if comparison.step_is == "device" else "slower"
        message = f"Failed: {subject} is significantly {worse}, {_amount(step)}, above {limit}."
        return Gate(threshold, "fail", message)
    elif step.high_ns <= allowed:
        return Gate(
            threshold, "pass", f"Passed: {subject} changed {_amount(step)}, within {limit}."
        )
    else:
        remedy = "Raise the budget" if is_paired else "Record more runs a side"
        doubt = (
            f"{subject} changed {_amount(step)}, which is too uncertain to set against {limit}. "
            f"{remedy}, or use a quieter machine"
        )
    return Gate(threshold, "unclear", f"{_UNCLEAR}: {doubt}.")


def judge_memory(comparison: Comparison, threshold: float) -> Gate:
    """Check the change in peak memory against the threshold.

    Allocations repeat from run to run, so the peak needs no test of significance.
    """
    memory, limit = comparison.memory, f"the limit of {threshold * 100:g}%"
    if memory is None:
        raise QueryError("there is no peak memory to judge: a side recorded no allocations")
    if not memory.like_for_like or memory.peak.change_share is None:
        message = f"{_UNCLEAR}: the two memory peaks do not count the same things."
        return Gate(threshold, "unclear", message)
    change = f"peak memory changed by {memory.peak.change_share:+.1%}"
    if memory.peak.change_share > threshold:
        return Gate(threshold, "fail", f"Failed: {change}, above {limit}.")
    return Gate(threshold, "pass", f"Passed: {change}, within {limit}.")


def failed_if_unclear(gate: Gate) -> Gate:
    if gate.verdict != "unclear":
        return gate
    return Gate(gate.threshold, "fail", gate.message.replace(_UNCLEAR, "Cannot tell, so failed"))


def joined(gates: list[Gate]) -> Gate | None:
    """Combine gates into one with the worst verdict, and every message with the worst first."""
    if not gates:
        return None
    ordered = sorted(gates, key=lambda gate: ("fail", "unclear", "pass").index(gate.verdict))
    return Gate(gates[0].threshold, ordered[0].verdict, " ".join(gate.message for gate in ordered))


def _amount(step: Change) -> str:
    change, low, high = (
        f"{(ns or 0) / step.base_ns:+.1%}" for ns in (step.change_ns, step.low_ns, step.high_ns)
    )
    return f"by {change} ({CONFIDENCE:.0%} interval {low} to {high})"
