from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from built import Built, codes
from opclock.analysis.ledger.accounts import ACTIVITIES
from opclock.model.events import COPIES, HOST_WORK, KERNELS, Flag, Kind

HOST_KINDS = (*HOST_WORK, Kind.CONTAINER, Kind.RUNTIME)


@st.composite
def threads(draw, start=0, end=120, depth=0):
    """Properly nested events, outer ones first."""
    cuts = (
        sorted(draw(st.sets(st.integers(start + 1, end - 1), max_size=4)))
        if end - start > 2
        else []
    )
    events = []
    for first, last in zip(cuts[::2], cuts[1::2], strict=False):
        events.append((first, last, draw(st.sampled_from(HOST_KINDS))))
        events += draw(threads(first, last, depth + 1)) if depth < 3 else []
    return events


device_work = st.lists(
    st.tuples(st.integers(0, 110), st.integers(0, 20), st.sampled_from((*KERNELS, *COPIES))),
    max_size=5,
)


@given(st.lists(threads(), max_size=3), device_work)
def test_each_instant_goes_to_the_first_active_state(host, device):
    built = Built(kernels_recorded=True)
    built.step(0, 0, 130)
    for thread, events in enumerate(host):
        for start, end, kind in events:
            built.event("e", start, end, kind, lane=f"thread {thread}")
    for start, duration, kind in device:
        built.event("k", start, start + duration, kind, "stream", "GPU:0")

    expected = Counter()
    for instant in range(130):
        active = {kind for start, length, kind in device if start <= instant < start + length}
        for events in host:
            stack = [kind for a, b, kind in events if a <= instant < b and kind in HOST_WORK]
            active |= {Kind.INPUT} if Kind.INPUT in stack else set(stack[-1:])
        expected[
            next((n for n, kinds in ACTIVITIES.items() if active & set(kinds)), "idle_ns")
        ] += 1

    summary = built.run().summary()
    assert Counter(summary["ledger"]) == expected
    assert sum(summary["ledger"].values()) == summary["wall_ns"] == 130


def test_prefetching_counts_as_nothing():
    built = Built()
    built.op("work", 100, 200)
    built.op("decode", 0, 900, lane="prefetch", flags=Flag.BACKGROUND)
    summary = built.run().summary()
    assert summary["wall_ns"] == summary["ledger"]["host_ops_ns"] == 100
    assert summary["kernels"] is summary["ledger"]["device_compute_ns"] is None


def test_gaps_between_captures_are_not_wall_time():
    first, second = Built(origin_ns=1_700_000_000 * 10**9), Built(origin_ns=1_700_003_600 * 10**9)
    first.op("a", 1, 102)
    second.op("a", 3, 53)
    summary = first.run(second).summary()
    assert (summary["wall_ns"], codes(summary)) == (151, {})


def test_unrelated_clocks_are_not_overlaid():
    first, second = Built(), Built()
    first.op("a", 0, 100)
    second.op("a", 0, 50)
    summary = first.run(second).summary()
    assert (summary["wall_ns"], codes(summary)) == (150, {"clocks_unrelated": 1})


def test_a_job_is_the_mean_of_its_ranks_and_still_adds_up():
    ranks = [Built(rank=rank, origin_ns=0) for rank in range(3)]
    for rank, built in enumerate(ranks):
        built.op("a", 0, 10)
        built.launch(10, 12, (12, 30 + rank**2))
    run = ranks[0].run(*ranks[1:])
    summary = run.summary()
    assert sum(summary["ledger"].values()) == summary["wall_ns"] == 31
    assert summary["kernels"]["busy_ns"] == 18 + 19 + 22
    assert run.summary(rank=2)["ledger"]["device_compute_ns"] == 22


def test_impossible_times_cost_only_their_events():
    built, epoch = Built(), 1_700_000_000 * 10**9
    built.op("good", epoch, epoch + 10)
    built.op("instant", epoch + 4, epoch + 4)
    built.op("backwards", epoch + 9, epoch + 2)
    built.op("unstamped", 0, 5)
    run = built.run()
    assert {row["name"] for row in run.ops()} == {"good", "instant"}
    assert codes(run.summary()) == {"negative_duration": 1, "zero_timestamp": 1}


def test_a_profile_of_the_device_alone_has_no_host_time():
    built = Built()
    for start in (0, 30):
        built.event("gemm", start, start + 10, Kind.KERNEL, "stream", "GPU:0")
    run = built.run()
    ledger = run.summary()["ledger"]
    unknown = {field for field, time in ledger.items() if time is None}
    assert unknown == {"host_ops_ns", "launch_ns", "input_ns", "waiting_ns"}
    assert (ledger["device_compute_ns"], ledger["idle_ns"]) == (20, 20)
    assert run.overview()["reconciliation"]["host_ns"] is None
