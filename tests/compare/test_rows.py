"""What is matched with what, and what each row counts."""

import pytest

from built import Built, by_name, codes
from compare.sketches import TIMES, run_of, scaled, sketch
from opclock.model.errors import QueryError
from opclock.model.operators import Operator, ReportedTime


def statuses(result):
    return {row["name"]: (row["status"], row["matched_by"]) for row in result["rows"]}


def test_rows_are_per_step_with_the_largest_change_first():
    changed = TIMES | {"net/b/MatMul": 400_000, "net/a/MatMul": 100_000}
    result = run_of(steps=8).compare(run_of(changed, steps=5))
    assert [(r["name"], r["base_ns"], r["new_ns"], r["significant"]) for r in result["rows"]] == [
        ("net/a/MatMul", 400_000, 100_000, True),
        ("net/b/MatMul", 200_000, 400_000, True),
        ("net/b/Relu", 50_000, 50_000, False),
    ]
    assert (result["step"]["base_ns"], result["step"]["new_ns"]) == (650_000, 550_000)


@pytest.mark.parametrize(
    ("times", "is_sure"), [((10, 10, 40, 10, 10, 30), True), ((10, 0, 40, 0, 0, 30), False)]
)
def test_an_unsteady_row_has_surely_come_or_gone_if_it_ran_in_every_step(times, is_sure):
    built = Built()
    for step, time in enumerate(times):
        built.step(step, step * 100, step * 100 + 100)
        built.op("net/b/Relu", step * 100 + 50, step * 100 + 100)
        if time:
            built.op("net/a/Softmax", step * 100, step * 100 + time)
    unsteady = built.run()
    for base, new in ((unsteady, run_of(steps=6)), (run_of(steps=6), unsteady)):
        row = by_name(base.compare(new)["rows"])["net/a/Softmax"]
        assert row["significant"] == is_sure
        assert row["low_ns"] <= row["change_ns"] <= row["high_ns"]


def test_a_renamed_node_is_found_by_scope_type_and_shape():
    def model(label, shape):
        return {
            Operator(f"net/a/{label}", "MatMul", shape="[8,8]"): 900,
            Operator(f"net/b/{label}", "MatMul", shape=shape): 100,
            Operator(f"kernel_{label}", "Fusion"): 50,
            "net/c/Relu": 5000,
        }

    assert statuses(run_of(model("x", "[2,2]")).compare(run_of(model("y", "[4,4]")))) == {
        "net/a/y": ("kept", "structure"),
        "net/b/x": ("removed", None),
        "net/b/y": ("added", None),
        "kernel_x": ("removed", None),
        "kernel_y": ("added", None),
        "net/c/Relu": ("kept", "name"),
    }


def test_namesakes_are_matched_though_their_programs_are_renamed():
    def model(first, second):
        return {Operator("a/Add", "Add", first): 100, Operator("a/Add", "Add", second): 900}

    rows = run_of(model("f_1", "f_2")).compare(run_of(model("f_9", "f_3")))["rows"]
    assert [(row["status"], row["change_ns"]) for row in rows] == [("kept", 0)] * 2


@pytest.mark.parametrize("by", ["node", "scope"])
def test_a_model_built_twice_is_matched_without_its_counters(by):
    first = {"net/dense/MatMul": 100, "net/dense_1/MatMul": 900, "adam/Sub": 50}
    second = {"net_1/dense_2/MatMul": 100, "net_1/dense_3/MatMul": 900, "adam_1/Sub": 50}
    result = run_of(first).compare(run_of(second), by)
    assert [row["change_ns"] for row in result["rows"]] == [0, 0, 0]
    assert codes(result)["matched_by_numbering"] == 3


def test_among_names_that_match_only_the_optimizer_loses_its_counter():
    base = run_of(TIMES | {"net/c_1/Add": 10, "adam/Sub": 50})
    found = statuses(base.compare(run_of(TIMES | {"net/c_2/Add": 10, "adam_1/Sub": 50})))
    assert (found["net/c_2/Add"], found["adam_1/Sub"]) == (("added", None), ("kept", "numbering"))


