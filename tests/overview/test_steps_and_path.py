import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opclock
from built import Built, by_name, codes, opclock_json
from built import opclock as command
from offload_files import CALL, HEADER, pair, write_device, write_host
from opclock.analysis.replay.critical_path import critical_paths
from opclock.link.repetition import find_period
from opclock.model.events import COPIES, HOST_WORK, KERNELS, Kind
from opclock.query.filters import Filter
from opclock.query.run_info import run_info

work = st.tuples(st.integers(0, 300), st.integers(0, 80))


@st.composite
def random_runs(draw):
    built = Built()
    for number, start in enumerate(sorted(draw(st.sets(st.integers(0, 6), min_size=1)))):
        built.step(number, 50 * start, 50 * start + draw(st.integers(1, 50)))
    for start, length in draw(st.lists(work, max_size=12)):
        kind, lane = draw(st.sampled_from(HOST_WORK)), draw(st.sampled_from(["main", "worker"]))
        built.op(f"op{length % 3}", start, start + length, kind, lane=lane)
    for (start, length), (delay, running) in draw(st.lists(st.tuples(work, work), max_size=6)):
        kind = draw(st.sampled_from((*KERNELS, *COPIES)))
        built.launch(start, start + length, (start + delay, start + delay + running), kind=kind)
    return built


@settings(deadline=None)
@given(random_runs())
def test_every_split_of_a_random_run_adds_up_to_its_wall_time(built):
    overview = built.run().overview()
    wall = overview["wall_ns"]
    for split in (overview, *overview["steps"], *overview["devices"]):
        parts = [part or 0 for part in split["ledger"].values()]
        assert (sum(parts), min(parts) >= 0) == (split["wall_ns"], True)
    parts = [part or 0 for part in overview["critical_path"]["ledger"].values()]
    assert (sum(parts), min(parts) >= 0) == (wall, True)
    *terms, _, _ = overview["reconciliation"].values()
    assert (np.dot(terms, [1, 1, -1, -1, -1, 1, 1]), min(terms) >= 0) == (wall, True)
    assert all(finding["saving_ns"] <= wall for finding in overview["findings"])


@settings(deadline=None)
@given(random_runs())
def test_the_critical_path_is_one_chain_of_real_work(built):
    trace = built.trace()
    [path] = critical_paths(trace, [0])
    assert (path.start[1:] >= path.end[:-1]).all()
    assert (path.end <= trace.events.end[path.event]).all()


def test_the_reconciliation_names_each_difference():
    built = Built()
    built.op("a", 0, 40)
    built.op("b", 10, 30, lane="worker")
    built.launch(30, 35, (35, 70), (60, 80))
    built.event("sync", 50, 85, Kind.WAIT)
    built.op("c", 100, 110)
    terms = built.run().overview()["reconciliation"]
    assert list(terms.values())[:8] == [70, 55, 20, 10, 5, 5, 15, 110]


def test_the_path_follows_the_device_only_where_the_host_waited_for_it():
    built = Built()
    built.op("hidden", 0, 100)
    built.launch(10, 20, (30, 60))
    built.op("slow", 100, 200)
    built.launch(110, 120, (130, 900))
    built.op("overlapped", 200, 400)
    built.op("item", 400, 950)
    built.event("sync", 410, 920, Kind.WAIT)
    built.op("beside", 0, 500, lane="worker")
    critical = {row["name"]: row["critical_ns"] for row in built.run().ops(critical=True)}
    assert critical == {"hidden": 100, "slow": 790, "overlapped": 0, "item": 50, "beside": 0}


def test_the_path_passes_through_an_offload_call(tmp_path):
    write_host(tmp_path)
    write_device(
        tmp_path, HEADER + pair(0, 800) + pair(100, 300, op="net/x", engine="v") + pair(800, 1200)
    )
    rows = by_name(opclock.load(tmp_path).ops(critical=True))
    critical = [rows[name]["critical_ns"] for name in ("pre", CALL, "net/mm", "net/x", "post")]
    assert critical == [100_000, 400_000, 600_000, 0, 50_000]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("abcabcabc", (0, 3, 3)),
        ("xyabcabcabcab", (2, 3, 3)),
        ("abcdacbdabcd", (0, 4, 3)),
        ("eababababheababababh", (0, 10, 2)),
        ("eabababababh", (0, 0, 0)),
        ("abcdefgg", (0, 0, 0)),
        ("", (0, 0, 0)),
    ],
)
def test_steps_are_inferred_from_repetition_but_layers_are_not(names, expected):
    assert find_period(np.array([ord(it) for it in names], np.int64)) == expected


def stepped(lengths, marked=True):
    built, now = Built(), 0
    for number, length in enumerate(lengths):
        if marked:
            built.step(number, now, now + 1000 + length)
        built.op("steady", now, now + 1000)
        built.op("varying", now + 1000, now + 1000 + length)
        now += 1000 + length
    return built.run()


def test_inferred_steps_say_so():
    run = stepped([500] * 4, marked=False)
    assert [(it["wall_ns"], it["inferred"]) for it in run.overview()["steps"]] == [(1500, True)] * 4
    assert codes(run.summary()) == {"steps_inferred": 4}
    assert [it.span_ns for it in run_info(run._trace, Filter()).steps] == [1500] * 4


@pytest.mark.parametrize("count", [2, 11])
def test_warm_up_is_detected_and_can_be_left_out(count):
    run = stepped([90_000] + [500] * count)
    assert run.overview()["warm_up_steps"] == [0]
    assert run.overview(warm_up=False)["wall_ns"] == 1500 * count
    assert by_name(run.ops(per_step=True, warm_up=False))["varying"]["total_ns"] == 500


def test_a_change_point_names_its_step_and_its_operator():
    noise = np.random.default_rng(0).integers(0, 40, 40)
    overview = stepped((np.repeat([500, 1500], 20) + noise).tolist()).overview()
    assert [(it["kind"], it["start"]) for it in overview["step_shifts"]] == [("change", 20)]
    shifted = [(it["name"], len(it["shifts"])) for it in overview["operator_series"]]
    assert shifted == [("varying", 1), ("steady", 0)]
    assert stepped((500 + noise).tolist()).overview()["step_shifts"] == []


def test_each_device_has_a_ledger_of_its_own():
    built = Built()
    built.op("a", 0, 100)
    for device, end in (("GPU:0", 80), ("GPU:1", 30)):
        built.event("k", 10, end, Kind.KERNEL, "stream", device)
    ledgers = {it["device"]: it["ledger"] for it in built.run().overview()["devices"]}
    assert (ledgers["GPU:0"]["device_compute_ns"], ledgers["GPU:1"]["device_compute_ns"]) == (
        70,
        20,
    )
    assert ledgers["GPU:1"]["host_ops_ns"] == 80


def test_the_command_gives_the_librarys_overview(tmp_path):
    write_host(tmp_path)
    result = opclock_json("overview", tmp_path)
    del result["diagnostics"]
    assert result == opclock.load(tmp_path).overview()
    assert "Work adds up to 150.00 µs on the host" in command("overview", tmp_path).stdout
