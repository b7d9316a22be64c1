import gc
import math

import numpy as np
import pytest

from opclock import bench
from simulated_device import FAST, SLOW, Device


@pytest.fixture
def device():
    return Device()


def heat(device, **options):
    return bench.measure(
        device.work, **{"number": 1, "repeat": 50, "warmup": 0, **options}, clock=device
    )


def codes(timing):
    return [it.code for it in timing.warnings]


def test_throttling_is_flagged_where_it_began(device, caplog):
    timing = heat(device)
    (warning,) = timing.warnings
    assert (warning.code, warning.repeat) == ("throttling", 25)
    assert "At repeat 25 the time rose from 83.00 ms to 148.00 ms" in caplog.text
    assert timing.results == pytest.approx([FAST] * 25 + [SLOW] * 25, rel=0.01)


def test_cooldown_removes_it_and_is_never_counted(device):
    timing = heat(device, cooldown_interval_ms=1000, repeats_to_cooldown=12)
    assert timing.warnings == []
    assert timing.results == pytest.approx([FAST] * 50, rel=0.01)
    assert [it.before for it in timing.cooldowns] == [12, 24, 36, 48]
    assert device.now == pytest.approx(sum(timing.results) + 4)


def test_a_verified_cooldown_waits_for_its_predicate(device):
    device.temperature = 90
    timing = heat(
        device,
        cooldown_until=lambda: device.temperature < 50,
        repeats_to_cooldown=10,
        sensors=[device],
    )
    assert timing.warnings == []
    assert timing.max < FAST * 1.01
    assert [(it.before, it.verified) for it in timing.cooldowns] == [
        (n * 10, True) for n in range(5)
    ]
    (readings,) = timing.readings.values()
    assert len(readings) == 50
    assert max(readings) < 60


def test_a_cooldown_that_times_out_is_reported(device):
    timing = heat(device, repeat=2, cooldown_until=lambda: False, cooldown_timeout_s=3)
    assert codes(timing) == ["cooldown_timeout"]
    assert [it.seconds for it in timing.cooldowns] == pytest.approx([3, 3], abs=1e-3)


def test_the_hook_is_outside_the_timer_and_sync_is_inside(device):
    queued = []

    def drain():
        device.now += 0.01 * len(queued)
        queued.clear()

    def before():
        device.now += 5
        queued.append("left by the hook")

    timing = bench.measure(
        queued.append, 1, number=4, repeat=3, before_repeat=before, sync=drain, clock=device
    )
    assert timing.results == pytest.approx([0.01] * 3)
    assert device.now > 15
    assert timing.waited_for == ["the sync hook"]


def test_calls_are_counted_exactly_and_the_clock_is_not_read_between_them(device):
    reads = []
    device.perf_counter = lambda: reads.append(device.calls) or device.now
    timing = bench.measure(device.taking(1e-3), number=100, repeat=3, warmup=5, clock=device)
    assert device.calls == 305
    assert {it for it in reads if it >= 5} == {5, 105, 205, 305}
    assert timing.results == pytest.approx([1e-3] * 3)
    assert gc.isenabled()


def test_number_rises_until_a_repeat_is_long_enough(device):
    timing = bench.measure(device.taking(3e-6), number=2, min_repeat_ms=10, repeat=2, clock=device)
    assert 0.01 <= timing.number * timing.mean < 0.02


def test_one_slow_call_does_not_end_the_search_for_number(device):
    def function():
        device.taking(0.1 if device.calls == 0 else 1e-4)()

    assert bench.measure(function, warmup=0, repeat=2, clock=device).number >= 200


@pytest.mark.parametrize(
    "cooldown", [{}, {"cooldown_interval_ms": 400}, {"cooldown_until": lambda: False}]
)
def test_max_seconds_caps_the_whole(device, cooldown):
    timing = heat(device, max_seconds=1, cooldown_timeout_s=0.3, **cooldown)
    assert 0.5 < device.now <= 1.001
    assert f"Only {timing.repeats} of 50 repeats ran" in repr(timing)


