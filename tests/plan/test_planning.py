"""Plans for whole runs, through the library, the command line and the routes."""

import csv
import io
import json
from pathlib import Path

import pytest
from werkzeug.test import Client

import opclock
from built import Built, by_name
from built import opclock as command
from graph.drafts import CALL, graph, graph_def, offloading_graph, write_offload, write_run
from opclock.model.errors import QueryError
from opclock.server.app import App
from plan.planned_runs import MICROSECONDS, write_on_host
from small_runs import write_step

NETWORK = ["net/conv", "net/relu", "head/dense", "head/softmax"]
LINK = {"bandwidth": "1GB/s", "latency": "10us", "call_cost": "300us"}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    write_on_host(folder / "host")
    whole_batch = offloading_graph()
    whole_batch.node[4].attr["input_shapes"].list.shape[0].dim[0].size = 8
    write_offload(folder / "offload", whole_batch)
    write_step(folder / "gpu", 0)
    return folder


@pytest.fixture(scope="module")
def host(logs):
    return opclock.load(logs / "host")


def offloaded(plan):
    return plan["node_lists"]["force_fuse_ops"]


def sources(plan):
    return {it["name"]: it["source"] for it in plan["basis"]}


def test_the_prediction_adds_compute_copies_and_the_call(host):
    plan = host.plan(speedup=10, **LINK)
    assert plan["node_lists"] == {
        "force_fuse_ops": NETWORK,
        "no_fuse_ops": ["pre/decode", "post/nms"],
        "calls": [NETWORK],
    }
    proposed = plan["proposed"]
    bound = (1500 + 1060 + 2 * 110) * 1000
    step = bound + 300_000 + proposed["outside_ns"]
    assert proposed["latency_ns"] == {"low": step, "high": step}
    assert (plan["lower_bound_ns"], plan["gap"]) == (bound, 300_000 / bound)
    assert proposed["bottleneck"] == "cpu"
    assert proposed["period_ns"]["high"] == 1_800_000 + proposed["outside_ns"]
    assert plan["current"]["latency_ns"]["high"] == plan["measured_step_ns"] == 12_105_000
    assert [(it["name"], it["to"], it["nodes"]) for it in plan["moves"]] == [
        ("net", "device", 2),
        ("head", "device", 2),
    ]
    assert sources(plan)["Cost per call"] == "given"


def test_with_no_settings_the_answer_is_a_range_and_says_what_it_assumed(host):
    plan = host.plan()
    latency = plan["proposed"]["latency_ns"]
    assert latency["high"] - latency["low"] == 10_600_000 // 2 - 10_600_000 // 20
    assert {it["source"] for it in plan["basis"] if it["setting"]} == {"assumed"}
    assert "never seen on the device: Conv2D, MatMul" in " ".join(plan["cautions"])
    assert plan["advice"].endswith("predicted to be 42% to 81% shorter.")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"unsupported": "Softmax"}, NETWORK[:3]),
        ({"supported": "Conv*, Relu"}, NETWORK[:2]),
        ({"supported": "seen"}, []),
        ({"on_host": "head"}, NETWORK[:2]),
        ({"on_host": "head", "on_device": "head/dense"}, NETWORK[:3]),
        ({"on_device": "post/nms"}, [*NETWORK, "post/nms"]),
        ({"speedup": "0.5..50"}, []),
        ({"speedup": 0.5, "on_device": ["net/relu"]}, ["net/relu"]),
        ({"bandwidth": "1MB/s"}, []),
        ({"call_cost": "6ms"}, []),
    ],
)
def test_settings_change_the_plan(host, settings, expected):
    assert offloaded(host.plan(**settings)) == expected


def test_a_pinned_scope_leaves_what_is_unsupported_and_says_so(host):
    plan = host.plan(on_device="post")
    assert offloaded(plan) == NETWORK
    assert any("unable to move: post/nms" in it for it in plan["cautions"])


@pytest.mark.parametrize(
    "settings",
    [
        {"speedup": "0"},
        {"speedup": "fast"},
        {"latency": "10"},
        {"bandwidth": 12},
        {"bandwidth": "12000"},
        {"on_host": "nett"},
        {"unsupported": "SoftMax"},
        {"supported": "mat_mul"},
        {"step": 7},
    ],
)
def test_bad_settings_are_refused_by_name(host, settings):
    with pytest.raises(QueryError, match=str(*settings.values())):
        host.plan(**settings)


@pytest.mark.parametrize(
    ("settings", "caution"),
    [
        ({"unsupported": "Sofmax"}, "'Sofmax' is not in the planned graph. Did you mean Softmax?"),
        ({"supported": "Conv2D, Rellu, Erf"}, "Did you mean Relu?"),
        ({"unsupported": "Erf, Lrn*"}, "not in the planned graph: Erf, Lrn*."),
        ({"on_device": "DecodeJpeg"}, "only because you pinned or listed it: pre/decode."),
        ({"supported": "*"}, "only because you pinned or listed it: pre/decode"),
    ],
)
def test_a_doubtful_input_is_the_first_caution(host, settings, caution):
    assert caution in host.plan(**settings)["cautions"][0]


