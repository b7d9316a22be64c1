import csv
import io

import pytest

import opclock
from built import Built, by_name, opclock_json
from built import opclock as command
from jobs import COMPUTE_US, STEP_US, write_job
from opclock.model.arguments import Arguments
from opclock.model.events import Kind
from opclock.model.operators import Operator
from opclock.query.collectives import CollectivesQuery, collectives


def rank_of(rank, *calls, **settings):
    """Each call is a start, an end and its recorded arguments."""
    built = Built(rank=rank, origin_ns=settings.pop("origin_ns", 0), **settings)
    for start, end, arguments in calls:
        built.event("nccl", start, end, Kind.COLLECTIVE, "stream", "GPU:0", arguments=arguments)
    return built


def message(name="allreduce", size=1000, group="0", ranks=2, result=None):
    return Arguments(
        collective=name, message_bytes=size, result_bytes=result, group=group, group_size=ranks
    )


def answer(first, *others, **query):
    return collectives(first.trace(*others), CollectivesQuery(**query))


@pytest.mark.parametrize(
    ("recorded", "name", "algorithm", "bus"),
    [
        ("allreduce", "all_reduce", 8, 14),
        ("_allgather_base", "all_gather", 64, 56),
        ("_reduce_scatter_base", "reduce_scatter", 8, 7),
        ("all_to_allv", "all_to_all", 8, 7),
        ("broadcast", "broadcast", 8, 8),
        ("send", "send_recv", 8, 8),
    ],
)
def test_bandwidths_are_those_of_nccl_tests(recorded, name, algorithm, bus):
    [row] = answer(rank_of(0, (0, 1000, message(recorded, 8000, ranks=8)))).rows
    assert (row.name, row.bytes, row.device_ns, row.host_ns) == (name, 8000, 1000, None)
    assert (row.algorithm_bytes_per_s, row.bus_bytes_per_s) == (algorithm * 1e9, bus * 1e9)
    assert row.waiting_ns is row.transfer_ns is None


def test_a_partial_sum_of_bytes_is_unknown_and_a_rate_takes_the_known_calls():
    built = rank_of(0, (0, 100, message()), (200, 900, message(size=None)))
    built.event("gemm", 50, 300, Kind.KERNEL, "compute", "GPU:0")
    [row] = answer(built).rows
    assert (row.bytes, row.algorithm_bytes_per_s, row.exposed_ns) == (None, 1e10, 50 + 600)


def test_rows_by_size_and_by_group():
    calls = [(0, 10, message()), (20, 50, message(size=8)), (60, 65, message(group="1"))]
    by_size = answer(rank_of(0, *calls), by="size").rows
    assert [(row.message_bytes, row.total_ns) for row in by_size] == [(8, 30), (1000, 15)]
    by_group = answer(rank_of(0, *calls), by="group").rows
    assert [(row.group, row.total_ns) for row in by_group] == [("0", 40), ("1", 5)]


def test_waiting_is_found_within_each_group_whatever_the_clocks_say():
    ranks = [
        rank_of(0, (0, 100, message(group="a")), world_size=8),
        rank_of(1, (70, 100, message(group="a")), origin_ns=10**9),
        rank_of(2, (0, 10, message(group="b"))),
        rank_of(3, (0, 10, message(group="b"))),
    ]
    found = answer(*ranks)
    [row] = found.rows
    assert (row.waiting_ns, row.transfer_ns, row.total_ns) == (70, 80, 150)
    assert (row.last_rank, found.last_rank, row.transfer_bus_bytes_per_s) == (1, 1, 5e10)
    assert (found.arrivals[0].awaited_ns, found.arrivals[0].last_in) == (70, 1)
    assert "4 of 8 ranks" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([(0, 100, message()), (200, 300, message())], [(270, 300, message())]),
        ([(0, 100, message())], [(70, 100, message(size=5))]),
        ([(0, 10, message("broadcast"))], [(70, 100, message("broadcast"))]),
        ([(0, 10, message(group="", ranks=None))], [(0, 100, message(group="", ranks=None))]),
    ],
    ids=["one call more", "another size", "need not wait", "no group, and apart"],
)
def test_calls_that_may_not_be_one_collective_are_not_matched(first, second):
    found = answer(rank_of(0, *first), rank_of(1, *second))
    assert (found.rows[0].waiting_ns, found.last_rank, found.arrivals) == (None, None, [])


