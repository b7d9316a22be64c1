"""Work that the tracer lost is reported, and work that never ran is not."""

import pytest

from built import Built, codes
from opclock.model.events import Kind

US = 1_000


def launching(built, at, kernel=True):
    built.op("mm", at, at + 20 * US)
    built.event("cudaLaunchKernel", at + US, at + 9 * US, Kind.LAUNCH, correlation=at + 1)
    if kernel:
        start, end = at + 10 * US, at + 990 * US
        built.event("gemm", start, end, Kind.KERNEL, "stream", "GPU:0", correlation=at + 1)


def losing_kernels():
    built = Built()
    for index in range(6):
        launching(built, index * 1000 * US, kernel=index in (0, 5))
    return built


def stopping_early(operator_us=20):
    built = Built()
    for at in range(0, 8000 * US, 1000 * US):
        if at < 3000 * US:
            launching(built, at)
        else:
            built.op("mm", at, at + operator_us * US)
    return built


def test_launches_without_kernels_are_counted():
    assert codes(losing_kernels().run().summary())["kernels_lost"] == 4


@pytest.mark.parametrize(("begins", "lost"), [(500, 0), (2500, 2), (None, 0)])
def test_launches_during_graph_capture_have_no_kernels_to_lose(begins, lost):
    built = losing_kernels()
    if begins:
        built.event("cudaStreamBeginCapture", begins * US, begins * US + 1, Kind.RUNTIME)
    built.event("cudaStreamEndCapture", 4500 * US, 4501 * US, Kind.RUNTIME)
    assert codes(built.run().summary()).get("kernels_lost", 0) == lost


def test_a_device_that_idles_during_capture_is_not_waiting_for_the_host():
    built = losing_kernels()
    built.event("cudaStreamBeginCapture", 995 * US, 996 * US, Kind.RUNTIME)
    built.event("cudaStreamEndCapture", 4900 * US, 4901 * US, Kind.RUNTIME)
    [finding] = built.run().overview()["findings"]
    assert (finding["code"], finding["saving_ns"]) == ("graph_capture", 3905 * US)


def test_a_tracer_that_stops_early_is_reported():
    assert codes(stopping_early().run().summary())["tracer_stopped"] == 5


def test_the_same_operators_on_the_host_are_no_stopped_tracer():
    assert "tracer_stopped" not in codes(stopping_early(operator_us=900).run().summary())
