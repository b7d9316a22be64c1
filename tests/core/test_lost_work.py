"""Work that the tracer lost is reported, and work that never ran is not."""

import pytest

import opclock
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


def running_ahead(host_ends_us):
    """Six launches in a row, of which the first three kernels run, one after another."""
    built = Built()
    for index in range(6):
        at = index * 20 * US
        built.event("cudaLaunchKernel", at, at + 9 * US, Kind.LAUNCH, correlation=index + 1)
        if index < 3:
            span = (10 + 1000 * index) * US, (1010 + 1000 * index) * US
            built.event("gemm", *span, Kind.KERNEL, "stream", "GPU:0", correlation=index + 1)
    built.event("cudaGetDevice", host_ends_us * US, host_ends_us * US + 1, Kind.RUNTIME)
    return built


@pytest.mark.parametrize(
    ("host_ends_us", "code"), [(3500, "kernels_still_queued"), (9000, "kernels_lost")]
)
def test_the_last_kernels_are_lost_only_if_they_had_time_to_run(host_ends_us, code):
    found = codes(running_ahead(host_ends_us).run().summary())
    assert {name: count for name, count in found.items() if "kernels" in name} == {code: 3}


def test_a_backlog_of_copies_loses_no_kernels_and_cannot_be_hidden(corpus):
    run = opclock.load(corpus / "nsight/pytorch-2gpu.sqlite")
    found = codes(run.summary())
    assert found["kernels_still_queued"] == 1714 and "kernels_lost" not in found
    [finding] = run.overview()["findings"]
    assert "partial data" not in finding["evidence"]
    assert finding["advice"].startswith("Send less")
    assert finding["predicted_saving_ns"] == pytest.approx(finding["saving_ns"] / 2, rel=0.1)
