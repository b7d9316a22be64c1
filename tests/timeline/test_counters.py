import numpy as np

from opclock.model.counters import Counter
from opclock.model.events import Events
from opclock.model.trace import Trace, Window
from opclock.query.counters import CountersQuery, counters


def curves_of(parts, windows=(), **asked):
    trace = Trace(Events.of(0), [], [], [], counters=parts, windows=list(windows))
    return [track.curves for track in counters(trace, CountersQuery(**asked)).tracks]


def test_a_long_counter_keeps_its_spike_and_its_dip():
    value = np.random.default_rng(0).integers(100, 200, 500_000)
    value[123_457], value[400_001] = 900, 3
    parts = [Counter("Power", "GPU:0", np.arange(len(value)) * 10, value, "W")]
    [[whole]] = curves_of(parts)
    points = dict(zip(whole.time, whole.value, strict=True))
    assert len(points) < 5000 and not whole.is_whole
    assert (points[1_234_570], points[4_000_010]) == (900, 3)
    [[zoomed]] = curves_of(parts, start=15, end=45)
    assert zoomed.is_whole and zoomed.peak == 900
    assert (zoomed.time, zoomed.value) == ([10, 20, 30, 40, 45], [*value[1:5], None])


def test_nothing_is_drawn_between_captures_or_for_a_negligible_counter():
    parts = [
        Counter("Memory", "GPU:0", np.array([110, 120]), np.array([7000, 8000])),
        Counter("Memory", "GPU:0", np.array([10, 20]), np.array([5000, 6000])),
        Counter("Memory", "CPU", np.array([10]), np.array([4])),
    ]
    [[curve]] = curves_of(parts, [Window(0, 30), Window(100, 130)])
    assert curve.time == [10, 20, 30, 110, 120, 130]
    assert curve.value == [5000, 6000, None, 7000, 8000, None]
