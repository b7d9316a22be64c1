import json

import pytest

import opclock
from opclock import bench
from simulated_device import Device


def store(logdir, name, seconds, repeat=4):
    device = Device()
    bench.measure(device.taking(seconds), name=name, repeat=repeat, logdir=logdir, clock=device)


def per_step(logdir):
    run = opclock.load(logdir)
    codes = [it["code"] for it in run.summary()["diagnostics"]]
    return {it["name"]: it["total_ns"] for it in run.ops(per_step=True)}, codes


def test_a_repeat_reads_as_a_step_of_one_call(tmp_path):
    store(tmp_path, "f", 0.002)
    assert per_step(tmp_path) == ({"f": 2e6}, [])
    assert opclock.load(tmp_path).summary()["steps"] == 4


def test_measuring_again_does_not_double_the_time(tmp_path):
    store(tmp_path, "f", 0.002)
    store(tmp_path, "f", 0.003)
    assert per_step(tmp_path) == ({"f": 3e6}, ["benchmark_superseded"])


def test_fewer_repeats_do_not_make_a_function_look_faster(tmp_path):
    store(tmp_path, "f", 0.002, repeat=4)
    store(tmp_path, "g", 0.003, repeat=8)
    assert per_step(tmp_path) == ({"f": 2e6, "g": 3e6}, ["benchmark_repeats_differ"])


def test_a_benchmark_is_not_added_to_a_profile(tmp_path):
    store(tmp_path, "f", 0.002)
    with opclock.Writer(tmp_path) as writer:
        marks = [("start", 0), ("end", 500)]
        notes = [opclock.Notification("call", 0, "engine", "conv", *it) for it in marks]
        writer.add_notifications(notes, 0, clock_hz=1e9)
    times, codes = per_step(tmp_path)
    assert "f" not in times
    assert "benchmark_beside_profile" in codes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: it | {"format_version": 99, "kind": "new"}, "Upgrade opclock"),
        (lambda it: it | {"timings": []}, "lacks timings"),
        (lambda it: it | {"timings": [it["timings"][0] | {"results": [-1]}]}, "damaged"),
    ],
)
def test_an_unusable_result_is_refused(tmp_path, change, message):
    store(tmp_path, "f", 0.002)
    (path,) = tmp_path.rglob("*.benchmark.json")
    path.write_text(json.dumps(change(json.loads(path.read_text()))))
    with pytest.raises(opclock.InputError, match=message):
        opclock.load(path)


def test_a_result_that_cannot_be_saved_is_still_returned(tmp_path, caplog):
    (tmp_path / "plugins").write_text("in the way")
    assert bench.measure(int, number=1000, repeat=2, logdir=tmp_path).repeats == 2
    assert "could not be saved" in caplog.text