def test_a_layer_has_its_passes_apart():
    times = TIMES | {"gradient_tape/net/b/MatMul": 300_000}
    base, new = run_of(times), run_of(times | {"gradient_tape/net/b/MatMul": 600_000})
    layer, other = base.compare(new, "scope")["rows"]
    assert (layer["name"], layer["base_ns"], layer["change_ns"]) == ("net/b", 550_000, 300_000)
    assert (layer["forward"]["new_ns"], layer["forward"]["significant"]) == (250_000, False)
    assert (layer["backward"]["new_ns"], layer["backward"]["significant"]) == (600_000, True)
    assert other["backward"] is None
    (whole,) = base.compare(new, "scope", depth=1)["rows"]
    assert (whole["name"], whole["base_ns"]) == ("net", 950_000)


def test_a_mark_of_several_steps_is_divided_and_is_one_sample():
    new = run_of(scaled(4), steps=1, steps_per_mark={0: 4})
    result = run_of().compare(new)
    assert {row["change_ns"] for row in result["rows"]} == {0}
    assert (result["step"]["change_ns"], result["new"]["steps"], result["basis"]) == (0, 4, "none")
    assert result["ledger"][0]["new_ns"] == 650_000


def test_ranks_are_averaged_unless_one_is_chosen():
    def job(factor):
        return sketch(rank=0).run(sketch(scaled(factor), rank=1, path="other"))

    result = job(1).compare(job(3))
    assert by_name(result["rows"])["net/b/Relu"]["new_ns"] == 100_000
    assert result["step"]["change_share"] == 1
    assert "ranks_averaged" in codes(result)
    assert job(1).compare(job(3), rank=0)["step"]["change_ns"] == 0


def test_warm_up_is_left_out_unless_asked_for():
    cold = run_of(scales=[9] + [1] * 7)
    result = run_of().compare(cold)
    assert (result["step"]["change_ns"], codes(result)["warm_up_left_out"]) == (0, 1)
    assert run_of().compare(cold, warm_up=True)["step"]["change_share"] == 1


def test_the_ledger_adds_up_and_shows_time_between_the_steps():
    result = run_of().compare(run_of(gap=800_000))
    wall, *parts = result["ledger"]
    assert {it["part"]: it["change_ns"] for it in parts} == {"host_ops_ns": 0, "idle_ns": 700_000}
    assert (wall["part"], wall["change_ns"]) == ("wall_ns", 700_000)
    assert result["step"]["change_ns"] == 800_000
    assert "last_gap_estimated" in codes(result)


def report(factor):
    built = Built()
    for repeat in range(5):
        for name, time in scaled(factor).items():
            op = built.recording.operators[Operator(name, name.rpartition("/")[2])]
            built.recording.reported.append(ReportedTime(op, total_ns=time + repeat, step=repeat))
    return built.run()


@pytest.mark.parametrize("base", [report(1), run_of()])
def test_against_a_report_the_step_is_the_sum_of_the_rows(base):
    result = base.compare(report(2), fail_above=0.05)
    assert (result["step_is"], result["ledger"], result["step"]["new_ns"]) == (
        "rows",
        [],
        1_300_006,
    )
    assert result["gate"]["verdict"] == "fail"
    assert "step_is_sum_of_rows" in codes(result)


def test_steps_against_a_whole_run_decide_no_gate():
    whole = [run_of(scaled(5), steps=1, marks=False) for _ in range(3)]
    result = run_of().compare(whole, fail_above="5%")
    assert (result["like_for_like"], result["gate"]["verdict"]) == (False, "unclear")


def test_other_programs_are_not_taken_for_repeats():
    with pytest.raises(QueryError, match="not repeats of one program"):
        run_of().compare([run_of(), run_of({"x/Conv2D": 5})])
    with pytest.raises(QueryError, match=r"new run .* no step 7"):
        run_of().compare(run_of(steps=3), step=7)
