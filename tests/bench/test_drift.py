import numpy as np
import pytest

from opclock.analysis.steps.drift import find_shifts

NOISES = {
    "normal": lambda random, count: 1 + 0.05 * random.standard_normal(count),
    "lognormal": lambda random, count: random.lognormal(0, 0.5, count),
    "pareto": lambda random, count: 1 + 0.2 * random.pareto(1.5, count),
    "spikes": lambda random, count: (
        random.normal(1, 0.01, count) * np.where(random.random(count) < 0.05, 5, 1)
    ),
    "two modes": lambda random, count: (
        random.normal(1, 0.01, count) * random.choice([1, 1.6], count)
    ),
}


def noisy(levels, seed=0):
    random = np.random.default_rng(seed)
    spikes = np.where(np.arange(len(levels)) % 17 == 9, 3, 1)
    return np.asarray(levels) * random.normal(1, 0.02, len(levels)) * spikes


@pytest.mark.parametrize("noise", NOISES)
def test_a_steady_series_seldom_raises_an_alarm(noise):
    random = np.random.default_rng(1)
    alarms = [bool(find_shifts(NOISES[noise](random, count))) for count in (12, 50, 200) * 40]
    assert np.mean(alarms) <= 0.05


def test_a_jump_is_placed_and_sized():
    (shift,) = find_shifts(noisy([83] * 23 + [148] * 27))
    assert (shift.kind, shift.start) == ("change", 23)
    assert shift.ratio == pytest.approx(148 / 83, rel=0.03)


def test_a_jump_in_a_very_long_series_is_placed_exactly():
    [shift] = find_shifts(noisy([1.0] * 20_011 + [1.5] * 9_000))
    assert (shift.kind, shift.start) == ("change", 20_011)


def test_a_jump_shows_in_a_short_series():
    assert [shift.start for shift in find_shifts([83, 84, 83, 82, 148, 147, 149, 148])] == [4]


def test_a_passing_slowdown_has_two_edges():
    shifts = find_shifts(noisy([10] * 80 + [15] * 30 + [10] * 90))
    assert [(shift.start, shift.ratio > 1) for shift in shifts] == [(80, True), (110, False)]


def test_a_slope_is_drift_from_where_it_began():
    (shift,) = find_shifts(noisy([10] * 40 + list(np.linspace(10, 15, 60))))
    assert (shift.kind, shift.end) == ("drift", 100)
    assert shift.start == pytest.approx(40, abs=6)
    assert shift.ratio == pytest.approx(1.5, rel=0.06)


@pytest.mark.parametrize("cold", [[50], [50, 30], [20] * 6, [40, 30, 22, 17, 14]])
def test_a_slow_start_is_warm_up(cold):
    (shift,) = find_shifts(noisy(cold + [10] * 40))
    assert (shift.kind, shift.start) == ("warmup", 0)
    assert shift.end == pytest.approx(len(cold), abs=1)
    assert shift.after == pytest.approx(10, rel=0.05)


def test_warm_up_and_a_later_jump_are_both_found():
    shifts = find_shifts(noisy([90] + [10] * 29 + [14] * 30))
    assert [(shift.kind, shift.end) for shift in shifts] == [("warmup", 1), ("change", 30)]


@pytest.mark.parametrize("times", [[], [1], [0] * 9, [5] * 30, [100] * 20 + [104] * 20])
def test_nothing_is_made_of_too_little(times):
    assert find_shifts(times) == []
