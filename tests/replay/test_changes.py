"""Each kind of dependency and each named change, on runs small enough to work out by hand."""

import pytest

import opclock
from built import Built, by_name, opclock_json
from built import opclock as command
from offload_files import CALL, HEADER, pair, write_device, write_host
from opclock.model.errors import QueryError
from opclock.model.events import Flag, Kind
from opclock.model.operators import Operator
from simulated_gpu import simulate

MS = 1_000_000


def in_ms(built, name, start, end, **more):
    built.op(name, round(start * MS), round(end * MS), **more)


def saved_ms(run, *given, **more):
    return run.whatif(*given, **more)["saving_ns"] / MS


def simulated(folder, *programs):
    simulate(programs, folder=folder)
    return opclock.load(folder)


TWO_STREAMS = [
    ("kernel", "gemm", 0, 45, 4000),
    ("kernel", "softmax", 1, 45, 3000),
    ("wait", 0, 1),
    ("kernel", "add", 0, 45, 1000),
    ("sync", None),
]


def test_the_ranking_sets_the_real_saving_beside_the_tables(tmp_path):
    rows = by_name(simulated(tmp_path, TWO_STREAMS).whatif()["rows"])
    found = {name: (row["suggested_ns"], row["saving_ns"]) for name, row in rows.items()}
    assert found["type:aten::gemm"] == (2 * MS, 950_000)
    assert found["type:aten::softmax"] == (1.5 * MS, 0)
    assert found["type:aten::add"] == (0.5 * MS, 0.5 * MS)
    assert list(rows)[:3] == ["kernels", "type:aten::gemm", "type:aten::add"]


def test_the_other_stream_has_slack_and_becomes_the_limit(tmp_path):
    run = simulated(tmp_path, TWO_STREAMS)
    slack = {row["name"]: row["slack_ns"] for row in run.ops(critical=True)}
    assert slack == {"aten::gemm": 0, "aten::softmax": 950_000, "aten::add": 0}
    limit = run.whatif({"type:aten::gemm": 0.1})["limit"]
    assert (limit["activity"], limit["operator"]) == ("device_compute_ns", "aten::softmax")


def test_the_main_thread_waits_for_autograds():
    built = Built()
    in_ms(built, "forward", 0, 2)
    in_ms(built, "backward", 2.1, 6, lane="autograd", flags=Flag.BACKWARD)
    in_ms(built, "update", 6.5, 7)
    run = built.run()
    assert saved_ms(run, {"type:forward": 0.5}) == 1
    assert saved_ms(run, {"type:backward": 0}) == 3.9
    assert saved_ms(run, {"python": 0}) == 0.6


def test_a_thread_that_works_alongside_holds_nothing_up():
    built = Built()
    for start in range(0, 10, 2):
        in_ms(built, "model", start, start + 1.9)
        in_ms(built, "pin", start + 0.5, start + 0.6, lane="pinning")
    run = built.run()
    assert saved_ms(run, {"type:model": 0.5}) == 4.75
    assert saved_ms(run, {"type:pin": 0}) == 0


def test_an_offload_call_ends_with_its_program(tmp_path):
    write_host(tmp_path)
    write_device(tmp_path, HEADER + pair(0, 800) + pair(800, 1200))
    assert saved_ms(opclock.load(tmp_path), {"kernels": 0.5}) == 0.3


def test_an_offload_call_stands_between_the_makers_and_the_readers_of_its_tensors(tmp_path):
    write_host(tmp_path)
    write_device(tmp_path, HEADER + pair(0, 800))
    trace = opclock.load(tmp_path)._trace
    names = [trace.strings[name] for name in trace.events.name]
    pairs = zip(trace.dependencies.source, trace.dependencies.target, strict=True)
    assert {(names[maker], names[reader]) for maker, reader in pairs} == {
        ("pre", CALL),
        (CALL, "post"),
    }


def test_the_engines_of_a_program_wait_for_one_another(tmp_path):
    write_host(tmp_path)
    turns = pair(0, 400) + pair(440, 840, engine="vector") + pair(880, 1280)
    write_device(tmp_path, HEADER + turns)
    assert saved_ms(opclock.load(tmp_path), {"kernels": 0.5}) == 0.3