def test_xla_s_start_and_done_are_one_call_with_no_bandwidth():
    built = Built()
    for opcode, start in (("all-gather-start", 0), ("all-gather-done", 500)):
        node = Operator(f"{opcode}.1", opcode)
        sizes = message("", result=4000)
        built.event(node.name, start, start + 5, Kind.KERNEL, "ops", "TPU:0", node, arguments=sizes)
    [row] = answer(built).rows
    assert (row.name, row.calls, row.device_ns) == ("all_gather", 1, 10)
    assert row.algorithm_bytes_per_s is None


def test_the_command_the_library_and_the_overview_name_the_late_rank(tmp_path):
    run = opclock.load(write_job(tmp_path, 3, {1: 3000}))
    printed = opclock_json("collectives", tmp_path)
    [row] = printed["rows"]
    assert printed["rows"] == run.collectives() and printed["last_rank"] == 1
    assert row["waiting_ns"] == 3 * 2 * 3_000_000
    assert row["transfer_ns"] == 3 * 3 * (STEP_US - COMPUTE_US - 3010) * 1000
    assert run.collectives(per_step=True, rank=0)[0]["waiting_ns"] == 3_000_000
    [line] = csv.DictReader(io.StringIO(command("collectives", tmp_path, "--format=csv").stdout))
    assert (line["name"], line["calls"], line["bytes"]) == ("all_reduce", "9", "")
    [finding] = [found for found in run.overview()["findings"] if found["code"] == "straggler"]
    assert finding["title"] == "The other ranks wait for rank 1"
    assert finding["saving_ns"] == 9_000_000


def test_ranks_in_step_get_no_straggler_finding(tmp_path):
    findings = opclock.load(write_job(tmp_path, 3)).overview()["findings"]
    assert "straggler" not in [finding["code"] for finding in findings]


def test_a_real_gloo_job_with_a_late_rank(run_program):
    run = opclock.load(run_program("gloo_job") / "traces")
    rows = by_name(run.collectives())
    assert {name: (row["calls"], row["bytes"]) for name, row in rows.items()} == {
        "all_reduce": (6, 6 * 4 * (64 * 64 + 64)),
        "all_gather": (6, 2400),
        "all_to_all": (6, 2400),
        "broadcast": (6, 2400),
        "send_recv": (6, 2400),
        "other": (6, 0),
    }
    gradients = rows["all_reduce"]
    assert (gradients["matched_calls"], gradients["group_size"]) == (6, 2)
    assert gradients["waiting_ns"] + gradients["transfer_ns"] == gradients["host_ns"]
    assert gradients["device_ns"] is None and gradients["last_rank"] == 1
    assert run.ranks()["stragglers"] == [1]
    assert "straggler" in [finding["code"] for finding in run.overview()["findings"]]


def test_real_nccl_traces(corpus):
    rows = by_name(opclock.load(corpus / "kineto/resnet-ddp-nccl-a100.json.gz").collectives())
    assert (rows["all_reduce"]["calls"], rows["all_reduce"]["bytes"]) == (15, 306_684_384)
    # These kernels are all named SendRecv, and the two files hold different ones of the job's.
    rows = by_name(opclock.load(*corpus.glob("kineto/nccl-128rank-*")).collectives())
    matched = {name: (row["matched_calls"], row["calls"]) for name, row in rows.items()}
    assert matched == {"all_to_all": (0, 8), "all_gather": (4, 4), "all_reduce": (4, 8)}
    assert rows["all_reduce"]["waiting_ns"] == (11_727 - 8_370 + 36_158 - 13_838) * 1000
