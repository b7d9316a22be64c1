"""Stacks and regions in real recordings. The scenarios are in programs/."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import opclock
from built import by_name, codes, opclock_json
from opclock.query.details import DetailsQuery, details

STEPS, SLOW_NS = 4, 20_000_000
ON_SOURCE = {"slow_python", "slow_region"}


@pytest.fixture(scope="module")
def torch(run_scenarios):
    return opened(run_scenarios("torch_source"))


@pytest.fixture(scope="module", params=["jax", "tensorflow"])
def xplane(run_scenarios, request):
    return opened(run_scenarios("xplane_source", FRAMEWORK=request.param))


def opened(scenarios):
    assert not any(scenario.warnings for scenario in scenarios.values())
    compiled = scenarios.pop("compiled", None)
    runs = {name: opclock.load(scenario.logdir) for name, scenario in scenarios.items()}
    return SimpleNamespace(**runs, compiled=compiled, slow_folder=scenarios["slow"].logdir)


def functions(run, **options):
    return {row["name"].rpartition(" ")[2]: row for row in run.source(**options)}


def findings(run):
    return {finding["code"]: finding for finding in run.overview()["findings"]}


def flow_of(run):
    (file,) = Path(run.summary()["sources"][0]["path"]).parent.glob("*.modules.json")
    return file.read_bytes()


def check_planted_function(runs):
    row = functions(runs.slow)["tokenize"]
    assert row["calls"] == STEPS and row["operators_ns"] == 0
    assert row["host_ns"] == row["python_ns"] >= STEPS * SLOW_NS
    assert findings(runs.slow)["slow_python"]["title"].endswith(row["name"])
    idle_in = [place for place in runs.slow.overview()["idle_in"] if place["kind"] == "function"]
    assert row["name"] in [place["name"] for place in idle_in]
    assert not ON_SOURCE & findings(runs.healthy).keys()


def test_a_planted_function_is_named_in_pytorch(torch):
    check_planted_function(torch)


def test_a_planted_function_is_named_in_jax_and_tensorflow(xplane):
    check_planted_function(xplane)
    timed = {name for name, row in functions(xplane.slow).items() if row["calls"]}
    assert timed == {"tokenize", "predict"}
    assert any(row["library"] and row["calls"] for row in xplane.slow.source(libraries=True))


def test_regions_in_jax_and_tensorflow(xplane):
    rows = by_name(xplane.slow_regions.ops("region"))
    assert rows.keys() - {"(no region)"} == {"load:text", "by the framework", "predict"}
    assert rows["load:text"]["outside_ns"] >= rows["by the framework"]["outside_ns"]
    assert rows["by the framework"]["outside_ns"] >= STEPS * SLOW_NS
    # Its operators run on the framework's threads.
    assert rows["predict"]["host_self_ns"] > 0 and rows["predict"]["calls"] == STEPS
    found = findings(xplane.slow_regions)["slow_region"]
    assert found["region"] == "by the framework" and found["saving_ns"] >= STEPS * SLOW_NS


def test_library_frames_fold_into_the_users(torch):
    folded, unfolded = (functions(torch.slow, libraries=shown) for shown in (False, True))
    assert all(
        row["name"].startswith(("torch_source", "scenarios", "(")) for row in folded.values()
    )
    assert "clip_grad_norm_" in unfolded
    name = folded["train_step"]["name"]
    assert (
        by_name(torch.slow.source(libraries=True))[name]["host_ns"]
        == folded["train_step"]["host_ns"]
    )


def test_the_command_gives_the_librarys_rows(torch):
    assert opclock_json("source", torch.slow_folder)["rows"] == torch.slow.source()


def test_a_slow_dataset_is_named_as_input(torch):
    found = findings(torch.slow_loader)
    assert "tokenize" in found["input_bound"]["evidence"] and "slow_python" not in found


def test_stacks_change_neither_operators_nor_graph(torch):
    with_stacks, without = torch.healthy, torch.healthy_regions
    calls = [{row["key"]: row["calls"] for row in run.ops()} for run in (with_stacks, without)]
    assert calls[0] == calls[1]
    # The merged graph also has each operator's slowest child, which differs from run to run.
    flows = [flow_of(run) for run in (with_stacks, without)]
    assert flows[0] == flows[1] and b"aten::relu" in flows[0]
    assert not [node.key for node in without._trace.graph.nodes if "untimed" in node.key]
    assert codes(with_stacks.summary()).keys() - codes(without.summary()).keys() <= {
        "last_gap_estimated"
    }
    assert without.source() == []
    # The writer's own set-up is not traced.
    assert len(with_stacks._trace.events) < 20 * len(without._trace.events)


def test_an_operators_details_name_its_callers(torch):
    found = details(torch.healthy._trace, DetailsQuery(key="hidden/aten::addmm"))
    assert [caller.name.rpartition(" ")[2] for caller in found.callers] == ["forward"]


def test_a_function_or_region_may_hold_the_steps_mark(torch):
    run = torch.marked_within
    # The call that was running when profiling began has a row of its own.
    rows = [row for row in run.source() if row["name"].endswith(": iteration")]
    every_operator = sum(row["host_self_ns"] for row in run.ops("type"))
    assert sum(row["operators_ns"] for row in rows) == pytest.approx(every_operator)
    # The last call's region is still open when the profiler stops.
    [outermost] = [row for row in run.source() if row["name"].endswith(": marked_within")]
    assert outermost["operators_ns"] == pytest.approx(every_operator)
    found = details(run._trace, DetailsQuery(by="type", key="aten::erf"))
    assert found.callers[0].name.endswith(": iteration")
    members = details(run._trace, DetailsQuery(by="region", key="iteration")).members
    assert {"aten::erf", "hidden/aten::addmm"} <= {member.key for member in members}


def test_a_region_holds_the_regions_within_it(torch):
    rows = by_name(torch.slow_regions.ops("region"))
    outer, inner = rows["preprocess"], rows["tokenize"]
    assert outer["calls"] == inner["calls"] == STEPS
    assert outer["outside_ns"] >= inner["outside_ns"] == inner["total_ns"] >= STEPS * SLOW_NS
    assert outer["total_ns"] == outer["outside_ns"] + outer["host_self_ns"] == outer["host_ns"]
    assert findings(torch.slow_regions)["slow_region"]["region"] == "tokenize"
    assert not ON_SOURCE & findings(torch.healthy_regions).keys()


def test_regions_are_compared(torch):
    rows = by_name(torch.healthy_regions.compare(torch.slow_regions, by="region")["rows"])
    table = by_name(torch.slow_regions.ops("region", per_step=True, warm_up=False))
    assert (rows["preprocess"]["status"], rows["train"]["status"]) == ("added", "kept")
    for name in ("preprocess", "tokenize", "train"):
        assert rows[name]["new_ns"] == pytest.approx(table[name]["total_ns"], abs=1)


def test_regions_under_pytorchs_own_profiler(torch):
    rows = by_name(torch.own_profiler.ops("region"))
    assert rows["by torch"]["outside_ns"] >= SLOW_NS <= rows["preprocess"]["outside_ns"]


def test_a_region_does_not_break_a_compiled_graph(torch):
    assert torch.compiled.result == 2


def test_the_optimizer_loader_and_clipping_have_rows_by_layer(torch):
    rows = by_name(torch.healthy_regions.ops("scope"))
    phases = by_name(torch.healthy_regions.ops("phase"))
    assert rows["(input)"]["total_ns"] == phases["input"]["total_ns"]
    both = rows["(optimizer)"]["total_ns"] + rows["(gradient clipping)"]["total_ns"]
    assert both == phases["optimizer"]["total_ns"]


def test_a_region_needs_a_name_and_a_plain_function():
    def batches():
        yield

    with pytest.raises(TypeError, match="needs a name"):
        opclock.region(batches)
    with pytest.raises(TypeError, match="returns before its body runs"):
        opclock.region("load")(batches)
