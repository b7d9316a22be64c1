"""Intervals for runs that were recorded in pairs, which hold however often they are looked at.

An ordinary interval that is checked after every pair is sooner or later wrong by chance. These are
the t-test's confidence sequence (Lai, 1976; Wang and Ramdas, 2023): for independent, normal
differences of unknown variance, the chance that any of them ever misses the truth is at most 5%.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np

from opclock.analysis.compare.difference import (
    CONFIDENCE,
    Change,
    interval_of_ratio,
    listed_changes,
    ratio_or_difference,
    scaled,
)
from opclock.analysis.compare.series import Series
from opclock.columns.arrays import Floats

FEWEST_PAIRS = 4
"""With fewer, the interval is unbounded."""

_ROUNDS = (0, 1, 1, 0), (1, 0, 0, 1)
"""Within a round, neither going first nor a steady drift of the machine favours a side."""
_PRIOR_PRECISION = 0.5
"""Any value keeps the error rate. Smaller ones narrow the first intervals, and widen the later."""


def steps_until_decided(run: Callable[[int], Series], threshold: float) -> Iterator[Change]:
    """Run both sides in turns, and yield the step's change after each round of two pairs.

    ``run`` runs the base (0) or the new program (1) once, and returns its step time. It ends when
    the whole interval lies on one side of the threshold, a share of the base's time.
    """
    runs: tuple[list[Series], list[Series]] = [], []
    for sides in cycle(_ROUNDS):
        for side in sides:
            runs[side].append(run(side))
        step = paired_step(*runs)
        yield step
        low, high = step.low_ns, step.high_ns
        if low is not None and high is not None and not low <= threshold * step.base_ns < high:
            return


def paired_step(base: Sequence[Series], new: Sequence[Series]) -> Change:
    """The change of one quantity between geometric means, by the pairs' log ratios."""
    times = np.array([[run.mean for run in side] for side in (base, new)])
    if not (times > 0).all():
        return paired_changes(base, new, 1)[0]
    old_logs, new_logs = np.log(times)
    before, after = np.exp(old_logs.mean(axis=0)), np.exp(new_logs.mean(axis=0))
    margin = _margin(new_logs - old_logs, 1)
    interval = None if margin is None else interval_of_ratio(before, after, margin)
    return listed_changes(before, after, interval)[0]


def paired_changes(base: Sequence[Series], new: Sequence[Series], tests: int) -> list[Change]:
    """As ``changes``, where each base run has its partner at the same place in ``new``."""

    def margin(olds: Sequence[Series], news: Sequence[Series]) -> Floats | None:
        pairs = zip(olds, news, strict=True)
        return _margin(np.array([after.mean - before.mean for before, after in pairs]), tests)

    return ratio_or_difference(base, new, margin(base, new), margin(scaled(base), scaled(new)))


def _margin(differences: Floats, tests: int) -> Floats | None:
    """Half the interval of each column's mean. None while there are too few pairs to bound it."""
    count, error_rate = len(differences), (1 - CONFIDENCE) / max(tests, 1)
    weight = count + _PRIOR_PRECISION
    root = (error_rate**2 * _PRIOR_PRECISION / weight) ** (1 / count)
    room = weight * root - _PRIOR_PRECISION
    if room <= 0:
        return None
    margin: Floats = np.sqrt(differences.var(axis=0) * weight * (1 - root) / room)
    return margin
