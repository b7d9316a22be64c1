"""Changes of means with their confidence intervals."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from opclock.analysis.compare.series import Series
from opclock.columns.arrays import Floats, Mask

CONFIDENCE = 0.95

# One run cannot show how far a second would differ, and more steps do not average that away. So
# its mean is taken to be off by a part of its steps' variance, by a least share of itself, and by
# the square of its unrest. benchmarks/gate_accuracy.py checks how well that holds.
_SHARED_VARIANCE = 0.1
_LEAST_SHARE = 0.01

_LARGEST_RELATIVE_ERROR = 0.5
"""A mean that is one outlier has a standard error as large as itself, and one of two about 0.7."""
_WIDEST_LOG = 20
"""Keeps an interval that says nothing finite."""

Basis = Literal["runs", "steps", "pairs", "none"]
"""What the noise is judged from."""


class Change(Struct, kw_only=True):
    """Means per step."""

    base_ns: float
    new_ns: float
    change_ns: float
    change_share: float | None
    """Of ``base_ns``. None where that is 0."""
    low_ns: float | None
    high_ns: float | None
    """The confidence interval of ``change_ns``. None with one sample."""
    significant: bool
    """Whether the interval leaves out 0."""


Changes = Callable[[Sequence[Series], Sequence[Series], int], list[Change]]
"""Compares two sides' quantities, given the number of intervals that must hold at once."""


class _Noise(NamedTuple):
    variance: Floats
    """Of the difference between the two sides' means."""
    freedom: Floats


def basis_of(base: Sequence[Series], new: Sequence[Series]) -> Basis:
    if any(sum(run.samples for run in side) < 2 for side in (base, new)):
        return "none"
    return "steps" if len(base) == len(new) == 1 else "runs"


def changes(base: Sequence[Series], new: Sequence[Series], tests: int) -> list[Change]:
    """The intervals of as many as ``tests`` changes hold all at once (Bonferroni)."""
    if basis_of(base, new) == "none":
        return listed_changes(_mean(base), _mean(new), None)
    margin = _margin(_noise(base, new), tests)
    return ratio_or_difference(base, new, margin, _margin(_noise(scaled(base), scaled(new)), tests))


def relative_change(base: Sequence[Series], new: Sequence[Series]) -> Change:
    """Of one quantity, by the interval of its ratio, however unsteady it is."""
    before, after = _mean(base), _mean(new)
    if basis_of(base, new) == "none" or not (before[0] > 0 and after[0] > 0):
        return changes(base, new, 1)[0]
    log_margin = _margin(_noise(scaled(base), scaled(new)), 1)
    return listed_changes(before, after, interval_of_ratio(before, after, log_margin))[0]


def ratio_or_difference(
    base: Sequence[Series], new: Sequence[Series], margin: Floats | None, log_margin: Floats | None
) -> list[Change]:
    """Use the interval of the ratio, because a busy machine stretches times by a factor.

    The interval of the difference is left for what ran on one side only, and for a mean that a few
    outliers make up, whose ratio would look far surer than it is.
    """
    before, after = _mean(base), _mean(new)
    if margin is None or log_margin is None:
        return listed_changes(before, after, None)
    has_ratio = _is_steady(base) & _is_steady(new)
    low, high = interval_of_ratio(before, after, log_margin)
    # Nothing can get faster by more than it took.
    low = np.where(has_ratio, low, np.maximum(after - before - margin, -before))
    high = np.where(has_ratio, high, after - before + margin)
    # What ran in every step of one side alone has surely come or gone, however unsteady its time.
    factor = _factor(log_margin)
    low = np.where(_ran_throughout(new) & (before == 0), after / factor, low)
    high = np.where(_ran_throughout(base) & (after == 0), -before / factor, high)
    return listed_changes(before, after, (low, high))


def interval_of_ratio(before: Floats, after: Floats, log_margin: Floats) -> tuple[Floats, Floats]:
    """The ends of the ratio's interval, as changes from ``before``."""
    factor = _factor(log_margin)
    return after / factor - before, after * factor - before


