"""The intervals and the gate, on times drawn from known distributions."""

import numpy as np
import pytest
from scipy import stats

from compare.sketches import TIMES, run_of, scaled
from opclock.analysis.compare.difference import changes
from opclock.analysis.compare.gate import parse_threshold
from opclock.analysis.compare.series import Series
from opclock.model.errors import QueryError


def drawn(random, count, between=0.0):
    steps = 1000 * (1 + random.normal(0, between, count) + random.normal(0, 0.05, (10, count)))
    return Series(steps.mean(axis=0), steps.var(axis=0, ddof=1), 10, 0.05, (steps > 0).mean(axis=0))


def test_several_runs_give_students_interval_of_their_means_ratio():
    base, new = [100, 110, 90], [150, 170, 145, 160]
    sides = ([run_of({"a/Add": 1000 * time}) for time in side] for side in (base, new))
    first, *more = next(sides)
    (row,) = first.compare(next(sides), more_base=more)["rows"]
    margins = stats.ttest_ind(new / np.mean(new), base / np.mean(base)).confidence_interval()
    expected = np.mean(new) * np.exp(margins) - np.mean(base)
    assert (row["low_ns"] / 1000, row["high_ns"] / 1000) == pytest.approx(expected)


def of_steps(*milliseconds):
    steps = 1e6 * np.array(milliseconds, float)[:, None]
    return [
        Series(
            steps.mean(axis=0), steps.var(axis=0, ddof=1), len(steps), 0.3, (steps > 0).mean(axis=0)
        )
    ]


def test_an_unsteady_layer_that_became_a_hundred_times_faster_is_significant():
    (row,) = changes(of_steps(365, 837, 420, 790, 510, 600), of_steps(4, 6, 5, 4, 6, 5), 100)
    assert row.significant and row.high_ns < -0.5 * row.base_ns


def test_one_interrupted_call_is_no_change():
    (row,) = changes(of_steps(*[0.002] * 6), of_steps(*[0.002] * 5, 50), 1)
    assert not row.significant and row.high_ns < 100e6


@pytest.mark.parametrize(("runs", "between"), [(1, 0.01), (4, 0.2)])
def test_many_identical_operators_seldom_give_any_significant_row(runs, between):
    random, alarms = np.random.default_rng(1), {1: 0, 100: 0}
    for _ in range(200):
        sides = [[drawn(random, 100, between) for _ in range(runs)] for _ in range(2)]
        for tests in alarms:
            alarms[tests] += any(it.significant for it in changes(*sides, tests))
    assert alarms[100] <= 15 < alarms[1]


def test_more_steps_do_not_stand_in_for_more_runs():
    result = run_of(steps=400, noise=0.02).compare(run_of(scaled(1.02), steps=400, noise=0.02))
    assert not result["step"]["significant"]
    assert result["basis"] == "steps"
    assert "one run a side" in result["coverage"]


def test_a_restless_run_is_trusted_less_though_its_steps_are_alike():
    many = {f"net/op{index}/Add": 10_000 for index in range(100)}
    results = [
        run_of(many, noise=noise).compare(run_of(scaled(1.5, many), noise=noise, seed=1))
        for noise in (0.1, 0.8)
    ]
    assert [it["step"]["significant"] for it in results] == [True, False]
    assert [len(it["diagnostics"]) for it in results] == [0, 1]


def test_one_sample_is_never_significant():
    lone = run_of(scaled(9), steps=1)
    # Naming a run twice does not make it two samples.
    result = run_of().compare([lone, lone], fail_above="5%")
    for change in (result["step"], *result["rows"], *result["ledger"]):
        assert (change["significant"], change["low_ns"]) == (False, None)
    assert result["gate"]["message"].startswith("Cannot tell")


def test_runs_of_one_step_are_samples():
    base, new = ([run_of(scaled(f), 1, 0.02, seed) for seed in range(3)] for f in (1, 2))
    assert base[0].compare(new, more_base=base[1:])["step"]["significant"]


@pytest.mark.parametrize(
    ("factor", "noise", "verdict"),
    [(1, 0.005, "pass"), (0.5, 0.05, "pass"), (1.1, 0.02, "fail"), (1.5, 0.1, "fail"),
     (1.04, 0, "unclear"), (1.1, 0.3, "unclear")],
)  # fmt: skip
def test_the_gate_fails_only_a_significant_slowdown_above_the_limit(factor, noise, verdict):
    base, new = run_of(TIMES, 12, noise), run_of(scaled(factor), 12, noise, seed=1)
    assert base.compare(new, fail_above="5%")["gate"]["verdict"] == verdict


def test_a_threshold_is_a_percentage_or_a_share():
    assert [parse_threshold(it) for it in ("5%", " 150 % ", "0.05", 0)] == [0.05, 1.5, 0.05, 0]
    for wrong in ("5", "-1%", "nan%", "inf%", "five", ""):
        with pytest.raises(QueryError, match="write it as 5%"):
            parse_threshold(wrong)
