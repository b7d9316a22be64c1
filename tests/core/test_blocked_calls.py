"""A call that the device blocks is a wait, whatever its name."""

import pytest

import opclock
from built import Built, by_name
from opclock.model.dependencies import DependencyKind
from opclock.model.events import Flag, Kind

US = 1_000


def after_a_kernel(name, returns, kind=Kind.LAUNCH, work=None, **columns):
    """A kernel runs until 5,000 µs. A call from 40 µs on follows it, and then another kernel."""
    built = Built()
    built.op("mm", 0, 20 * US)
    built.launch(5 * US, 15 * US, (20 * US, 5000 * US))
    built.op("caller", 30 * US, (returns + 10) * US)
    built.event(name, 40 * US, returns * US, kind, correlation=99)
    if work:
        built.event("own", 5001 * US, 5004 * US, work, "stream", "GPU:0", correlation=99, **columns)
    resumed = max(returns + 20, 5020) * US
    built.op("relu", resumed, resumed + 20 * US)
    built.launch(resumed + US, resumed + 9 * US, (resumed + 15 * US, resumed + 25 * US))
    return built


def host_waits(trace):
    edges, events = trace.dependencies, trace.events
    assert (edges.kind == DependencyKind.HOST_WAIT).all() and edges.inferred.all()
    return sorted(
        (trace.strings[events.name[target]], int(events.end[source]) // US)
        for source, target in zip(edges.source, edges.target, strict=True)
    )


@pytest.mark.parametrize(
    ("call", "host_self_us"),
    [
        (
            {"name": "cudaMemcpyAsync", "returns": 5010, "work": Kind.D2H, "flags": Flag.PAGEABLE},
            27,
        ),
        ({"name": "hipMemcpyWithStream", "returns": 5100, "work": Kind.D2H}, 117),
        ({"name": "cudaLaunchKernel", "returns": 5005, "work": Kind.KERNEL}, 25),
        ({"name": "cudaFree", "returns": 6000, "kind": Kind.RUNTIME}, 1020),
        ({"name": "anyOtherCall", "returns": 5010, "kind": Kind.RUNTIME}, 30),
    ],
)
def test_the_blocked_part_of_a_call_is_not_host_time(call, host_self_us):
    rows = by_name(after_a_kernel(**call).run().ops(critical=True))
    assert rows["caller"]["host_self_ns"] == host_self_us * US
    assert rows["mm"]["critical_ns"] >= 4980 * US
    assert rows["caller"]["critical_ns"] <= (host_self_us + 3) * US


@pytest.mark.parametrize("returns", [2000, 9000])
def test_a_slow_call_that_ends_at_another_time_than_the_device_is_host_time(returns):
    assert host_waits(after_a_kernel("cudaMalloc", returns, Kind.RUNTIME).trace()) == []


@pytest.mark.parametrize(("queued", "waits"), [(1000, [("launch", 20_200)]), (20, [])])
def test_a_slow_launch_is_blocked_only_by_a_full_queue(queued, waits):
    built = Built()
    for index in range(queued + 1):
        launch = (index * US, (index + 1) * US) if index < queued else (20_000 * US, 20_205 * US)
        built.launch(*launch, ((20_000 + 200 * index) * US, (20_200 + 200 * index) * US))
    assert host_waits(built.trace()) == waits


@pytest.mark.parametrize(
    ("name", "returns", "awaited"),
    [
        ("cudaDeviceSynchronize", 905, [300, 900]),
        ("cudaStreamSynchronize", 305, [300]),
        ("cudaEventSynchronize", 505, [500]),
    ],
)
def test_a_synchronisation_is_linked_to_what_it_waited_for(name, returns, awaited):
    built = Built()
    built.launch(0, US, (10 * US, 300 * US), stream="other")
    built.launch(2 * US, 3 * US, (10 * US, 500 * US), (500 * US, 900 * US))
    built.event(name, 20 * US, returns * US, Kind.WAIT)
    assert host_waits(built.trace()) == [(name, end) for end in awaited]


def test_timesformers_tiny_copy_waits_for_the_whole_model(corpus):
    run = opclock.load(corpus / "kineto/timesformer-mi300x.json.gz")
    # A copy of 4 µs blocks for 94 ms. What remains is 22 ms of copying on the host.
    assert by_name(run.ops(by="type"))["aten::copy_"]["host_self_ns"] < 23_000 * US
    assert run.overview()["critical_path"]["ledger"]["device_compute_ns"] > 115_000 * US