def test_lists_that_serve_other_models_too_draw_no_caution(host):
    plan = host.plan(supported="seen, Conv2D, Conv3D, Erf", unsupported="head/")
    assert not any("planned graph" in caution for caution in plan["cautions"])


def test_a_second_run_that_gives_no_time_says_why(host, logs):
    def cautions(other):
        return " ".join(host.plan(opclock.load(logs / other))["cautions"])

    assert "none of its nodes has the name" in cautions("gpu")
    assert "ran on the same side" in cautions("host")
    assert "second run" not in cautions("offload")


@pytest.mark.parametrize(
    ("speedup", "change"),
    [("0.25..0.5", "68% to 200% longer"), ("0.5..4", "between 48% shorter and 68% longer")],
)
def test_a_range_of_changes_runs_from_best_to_worst(host, speedup, change):
    # The convolution takes 8 ms of 12.1, and the call and its copies add 0.22 ms.
    plan = host.plan(speedup=speedup, on_device="net/conv", supported="seen", call_cost="180us")
    assert plan["advice"].endswith(f"predicted to be {change}.")


def test_an_offload_call_is_opened_and_its_remainder_is_the_cost_of_a_call(logs):
    plan = opclock.load(logs / "offload").plan(latency="0", bandwidth=1e17)
    rows = by_name(plan["rows"])
    assert CALL not in rows
    # The two operators take 9 ms but overlap, so that their execution takes 8.
    assert rows["net/conv"]["time_ns"] + rows["net/relu"]["time_ns"] == 8_000_000
    assert plan["current"]["call_ns"] == 2_000_000
    assert plan["model_error"] == pytest.approx(0, abs=1e-6)
    assert "pre/resize" in offloaded(plan)


def test_executions_that_overlapped_take_no_longer_than_their_call(tmp_path):
    plan = opclock.load(write_offload(tmp_path)).plan()
    assert plan["current"]["device_ns"] == 10_000_000
    assert sources(plan)["Cost per call"] == "assumed"


def test_a_call_without_device_times_stays_whole(logs):
    files = (logs / "offload" / name for name in ("graph.pb", "run_metadata.pb"))
    plan = opclock.load(*files).plan(speedup=0.01)
    assert plan["proposed"]["device_ns"] == 10_000_000
    assert any("Kept whole" in it for it in plan["cautions"])


def test_a_second_run_replaces_the_speed_up(host, logs):
    plan = host.plan(opclock.load(logs / "offload"), **LINK)
    conv, relu, dense = (by_name(plan["rows"])[it] for it in NETWORK[:3])
    assert (conv["other_side_high_ns"], conv["assumed"], dense["assumed"]) == (5333333, False, True)
    assert relu["other_side_low_ns"] == 2666667
    assert relu["proposed"] == "host"


def test_a_gpu_run_has_no_cost_per_call(logs):
    plan = opclock.load(logs / "gpu").plan()
    assert (plan["current"]["device_ns"], plan["current"]["call_ns"]) == (1_400_000, 0)
    assert [it["name"] for it in plan["moves"]] == ["post/TopK"]


def test_replicas_on_several_devices_are_not_added_up(corpus):
    plan = opclock.load(corpus / "xplane" / "tpu-inference.xplane.pb").plan()
    assert abs(plan["model_error"]) < 0.1
    assert any("as one device" in it for it in plan["cautions"])


def test_a_program_s_own_copies_are_copies_and_fit_into_its_step(corpus):
    run = opclock.load(corpus / "xplane" / "tpu-inference.xplane.pb")
    plan = run.plan()
    current, step = plan["current"], plan["measured_step_ns"]
    # Each of four devices copies three tensors of 5 GiB in, and three out.
    assert current["transfer_bytes"] == pytest.approx(4 * 6 * 5 * 2**30, rel=0.01)
    assert 0.85 * step < current["transfer_ns"] < step
    assert current["transfer_ns"] + current["device_ns"] == pytest.approx(step, rel=0.01)
    assert "that the compiled program makes itself" in plan["cautions"][0]
    call = run.calls()[0]
    assert call["h2d_busy_ns"] / call["calls"] < step < call["h2d_ns"] / call["calls"]
    assert "ms and copying out takes" in call["explanation"]
    assert "overlap one another" in call["explanation"]


def test_the_copies_around_an_execution_are_not_the_program_s_own():
    run = opclock.load(Path(__file__).parents[1] / "compatibility/captures/0.1.0/notifications")
    plan = run.plan(speedup=4)
    # The call copies for 50 µs, and then computes for 600.
    assert plan["current"]["device_ns"] == 600_000
    assert by_name(plan["rows"])["net/mm"]["other_side_high_ns"] == 4 * 600_000


def test_operators_that_ran_side_by_side_share_the_time():
    built = Built(graphs=[graph("a = Sin()", "b = Cos()", "c = Add(a, b)")])
    built.op("a", 0, 1000, op_type="Sin")
    built.op("b", 0, 600, op_type="Cos", lane="second")
    built.op("c", 1000, 1500, op_type="Add")
    assert built.run().plan()["current"]["host_ns"] == 1500