def test_one_repeat_always_runs_and_claims_no_spread(device):
    timing = heat(device, max_seconds=0)
    assert (timing.repeats, timing.ci, math.isnan(timing.std)) == (1, None, True)


def test_unfinished_warm_up_is_flagged(device):
    def function():
        device.taking(0.05 if device.calls < 4 else 0.01)()

    assert codes(bench.measure(function, number=1, warmup=1, clock=device)) == ["warmup"]


def test_statistics():
    timing = bench.Timing(name="f", results=[3, 1, 5, 2, 4], number=1, repeats_asked=5)
    assert (timing.mean, timing.min, timing.p50, timing.max) == (3, 1, 3, 5)
    assert (timing.std, timing.p90, timing.p99) == pytest.approx((2.5**0.5, 4.6, 4.96))
    assert timing.ci == pytest.approx((3 - 1.9632, 3 + 1.9632), abs=1e-4)


def test_the_interval_holds_when_neighbouring_repeats_move_together():
    random, covered = np.random.default_rng(0), 0
    for _ in range(200):
        noise = np.convolve(random.normal(size=104), np.ones(5), "valid")
        low, high = bench.Timing(name="", results=list(100 + noise), number=1, repeats_asked=1).ci
        covered += low < 100 < high
    assert covered >= 185


def test_fetching_is_timed_only_when_asked(device):
    class OnDevice:
        shape, dtype = (1,), "float32"

        def __array__(self, *_, **__):
            device.now += 2
            return np.zeros(1)

    def function():
        device.now += 1
        return {"y": [OnDevice()]}

    left, fetched = (
        bench.measure(function, fetch=it, number=2, clock=device) for it in (False, True)
    )
    assert (left.mean, left.fetched, fetched.mean, fetched.fetched) == (1, False, 3, True)


def test_interleaving_keeps_a_ratio_true_through_throttling(device):
    def twice():
        device.work()
        device.work()

    result = bench.compare(device.work, twice, number=1, repeat=30, warmup=0, clock=device)
    assert result.ci[0] < 2 < result.ci[1]
    assert result.ratio == pytest.approx(2, rel=0.03)
    assert result.significant
    assert "twice takes 2.0" in repr(result)


def test_a_function_does_not_differ_from_itself():
    device = Device(throttles_at=1000)
    result = bench.compare(device.work, device.work, number=1, clock=device)
    assert not result.significant
    assert [it["name"] for it in result.rows()] == ["work (base)", "work (new)"]


def test_a_sweep_is_one_table(device):
    def scale(x):
        device.now += x.size * 1e-3

    result = bench.sweep(scale, [np.ones((2, 3)), np.ones((4, 3))], repeat=3, clock=device)
    assert {it["case"]: round(it["mean_ns"]) for it in result.rows()} == {
        "[2,3]": 6e6,
        "[4,3]": 12e6,
    }
    assert result.cases["[4,3]"].mean == pytest.approx(0.012)


def test_a_notebook_shows_names_as_text(device):
    result = bench.compare(device.work, device.work, names=("<b>", "new"), repeat=2, clock=device)
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_the_decorator_returns_the_result_with_its_timing(device):
    @bench.timed(number=1, repeat=3, clock=device)
    def add(a, *, b):
        device.now += 0.5
        return a + b

    result, timing = add(1, b=2)
    assert (result, timing.name, timing.results) == (3, "add", [0.5] * 3)


def test_the_real_clock_and_the_cache_flush():
    timing = bench.measure(sum, range(9), number=2, repeat=2, before_repeat=bench.flush_cache)
    assert timing.min > 0
    assert "warm_cache" in codes(timing)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeat": 0}, "repeat must be"),
        ({"number": 1.5}, "number must be"),
        ({"max_seconds": math.nan}, "max_seconds must be"),
        ({"repeats": 3}, "no such option: repeats"),
        ({"cooldown_until": 60}, "must be a function"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bench.measure(int, **options)