def test_a_call_that_feeds_its_copy_gets_shorter_with_it():
    built = Built()
    in_ms(built, "to", 0, 10.1)
    built.launch(0, 10 * MS, (MS // 10, 10 * MS + 70_000), kind=Kind.H2D)
    in_ms(built, "next", 10.1, 12)
    assert saved_ms(built.run(), {"h2d": 0.5}) == pytest.approx(4.95)


def loading(name):
    built = Built()
    for step in range(4):
        built.step(step, 10 * step * MS, 10 * (step + 1) * MS)
        in_ms(built, name, 10 * step, 10 * step + 6, kind=Kind.INPUT)
        in_ms(built, "model", 10 * step + 6, 10 * step + 10)
    return built.run()


def test_a_loader_with_workers_keeps_its_pace():
    inline, workers = loading("_SingleProcess"), loading("_MultiProcessing")
    assert saved_ms(inline, {"type:model": 0.5}, step=2) == 2
    assert saved_ms(workers, {"type:model": 0.5}, step=2) == 0
    limit = workers.whatif({"type:model": 0.5})["limit"]
    assert (limit["activity"], limit["share"] > 0.9) == ("input_ns", True)
    assert saved_ms(workers, {"input": 0.5}, step=2) == 3


def test_prefetching_warns_of_contention_and_counts_the_workers():
    answer = loading("_SingleProcess").whatif(change="prefetch", per_step=True)
    assert (answer["measured_step_ns"], answer["predicted_step_ns"]) == (10 * MS, 4 * MS)
    assert (answer["measured_ns"], answer["predicted_ns"]) == (10 * MS, 4 * MS)
    assert (answer["measured_ledger"]["input_ns"], answer["predicted_ledger"]["input_ns"]) == (
        24 * MS,
        0,
    )
    assert "compete with the program for cores" in answer["notes"][0]
    assert "needs 2 workers" in answer["notes"][1]


def test_a_region_takes_in_its_python_time():
    built = Built()
    built.step(0, 0, 10 * MS)
    built.event("logging", 2 * MS, 6 * MS, Kind.CONTAINER, flags=Flag.REGION)
    in_ms(built, "inside", 3, 4)
    in_ms(built, "after", 8, 10)
    assert saved_ms(built.run(), {"region:logging": 0.5}) == 2


def test_a_type_takes_in_the_calls_within_it_and_a_kind_does_not():
    built = Built()
    built.event("linear", 0, 4 * MS, Kind.OPERATOR, op=Operator("linear", "linear", kind="matmul"))
    built.event("copy", MS, 2 * MS, Kind.OPERATOR, op=Operator("copy", "copy", kind="layout"))
    run = built.run()
    kind = next(row["name"] for row in run.ops("kind") if row["total_ns"] == 3 * MS)
    assert (saved_ms(run, {"type:linear": 0}), saved_ms(run, {f"kind:{kind}": 0})) == (4, 3)


def test_removing_a_sync_gives_the_program_without_it(tmp_path):
    work = [("kernel", "gemm", 0, 500, 2000), ("kernel", "add", 0, 1500, 1000), ("sync", None)]
    run = simulated(tmp_path, [work[0], ("sync", 0), *work[1:]])
    assert run.whatif(change="no-sync")["predicted_ns"] == pytest.approx(
        simulate([work]), rel=0.002
    )
    [finding] = [one for one in run.overview()["findings"] if one["code"] == "blocking_sync"]
    assert finding["predicted_saving_ns"] == pytest.approx(1.5 * MS, rel=0.01)


def test_a_cuda_graph_leaves_the_kernels_and_long_host_work(tmp_path):
    kernels = [("kernel", f"add{number}", 0, 45, 10) for number in range(100)]
    run = simulated(tmp_path, [*kernels[:50], ("python", 2000), *kernels[50:], ("sync", None)])
    # The first 50 kernels now run during the Python code, and the others back to back after it.
    expected = 45 + 2000 + 2 + 50 * 11 - 1 + 3
    assert run.whatif(change="cuda-graph")["predicted_ns"] == expected * 1000


@pytest.mark.parametrize(("computing", "saved"), [(6, 4), (1, 1)])
def test_copies_hide_only_as_far_as_there_are_kernels(computing, saved):
    built = Built()
    built.launch(0, 10, (20, 4 * MS + 20), kind=Kind.H2D)
    built.launch(10, 20, (4 * MS + 20, (4 + computing) * MS + 20))
    assert saved_ms(built.run(), change="hide-copies") == pytest.approx(saved, abs=0.001)


def test_the_path_crosses_to_the_straggler_and_without_it_the_job_is_even(tmp_path):
    fast, slow = (
        [("kernel", "gemm", 0, 45, length), ("all_reduce", 0, 300), ("sync", None)]
        for length in (2000, 5000)
    )
    run = simulated(tmp_path, fast, slow)
    [largest, *_] = run.overview(rank=0)["critical_path"]["operators"]
    assert (largest["name"], largest["critical_ns"]) == ("aten::gemm", 5_050_000)
    assert by_name(run.ops(critical=True, rank=0))["aten::gemm"]["slack_ns"] == 3 * MS
    even = simulate([fast, fast])
    assert run.whatif(change="no-straggler")["predicted_ns"] == pytest.approx(even, rel=1e-4)


def test_only_a_gpu_is_offered_a_cuda_graph(corpus):
    def offered(name):
        return [row["name"] for row in opclock.load(corpus / name).whatif()["named_changes"]]

    assert "cuda-graph" in offered("kineto/bert-h100.json.gz")
    assert "cuda-graph" not in offered("xplane/tpu-inference.xplane.pb")


def test_a_selection_is_brought_to_its_roof(corpus):
    run = opclock.load(corpus / "kineto/timesformer-mi300x.json.gz")
    [row] = run.whatif(change="roof:kind:matmul")["rows"]
    at_roof = by_name(run.ops("kind"))["matmul"]["saving_ns"]
    assert row["suggested_ns"] == pytest.approx(at_roof, rel=0.01)
    assert 0 < row["saving_ns"] <= row["suggested_ns"]


def test_findings_are_ranked_by_what_a_replay_saves(corpus):
    run = opclock.load(corpus / "kineto/resnet50-2021-06-v100-faster-input.json.gz")
    first, second, *_ = run.overview()["findings"]
    assert (first["code"], second["code"]) == ("input_bound", "slow_precision")
    # Faster kernels would leave the device waiting for the host.
    assert second["saving_ns"] > first["saving_ns"] > 10 * second["predicted_saving_ns"]
    same = run.whatif(change=first["prediction"]["change"])
    assert first["predicted_saving_ns"] == same["saving_ns"] <= first["saving_ns"]


@pytest.mark.parametrize("name", ["bert-h100", "resnet-ddp-nccl-a100", "vllm-b200", "vit-h100"])
def test_a_finding_predicts_what_whatif_does_and_no_more_than_its_bound(corpus, name):
    run = opclock.load(corpus / f"kineto/{name}.json.gz")
    first = run.overview()["findings"][0]
    same = run.whatif(first["prediction"]["scale"], change=first["prediction"]["change"])
    assert first["predicted_saving_ns"] == same["saving_ns"] < first["saving_ns"]


def test_a_bound_takes_in_the_work_that_goes_with_the_cause(corpus):
    """The set-up calls go whole, and not only while the device stands still."""
    run = opclock.load(corpus / "tf-runmetadata/tfprof-testdata.run_meta.pb")
    [finding] = [one for one in run.overview()["findings"] if one["code"] == "start_up"]
    assert finding["predicted_saving_ns"] == finding["saving_ns"] == 4_071_000


def test_a_delay_of_unknown_cause_is_kept_and_reported():
    built = Built()
    built.launch(0, 10_000, (4 * MS, 10 * MS))
    answer = built.run().whatif({"kernels": 0})
    assert (answer["predicted_ns"], round(answer["unexplained_share"], 2)) == (4 * MS, 0.4)
    assert "no recorded reason" in answer["notes"][0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"scale": "host"}, "write WHAT=FACTOR"),
        ({"scale": "host=-1"}, "from 0 to 1000"),
        ({"scale": "host=nan"}, "from 0 to 1000"),
        ({"scale": "gpu=0.5"}, "write one of kernels"),
        ({"scale": "type:gemm=0.5"}, "no type 'gemm'; there is 'aten::gemm'"),
        ({"scale": "kernel:conv=0.5"}, "no kernel's name holds 'conv'"),
        ({"change": "faster"}, "choose one of cuda-graph"),
        ({"change": "no-sync:aten::item"}, "no operator 'aten::item'"),
        ({"change": "roof"}, "recorded no shapes"),
    ],
)
def test_what_cannot_be_replayed_is_refused(tmp_path, given, message):
    with pytest.raises(QueryError, match=message):
        simulated(tmp_path, TWO_STREAMS).whatif(**given)


def test_the_command_gives_the_librarys_answer_and_marks_it_as_an_estimate(tmp_path):
    run, flags = (
        simulated(tmp_path, TWO_STREAMS),
        ("--scale", "kernel:gemm=0.5", "--change=prefetch"),
    )
    printed = opclock_json("whatif", tmp_path, *flags)
    del printed["diagnostics"]
    assert printed == run.whatif({"kernel:gemm": 0.5}, "prefetch")
    text = " ".join(command("whatif", tmp_path, *flags).stdout.split())
    assert "5.06 ms measured, ~4.11 ms predicted" in text
    assert "prefetch changes nothing in this run" in text
    assert "of its dependencies are inferred" in text
