"""The sequential test of ``opclock ab``, on simulated machines with seeded noise."""

from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from opclock.analysis.compare.gate import judge
from opclock.analysis.compare.pairs import FEWEST_PAIRS, paired_changes, steps_until_decided
from opclock.analysis.compare.series import Series

LIMIT, ROUNDS, TRIALS = 0.05, 30, 400
NOISES = {
    "normal": lambda random: random.normal(0, 0.08),
    "bursts": lambda random: random.normal(0, 0.02) + (random.random() < 0.1) * random.random(),
}


def series(*times):
    return Series(np.array(times, float), np.zeros(len(times)), 6, 0, np.ones(len(times)))


def machine(seed, slowdown, noise="normal"):
    """Its speed wanders, which stretches neighbouring runs alike."""
    random, speed = np.random.default_rng(seed), 0.0

    def run(side):
        nonlocal speed
        speed += random.normal(0, 0.02)
        return series(1e6 * (1 + slowdown * side) * np.exp(speed + NOISES[noise](random)))

    return run


def last_steps(slowdown, noise="normal"):
    for seed in range(TRIALS):
        *_, step = islice(steps_until_decided(machine(seed, slowdown, noise), LIMIT), ROUNDS)
        yield step


def share_of(verdict, steps):
    about = {"step_is": "step", "like_for_like": True, "basis": "pairs"}
    return np.mean(
        [judge(SimpleNamespace(step=step, **about), LIMIT).verdict == verdict for step in steps]
    )


@pytest.mark.parametrize("noise", NOISES)
def test_identical_programs_seldom_fail_though_every_round_is_looked_at(noise):
    assert share_of("fail", last_steps(0, noise)) <= 0.025


@pytest.mark.parametrize("noise", NOISES)
def test_the_interval_at_which_it_stops_holds_the_truth(noise):
    # At the limit itself, every stop before the budget's end is a miss.
    held = [
        step.low_ns <= LIMIT * step.base_ns <= step.high_ns for step in last_steps(LIMIT, noise)
    ]
    assert np.mean(held) >= 0.95


def test_students_interval_would_not_survive_such_stopping():
    differences = np.random.default_rng(0).normal(size=(TRIALS, 2 * ROUNDS))
    looks = range(FEWEST_PAIRS, 2 * ROUNDS + 1, 2)
    p_values = [stats.ttest_1samp(differences[:, :pairs], 0, axis=1).pvalue for pairs in looks]
    assert np.mean(np.min(p_values, axis=0) < 0.05) > 0.2


def test_a_slowdown_of_15_percent_fails():
    assert share_of("fail", last_steps(0.15)) >= 0.95


@pytest.mark.parametrize("slowdown", [0, 0.15])
def test_a_quiet_machine_decides_at_once_and_going_first_favours_no_side(slowdown):
    calls = count()

    def run(side):
        return series(1e6 * (1 + slowdown * side) * (1.002 if next(calls) % 2 else 1))

    first, last = steps_until_decided(run, LIMIT)
    assert (first.low_ns, next(calls)) == (None, 2 * FEWEST_PAIRS)
    assert last.change_share == pytest.approx(slowdown, abs=1e-9)


def test_pairing_takes_out_what_both_runs_of_a_pair_share():
    speeds = [1, 2, 1.2, 3, 1.5, 2.5, 1, 1.7]
    base = [series(1000 * speed, 0) for speed in speeds]
    new = [series(1100 * speed + index % 2, 50 + index % 2) for index, speed in enumerate(speeds)]
    kept, added = paired_changes(base, new, 2)
    assert kept.significant and kept.high_ns < 0.11 * kept.base_ns
    assert 45 < added.low_ns < 50.5 < added.high_ns < 55
