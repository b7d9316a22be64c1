import pytest

import opclock


@pytest.fixture(scope="module")
def torch(run_scenarios):
    return run_scenarios("torch_models", KERAS_BACKEND="torch")


@pytest.fixture(scope="module")
def tensorflow(run_scenarios):
    return run_scenarios("tensorflow_models", KERAS_BACKEND="tensorflow")


@pytest.fixture(scope="module")
def jax(run_scenarios):
    return run_scenarios("jax_functions", KERAS_BACKEND="jax")


def passes(result):
    return [(it["name"], it["passes"]) for it in result["layers"]]


def reasons(result):
    return {it["name"]: it["reason"] for it in result["layers"] if it["reason"]}


def scopes(logdir):
    return {it["name"] for it in opclock.load(logdir).ops(by="scope")}


def test_each_call_of_a_module_is_timed_on_its_own_shapes(torch):
    result = torch["training"].result
    called = ["conv", "relu", "block/0", "block/1", "relu", "head"]
    assert passes(result) == [*((it, "FB") for it in called), ("spare", "")]
    assert reasons(result) == {"spare": "The model does not call it on these inputs."}
    conv = result["layers"][0]
    assert (conv["type"], conv["shapes"]) == ("Conv2d", "[2,3,8,8]")
    assert "kernel_size=(3, 3)" in conv["arguments"]
    assert result["whole"] == ["forward", "backward", "step"]
    assert "constructed_targets" in result["warnings"]


def test_the_backward_pass_has_an_overhead_of_its_own(torch):
    assert torch["training"].result["states_backward_overhead"]
    assert not torch["attention"].result["states_backward_overhead"]


def test_training_goes_on_bit_for_bit_as_if_it_had_not_been_profiled(torch):
    assert torch["training"].result["identical"]


def test_a_layer_that_works_in_place_gets_its_real_input_every_time(torch):
    assert torch["real_inputs"].result == {"given": [4, 8], "inputs": [1, 1, 1, 1]}


def test_a_layer_that_cannot_run_alone_is_listed_with_the_reason(torch):
    assert passes(torch["dependent_layer"].result) == [("first", "FB"), ("needy", "")]
    assert "pop from empty list" in reasons(torch["dependent_layer"].result)["needy"]


def test_inference_is_forward_only_and_leaves_the_mode(torch):
    result = torch["attention"].result
    assert passes(result)[0] == ("self_attn", "F")
    assert (result["whole"], result["training"], reasons(result)) == (["forward"], True, {})


def test_a_sweep_over_shapes(torch):
    assert [it[1:] for it in torch["swept"].result if it[0] == "layer"] == [
        ["conv", phase, f"[{size},3,8,8]"] for size in (2, 4) for phase in ("forward", "backward")
    ]


def test_the_stored_rows_are_the_layers_without_the_whole(torch):
    rows = opclock.load(torch["training"].logdir).ops(by="scope", per_step=True)
    calls = {it["name"]: it["calls"] for it in rows}
    assert calls == {"conv": 2, "relu": 4, "block/0": 2, "block/1": 2, "head": 2}
    assert all(it["forward_ns"] + it["backward_ns"] == it["total_ns"] for it in rows)


def test_modules_are_named_as_in_a_profile(torch):
    assert scopes(torch["training"].logdir) <= scopes(torch["profiled"].logdir)


def test_the_command_takes_a_module(torch):
    rows = torch["from_the_command_line"].result["rows"]
    assert [(it["part"], it["name"]) for it in rows[:2]] == [
        ("whole", "forward"),
        ("layer", "conv"),
    ]


def test_the_decorator_gives_both_passes_and_peak_memory_in_pytorch(torch):
    result = torch["decorated"].result
    assert result["result"] == 256 * 64 * 64
    product = result["product"]
    assert product["calls"] == 2
    assert product["forward_ns"] > 0 and product["backward_ns"] > 0
    assert 2 * 256 * 64 * 4 <= result["peak"]["CPU"] < result["peak"]["process (sampled)"]
    assert opclock.load(torch["decorated"].logdir).summary()["steps"] == 2


@pytest.mark.parametrize(
    ("backend", "root"), [("tensorflow", "net/"), ("jax", "net/"), ("torch", "")]
)
def test_keras_on_each_back_end(request, backend, root):
    result = request.getfixturevalue(backend)["keras_training"].result
    names = ("dense", "block/norm", "block/drop", "add")
    assert passes(result) == [(root + it, "FB") for it in names]
    assert "units=3" in result["layers"][0]["arguments"]
    assert result["whole"] == ["forward", "backward", "step"]
    assert result["identical"]


def test_keras_layers_are_named_as_in_a_profile(tensorflow):
    profiled = [it["name"] for it in opclock.load(tensorflow["profiled"].logdir).ops()]
    for scope in scopes(tensorflow["keras_training"].logdir) - {"net/add"}:
        assert any(it.startswith(f"{scope}/") for it in profiled), scope


def test_a_looping_graph_does_the_work_of_every_call_and_one_pass_only(tensorflow):
    run = opclock.load(tensorflow["loop_runs_every_call"].logdir)
    forward, backward = (
        {it["name"]: it["calls"] for it in run.ops(by="type", step=n)} for n in (2, 3)
    )
    assert (forward.get("Tanh"), forward.get("TanhGrad")) == (7, None)
    assert (backward.get("Tanh"), backward.get("TanhGrad")) == (None, 7)


def test_a_model_that_cannot_be_traced_runs_eagerly(tensorflow):
    result = tensorflow["eager_only"].result
    assert passes(result) == [("net/dense", "FB"), ("net/branch", "FB")]
    assert "eager" in result["warnings"]


def test_a_function_node_by_node(tensorflow):
    result = tensorflow["function"].result
    timed = dict(passes(result))
    assert [timed[it] for it in ("product", "PartitionedCall/relu", "random_uniform/Mul")] == [
        "FB",
        "FB",
        "F",
    ]
    assert reasons(result) == {"PrintV2": "It has side effects that could not be undone."}
    assert passes(result["one"]) == [("product", "F")]
    assert result["identical"]


def test_a_graph_def_is_timed_beyond_an_old_loop(tensorflow):
    result = tensorflow["graph_def"].result
    timed = [(it["name"], it["shapes"]) for it in result["layers"] if it["passes"]]
    assert timed == [("after", "[2,4], []")]
    assert "inside a loop" in reasons(result)["while/Square"]


def test_the_command_takes_keras_files_and_saved_models(tensorflow):
    files = tensorflow["files"].result
    assert [(it["name"], it["shapes"]) for it in files["keras"]["rows"][1:]] == [
        ("net/dense", "[3,4]")
    ]
    assert "MatMul" in [it["type"] for it in files["saved"]["rows"] if it["mean_ns"]]
    assert files["both"]["ratio"]["value"] > 0


def test_the_decorator_gives_both_passes_in_tensorflow(tensorflow):
    result = tensorflow["decorated"].result
    ops = {it["name"]: it for it in result["ops"]}
    assert result["shape"] == [4, 4]
    assert (ops["TanhGrad"]["calls"], ops["TanhGrad"]["forward_ns"]) == (1, None)
    assert ops["TanhGrad"]["backward_ns"] > 0
    assert "Peak memory: process (sampled)" in result["text"]


def test_asynchronous_tensorflow_is_waited_for(tensorflow):
    assert "TensorFlow" in tensorflow["asynchronous"].result


def test_the_clock_is_never_read_while_jax_is_still_working(jax):
    assert jax["waiting"].result == {
        "waited": [["JAX"], ["JAX's live arrays"]],
        "always_ready": True,
    }
