"""Traces that opclock did not record: constructed ones, and real ones from accelerators."""

import json

import pytest

import opclock

MIB = 2**20


def record(time, change, address, total, *, reserved=0, device_type=1):
    args = {"Device Type": device_type, "Device Id": 0, "Addr": address, "Bytes": change}
    args |= {"Total Allocated": total, "Total Reserved": reserved}
    place = {"pid": 1, "tid": 1, "ts": time}
    return {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "args": args, **place}


@pytest.fixture
def load(tmp_path):
    def load(records, name="trace.json", **fields):
        call = {"ph": "X", "cat": "cpu_op", "pid": 1, "tid": 1, "args": {"External id": 1}}
        events = [call | {"name": "aten::linear", "ts": 0, "dur": 100}]
        events += [call | {"name": "aten::empty", "ts": 5, "dur": 20}, *records]
        (tmp_path / name).write_text(
            json.dumps({"schemaVersion": 1, "traceEvents": events, **fields})
        )
        return opclock.load(tmp_path / name)

    return load


def sizes(answer):
    return {row["name"]: row["live_bytes"] for row in answer["rows"]}


def test_a_peak_between_records_of_one_microsecond(load):
    run = load([record(10, 64, 1, 1064), record(10, -64, 1, 1000)])
    assert sizes(run.memory()) == {"(before the recording)": 1000, "aten::linear": 64}
    assert sizes(run.memory(at_ns=50_000)) == {"(before the recording)": 1000}
    with pytest.raises(ValueError, match="not recorded at"):
        run.memory(at_ns=10**9)
    with pytest.raises(ValueError, match="only on GPU:0"):
        run.memory(device="GPU:1")


def test_what_an_unprofiled_thread_allocates_has_its_own_row(load):
    run = load([record(10, 64, 1, 1064), record(50, 8, 2, 1172)])
    expected = {"(before the recording)": 1000, "(not recorded)": 100, "aten::linear": 72}
    assert sizes(run.memory()) == expected


def test_the_cpus_stale_total_is_not_believed_and_the_peak_says_what_it_omits(load):
    # The first block is freed on another thread, as the reuse of its address shows.
    run = load([record(time, 64, 1, 5000 + 64 * time, device_type=0) for time in (10, 11)])
    answer, summary = run.memory(), run.summary()
    assert answer["peak_bytes"] == summary["peak_memory_bytes"]["CPU"] == 64
    assert "before the recording" in answer["peak_omits"] == summary["peak_memory_notes"]["CPU"]


def test_held_tensors_on_a_gpu_end_with_the_allocators_free(load):
    held = [
        {"device": "GPU:0", "size": 500, "role": "gradients", "address": 7},
        {"device": "GPU:0", "size": 2000, "role": "weights", "layer": "head", "address": 9},
    ]
    records = [record(10, 64, 1, 3064), record(30, -512, 7, 2552)]
    run = load(records, opclockHeldMemory={"blocks": held})
    rest = {"weights": 2000, "(before the recording)": 488, "other tensors": 64}
    assert sizes(run.memory("role")) == rest | {"gradients": 512}
    assert sizes(run.memory("role", at_ns=40_000)) == rest
    assert sizes(run.memory("layer"))["head"] == 2000


@pytest.mark.parametrize(("reserved", "saving"), [(4000, [3000 * MIB]), (1200, [])])
def test_much_more_reserved_than_allocated(load, reserved, saving):
    run = load([record(10, MIB, 1, 1000 * MIB, reserved=reserved * MIB)])
    for answer in (run.memory(), run.overview()):
        found = [row for row in answer["findings"] if row["code"] == "memory_reserved"]
        assert [row["saving_bytes"] for row in found] == saving


def test_without_allocations_the_peak_is_unknown_and_cannot_be_gated(load):
    run = load([])
    answer = run.memory()
    assert answer["peak_bytes"] is None and "profile_memory=True" in answer["notes"][0]
    with pytest.raises(ValueError, match="recorded no allocations"):
        run.compare(run, fail_above_memory="5%")


def test_rocm_has_one_name_for_its_device(corpus):
    run = opclock.load(corpus / "kineto/bert-mi300x.json.gz")
    answer = run.memory(device="GPU:0")
    assert (answer["device"], answer["peak_bytes"]) == ("GPU:2", 146_394_112)
    assert run.summary()["peak_memory_bytes"]["GPU:2"] == 146_394_112


def test_a_real_backward_pass_starts_with_little_but_activations(corpus):
    answer = opclock.load(corpus / "kineto/resnet50-2021-06-v100.pt.trace.json.gz").memory("role")
    assert sizes(answer)["activations"] > 0.97 * answer["peak_bytes"]
    assert not answer["findings"]


def test_the_summary_says_when_its_peak_is_from_before_the_recording(corpus):
    run = opclock.load(corpus / "xplane/keras-gpu")
    assert run.memory()["peak_bytes"] == 1_573_133_568
    assert "1.5 GiB while recording" in run.summary()["peak_memory_notes"]["GPU:0"]