LOOP = (
    "x = Placeholder()",
    "loop/enter = Enter(x)",
    "loop/merge = Merge(loop/enter, loop/next)",
    "loop/less = Less(loop/merge)",
    "loop/cond = LoopCond(loop/less)",
    "loop/switch = Switch(loop/merge, loop/cond)",
    "loop/heavy = MatMul(loop/switch:1)",
    "loop/light = Tanh(loop/heavy)",
    "loop/next = NextIteration(loop/light)",
    "loop/exit = Exit(loop/switch)",
    "after = MatMul(loop/exit)",
)


def test_a_loop_moves_whole_or_not_at_all(tmp_path):
    times = {"loop/heavy": 9000, "loop/light": 10, "after": 5000}
    run = opclock.load(write_on_host(tmp_path, LOOP, times))
    assert run.plan()["node_lists"]["calls"] == [[it.split()[0] for it in LOOP[1:]]]
    held = run.plan(unsupported="Tanh")
    assert offloaded(held) == ["after"]
    assert any("The loop around loop/heavy" in it for it in held["cautions"])


def test_what_lies_between_two_inner_loops_belongs_to_the_outer_one(tmp_path):
    def inner(name, source):
        lines = (line.replace("loop/", f"{name}/") for line in LOOP[1:-1])
        return [line.replace("Enter(x)", f"Enter({source})") for line in lines]

    outer = [line.replace("Tanh(loop/heavy)", "Tanh(second/exit)") for line in LOOP]
    lines = [*outer, *inner("first", "loop/heavy"), "between = Erf(first/exit)"]
    lines += inner("second", "between")
    times = {"loop/light": 10, "first/heavy": 9000, "between": 10, "after": 5000}
    run = opclock.load(write_on_host(tmp_path, lines, times))
    assert offloaded(run.plan(unsupported="Erf")) == ["after"]


def test_a_variable_stays_with_all_its_users(tmp_path):
    lines = ("w = VarHandleOp()", "read = ReadVariableOp(w)", "y = MatMul(read)")
    lines += ("update = AssignSubVariableOp(w, y)",)
    run = opclock.load(write_on_host(tmp_path, lines, {"read": 5, "y": 9000, "update": 50}))
    assert offloaded(run.plan()) == ["w", "read", "y", "update"]
    assert offloaded(run.plan(on_host="update")) == ["y"]


def test_unknown_sizes_are_marked_and_what_never_ran_is_left_out(tmp_path):
    lines = ("a = DecodePng()", "b = MatMul(a)", "save = Identity(b)")
    write_run(tmp_path, graph_def(*lines), {"a": 10, "b": 9000}, {"a": (1000,)})
    plan = opclock.load(tmp_path).plan()
    assert [row["name"] for row in plan["rows"]] == ["a", "b"]
    assert plan["proposed"]["transfer_bytes"] == 2 * 4000
    assert sources(plan)["Unknown tensor sizes"] == "assumed"


def test_the_command_prints_the_plan_and_writes_the_lists(logs, tmp_path):
    done = command("plan", logs / "host", "--node-lists", tmp_path / "lists.json")
    assert done.stdout.startswith("Move 4 operators to the device")
    assert "2× to 20× (assumed" in done.stdout
    assert json.loads((tmp_path / "lists.json").read_text())["calls"] == [NETWORK]
    done = command("plan", logs / "host", "--other", logs / "offload", "--format=csv")
    rows = by_name(csv.DictReader(io.StringIO(done.stdout)))
    assert rows.keys() == {"image", *MICROSECONDS}
    assert rows["net/conv"]["assumed"] == "False"


def test_a_run_without_a_graph_says_why(tmp_path):
    write_run(tmp_path, graph_def("a = Sin()"), {"a": 10})
    done = command("plan", tmp_path / "run_metadata.pb")
    assert done.returncode == 2
    assert "run_metadata.pb" in done.stderr
    assert "no data-flow graph" in done.stderr


def test_the_route_takes_the_second_run_by_name_alone(logs):
    client = Client(App([("", str(logs))]))

    def get(other):
        query = {"run": "host", "other": other}
        while (got := client.get("/plan", query_string=query)).status_code == 202:
            pass
        return got

    assert "for 4 of 6" in get("offload").json["basis"][0]["how"]
    assert get(str(logs / "offload")).status_code == 404
    assert get(["offload", "gpu"]).status_code == 400


@pytest.mark.parametrize("name", ["mnist-train.runmetadata.pbtxt", "alexnet-train.stepstats.pbtxt"])
def test_real_gpu_runs_are_modelled_closely_and_left_alone(corpus, name):
    plan = opclock.load(corpus / "tf-runmetadata" / name).plan()
    assert abs(plan["model_error"]) < 0.1
    assert not plan["moves"]
    assert "measured" in (sources(plan)[f"Bandwidth to {it}"] for it in ("device", "host"))
