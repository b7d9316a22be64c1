import csv
import io
import json

import pytest

import opclock
from built import Built, by_name, opclock_json
from built import opclock as command
from jobs import COMPUTE_US, STEP_US, write_job, write_rank
from opclock.model.events import Kind
from opclock.model.operators import Operator
from opclock.query.ranks import RanksQuery, ranks
from opclock.store.loading import load_paths


@pytest.mark.parametrize(
    ("backend", "cause"), [("nccl", "device_compute_ns"), ("gloo", "host_ops_ns")]
)
def test_the_straggler_is_the_rank_that_waits_least(tmp_path, backend, cause):
    run = opclock.load(write_job(tmp_path, 4, {2: 3000, 1: 400}, backend=backend))
    result = run.ranks()
    rows = result["rows"]
    assert result["stragglers"] == [2] and result["compared_steps"] == 3
    assert [it["excess_ns"] for it in rows] == [0, 400_000, 3_000_000, 0]
    assert [it["slowest_in"] for it in rows] == [0, 0, 3, 0]
    assert (rows[2]["cause"], rows[2]["cause_ns"]) == (cause, 3_000_000)
    assert rows[0]["collective_ns"] == 3 * (STEP_US - COMPUTE_US - 10) * 1000
    assert rows[0]["collective_ns"] - rows[2]["collective_ns"] == 9_000_000
    assert "Rank 2 has 3.00 ms more own time in a step" in result["verdict"]
    for row in rows:
        assert row["ledger"] == run.summary(rank=row["rank"])["ledger"]
        assert row["own_ns"] + row["collective_ns"] == row["wall_ns"] == 30_000_000
    operators = by_name(result["operators"])
    work, collective = operators["aten::mm"], operators[f"{backend}:all_reduce"]
    assert (work["max_rank"], work["spread_ns"], work["communicates"]) == (2, 9_000_000, False)
    assert (collective["min_rank"], collective["communicates"]) == (2, True)
    assert work["total_ns"] == [
        by_name(run.ops(rank=it))["aten::mm"]["total_ns"] for it in range(4)
    ]


def test_half_of_the_ranks_can_be_slow(tmp_path):
    assert opclock.load(write_job(tmp_path, 4, {1: 2000, 3: 3000})).ranks()["stragglers"] == [3, 1]


def test_a_rank_that_recorded_more_steps_is_no_straggler(tmp_path):
    write_job(tmp_path, 2)
    write_rank(tmp_path, 5, steps=range(1, 7))
    run = opclock.load(tmp_path)
    result = run.ranks()
    assert (result["stragglers"], result["compared_steps"]) == ([], 2)
    assert [(it["rank"], it["steps"]) for it in result["rows"]] == [(0, 3), (1, 3), (5, 6)]
    per_step = ranks(load_paths([str(tmp_path)]), RanksQuery(per_step=True, rank=1))
    assert {it.spread_ns for it in per_step.operators} == {0} and len(per_step.rows) == 3
    assert [it["rank"] for it in run.ranks(step=0)["rows"]] == [0, 1]
    assert "no two ranks" in run.ranks(step=6)["verdict"]


def test_a_job_with_no_collective_says_what_that_hides(tmp_path):
    result = opclock.load(write_job(tmp_path, 2, {1: 3000}, backend=None)).ranks()
    assert result["stragglers"] == [] and "may hide a straggler" in result["verdict"]


def test_a_node_is_one_row_on_any_device_and_without_steps():
    first, second = Built(rank=0), Built(rank=1)
    for index, built in enumerate((first, second)):
        node = Operator("net/mm", "MatMul", device=f"GPU:{index}")
        built.event("mm", 0, 100 + 50 * index, Kind.OPERATOR, op=node)
    result = first.run(second).ranks()
    assert [it["total_ns"] for it in result["operators"]] == [[100, 150]]
    assert result["stragglers"] == [1] and "share no step" in result["verdict"]


def test_the_command_gives_the_same_in_every_format(tmp_path):
    write_job(tmp_path, 3, {1: 3000})
    assert opclock_json("ranks", tmp_path) == opclock.load(tmp_path).ranks() | {"diagnostics": []}
    rows = list(csv.DictReader(io.StringIO(command("ranks", tmp_path, "--format=csv").stdout)))
    assert [it["device_compute_ns"] for it in rows] == ["12000000", "21000000", "12000000"]
    assert command("ranks", tmp_path).stdout.startswith("Rank 1 has 3.00 ms more own time")


def rewrite(path, keep):
    document = json.loads(path.read_text())
    document["traceEvents"] = list(filter(keep, document["traceEvents"]))
    path.write_text(json.dumps(document))


def cut_short(path):
    path.write_text(path.read_text()[:-100])


def only_marks(path):
    rewrite(path, lambda event: event["name"].startswith("ProfilerStep"))


def no_kernels(path):
    rewrite(path, lambda event: event["cat"] != "kernel")


def tracer_stops(path):
    rewrite(path, lambda event: event["cat"] != "kernel" or event["ts"] < 1_000_000 + 2 * STEP_US)


def first_collective_lost(path):
    rewrite(path, lambda event: "ncclK" not in event["name"] or event["ts"] > 1_000_000 + STEP_US)


@pytest.mark.parametrize(
    "damage", [cut_short, only_marks, no_kernels, tracer_stops, first_collective_lost]
)
def test_an_incomplete_rank_is_left_out_and_hides_no_straggler(tmp_path, damage):
    write_job(tmp_path, 4, {3: 2000})
    damage(tmp_path / "rank1.pt.trace.json")
    result = opclock.load(tmp_path).ranks()
    assert (result["stragglers"], result["compared_steps"]) == ([3], 3)
    assert [row["rank"] for row in result["rows"] if row["incomplete"]] == [1]
    assert result["rows"][1]["excess_ns"] is None and "Rank 1 was left out" in result["verdict"]
    totals = by_name(result["operators"])["nccl:all_reduce"]["total_ns"]
    assert [total is None for total in totals] == [False, True, False, False]


def test_the_verdict_says_how_many_ranks_it_saw(tmp_path):
    result = opclock.load(write_job(tmp_path, 2, world_size=128)).ranks()
    assert result["world_size"] == 128 and "covers 2 of 128 ranks" in result["verdict"]


def test_an_operator_has_no_time_on_a_rank_that_never_recorded_it():
    first, second = Built(rank=0), Built(rank=1)
    first.op("mm", 0, 100)
    second.op("mm", 0, 110)
    second.op("save", 110, 150)
    save, _ = first.run(second).ranks()["operators"]
    assert (save["name"], save["total_ns"], save["ranks"]) == ("save", [None, 40], 1)
    assert (save["min_ns"], save["min_rank"], save["median_ns"]) == (40, 1, 40)