def _factor(log_margin: Floats) -> Floats:
    factor: Floats = np.exp(np.minimum(log_margin, _WIDEST_LOG))
    return factor


def scaled(side: Sequence[Series]) -> list[Series]:
    """In units of the side's mean, so that a margin is that of a logarithm."""
    mean = _mean(side)
    unit = np.where(mean > 0, mean, 1)
    return [run._replace(mean=run.mean / unit, variance=run.variance / unit**2) for run in side]


def _is_steady(side: Sequence[Series]) -> Mask:
    """Whether the side's mean is well above its own standard error."""
    if len(side) == 1:
        variance = side[0].variance / side[0].samples
    else:
        variance = np.var([run.mean for run in side], axis=0, ddof=1) / len(side)
    is_steady: Mask = np.sqrt(variance) < _LARGEST_RELATIVE_ERROR * _mean(side)
    return is_steady


def _ran_throughout(side: Sequence[Series]) -> Mask:
    return np.asarray(np.all([run.presence == 1 for run in side], axis=0))


def _mean(side: Sequence[Series]) -> Floats:
    """Each run counts once, however many steps it has."""
    mean: Floats = np.mean([run.mean for run in side], axis=0)
    return mean


def _noise(base: Sequence[Series], new: Sequence[Series]) -> _Noise:
    if basis_of(base, new) == "steps":
        return _noise_of_steps(base[0], new[0])
    # Pooled, so that a lone run can be set against several.
    freedom = len(base) + len(new) - 2
    squares = sum(np.var([run.mean for run in side], axis=0) * len(side) for side in (base, new))
    variance = np.zeros(len(base[0].mean))
    for side in (base, new):
        # A few runs can agree by luck, more closely than their own steps allow.
        least = np.mean([run.variance / run.samples for run in side], axis=0)
        variance += np.maximum(squares / freedom, least) / len(side)
    return _Noise(variance, np.full(len(variance), freedom, float))


def _noise_of_steps(*runs: Series) -> _Noise:
    measured = [run.variance * (1 / run.samples + _SHARED_VARIANCE) for run in runs]
    assumed = [run.mean**2 * (_LEAST_SHARE**2 + run.unrest**4) for run in runs]
    # Welch's degrees of freedom, of the measured part alone.
    total = np.sum(measured, axis=0)
    doubt = np.sum(
        [part**2 / (run.samples - 1) for part, run in zip(measured, runs, strict=True)], 0
    )
    freedom = np.full(len(total), sum(run.samples - 1.0 for run in runs))
    np.divide(total**2, doubt, out=freedom, where=doubt > 0)
    return _Noise(total + np.sum(assumed, axis=0), freedom)


def _margin(noise: _Noise, tests: int) -> Floats:
    from scipy.special import stdtrit

    tail = (1 - CONFIDENCE) / 2 / max(tests, 1)
    # Rounded down, there are few distinct values for the slow quantile function.
    freedoms, which = np.unique(np.floor(noise.freedom + 1e-9), return_inverse=True)
    margin: Floats = stdtrit(freedoms, 1 - tail)[which] * np.sqrt(noise.variance)
    return margin


def listed_changes(
    before: Floats, after: Floats, interval: tuple[Floats, Floats] | None
) -> list[Change]:
    lows, highs = (end.tolist() for end in interval) if interval else ([None] * len(before),) * 2
    return [
        Change(
            base_ns=base,
            new_ns=new,
            change_ns=new - base,
            change_share=(new - base) / base if base else None,
            low_ns=low,
            high_ns=high,
            # Less than a nanosecond is rounding.
            significant=abs(new - base) >= 1 and ((low or 0) > 0 or (high or 0) < 0),
        )
        for base, new, low, high in zip(before.tolist(), after.tolist(), lows, highs, strict=True)
    ]
