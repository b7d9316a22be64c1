"""JAX and TensorFlow themselves, on the CPU."""

import pytest

import opclock
from opclock.model.events import Kind
from xla.spaces import arguments, codes, rows


@pytest.fixture(scope="module")
def jax(run_scenarios):
    return run_scenarios("with_jax")


@pytest.fixture(scope="module")
def tensorflow(run_scenarios):
    return run_scenarios("with_tensorflow")


def callers(run, op_type):
    """The nodes within which those of a type are drawn."""
    nodes = run._trace.graph.nodes
    return {nodes[it.call].node.name for it in nodes if it.node.type == op_type}


def test_times_agree_with_the_decoder_of_jax(jax):
    expected = jax["own_loop"].result["times"]
    loops = [name for name in expected if name.startswith("while")]
    assert loops
    found = rows(opclock.load(jax["own_loop"].logdir))
    assert found.keys() == expected.keys() - set(loops) | {"train"}
    for name in expected.keys() - set(loops):
        assert found[name]["host_ns"] == pytest.approx(expected[name], abs=20)


def test_each_step_holds_its_own_run_though_the_loop_never_waits(jax):
    run = opclock.load(jax["own_loop"].logdir)
    trace, executions = run._trace, run._trace.events.kind == Kind.EXECUTION
    assert [trace.steps[it].number for it in trace.events.step[executions]] == [3, 4, 5]
    assert trace.events.end[executions].max() <= trace.steps[-1].end
    assert not codes(run).keys() & {"launches_uneven", "unfinished_instructions"}
    assert jax["own_loop"].warnings == []
    assert len(set(jax["own_loop"].result["results"])) == 1


def test_layers_passes_and_the_graph_of_a_jax_loop(jax):
    run = opclock.load(jax["own_loop"].logdir)
    placed = {(it.scope, it.phase) for it in run._trace.operators}
    assert placed >= {(s, p) for s in ("encoder", "rnn") for p in ("forward", "backward")}
    assert ("", "optimizer") in placed
    assert callers(run, "tanh") == {"train"}
    assert run.summary()["graph"]["matched_share"] == 1


@pytest.mark.parametrize("order", ["first", "second"])
def test_the_users_own_profiler_keeps_its_profile(jax, order):
    scenario = jax[f"other_profiler_{order}"]
    (warning,) = scenario.warnings
    assert "another profiler is active" in warning
    assert rows(opclock.load(scenario.logdir.with_name(f"theirs_{order}")))["train"]["calls"] >= 3


def test_one_call_on_two_devices_has_two_executions(jax):
    (call,) = opclock.load(jax["two_devices"].logdir).calls()
    assert (call["name"], call["calls"], call["executions"]) == ("spread", 3, 6)


@pytest.mark.parametrize(
    ("backend", "layer", "launch"),
    [("jax", "conv", "train_step"), ("tensorflow", "net/conv", "one_step_on_data")],
)
def test_the_keras_callback_opens_the_compiled_step(request, backend, layer, launch):
    recorded = request.getfixturevalue(backend)
    assert recorded["keras_fit"].warnings == []
    run = opclock.load(recorded["keras_fit"].logdir)
    assert [step.number for step in run._trace.steps] == [2, 3, 4]
    placed = {(it.scope, it.phase) for it in run._trace.operators}
    assert placed >= {(layer, "forward"), (layer, "backward"), ("adam", "optimizer")}
    assert callers(run, "convolution") == {launch}
    assert rows(run)[launch]["calls"] == 3


def test_a_compiled_function_opens_inside_the_graph_that_calls_it(tensorflow):
    run = opclock.load(tensorflow["inside_a_graph"].logdir)
    assert callers(run, "dot") == {"PartitionedCall"}
    assert "block" in rows(run, "scope")
    graph = run._trace.graph
    (last,) = (it.source for it in graph.edges if graph.nodes[it.target].node.name == "Sum"
               and graph.nodes[it.source].call is not None)  # fmt: skip
    assert graph.nodes[last].node.type == "tanh"
    (call,) = run.calls()
    assert call["executions"] == 2
    assert 0 < call["inner_cpu_ns"] < call["host_ns"]


def test_with_both_imported_the_writer_records_the_one_in_use(tensorflow):
    run = opclock.load(tensorflow["jax_beside_tensorflow"].logdir)
    assert rows(run, "type")["tanh"]["calls"] == 2


def test_instructions_have_their_tensors_source_lines_and_messages(jax):
    run = opclock.load(jax["own_loop"].logdir)
    for instruction in (products := arguments(run, "dot")):
        # XLA may wrap a product in a fusion of its own.
        (product,) = instruction.members or [instruction]
        (axis,) = dict(product.attributes)["lhs_contracting_dims"]
        assert product.outputs[0].elements * product.inputs[0].shape[axis] == 64 * 256 * 256
        assert "with_jax.py:" in instruction.source
    assert products
    (reduce,) = arguments(opclock.load(jax["two_devices"].logdir), "all-reduce")
    assert (reduce.collective, reduce.message_bytes, reduce.group_size) == ("all-reduce", 4, 2)
