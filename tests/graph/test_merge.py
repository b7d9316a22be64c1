import pytest

from graph.drafts import (
    CALL,
    edges_of,
    graph,
    node_of,
    offloading_graph,
    ran,
    trace_of,
    write_offload,
)
from opclock.model.graph import Stage, Tensor
from opclock.store.loading import load_paths

MODEL = ("x = Placeholder()", "l/conv = Conv2D(x)", "l/relu = Relu(l/conv)", "mm = MatMul(l/relu)")
RUN = [ran("l/relu", "_FusedConv2D", 900), ran("mm", "MatMul", 100)]
KIB = [Tensor("float32", (256,), 1024)]


def codes(trace):
    return [diagnostic.code for diagnostic in trace.diagnostics]


def load(*paths):
    return load_paths([str(path) for path in paths])


def test_a_fused_node_shows_the_type_that_ran():
    trace = trace_of(RUN, graph(*MODEL))
    assert trace.graph.matched_share == 1.0
    fused = node_of(trace, "l/relu").node
    assert (fused.type, fused.attributes["defined as"]) == ("_FusedConv2D", "Relu")
    assert node_of(trace, "l/conv").ops == []


def test_the_latest_stage_is_used_and_borrows_shapes():
    padding = [f"c{n} = Const()" for n in range(8)]
    executed = graph(
        *("x = _Arg()", "l/relu = _FusedConv2D(x)", "mm = MatMul(l/relu)", *padding),
        stage=Stage.EXECUTED,
    )
    tiny = graph("a = _Arg()", "mm = MatMul(a)", stage=Stage.EXECUTED)
    trace = trace_of(RUN, graph(*MODEL, *padding, outputs={"l/relu": KIB}), tiny, executed)
    assert trace.graph.stage == Stage.EXECUTED
    assert {edge: it.bytes for edge, it in edges_of(trace).items()} == {
        ("x", "l/relu"): None,
        ("l/relu", "mm"): 1024,
    }
    assert trace.operators[node_of(trace, "mm").ops[0]].shape == "float32[256]"


@pytest.mark.parametrize(
    "wrapper", ["StatefulPartitionedCall/", "while/body/_1/while/cond/then/_9/PartitionedCall_2/"]
)
def test_inlined_names_find_their_nodes(wrapper):
    calls = [ran(wrapper + it.name, it.type, time) for it, time in RUN]
    trace = trace_of(calls, graph(*MODEL))
    assert trace.graph.matched_share == 1.0
    assert node_of(trace, f"{wrapper}l/relu").path == ("l", "relu")


def test_a_name_that_could_be_either_of_two_nodes_is_not_guessed():
    twice = graph("PartitionedCall/mm = MatMul()", "PartitionedCall_1/mm = MatMul()")
    assert trace_of([ran("mm", "MatMul", 5)], twice).graph.matched_share == 0


def test_a_name_alone_is_no_match():
    trace = trace_of([ran("l/relu", "Sigmoid", 600), ran("mm", "MatMul", 400)], graph(*MODEL))
    assert codes(trace) == ["graph_mismatch"]
    assert (trace.graph.matched_share, trace.graph.stage, len(trace.graph.edges)) == (0.4, None, 0)
    assert [node.path for node in trace.graph.nodes] == [("l", "relu"), ("mm",)]


def test_a_wrong_graph_gives_way_to_the_rebuilt_one():
    rebuilt = graph("l/relu = _FusedConv2D(x)", "mm = MatMul(l/relu/_7)", stage=Stage.REBUILT)
    trace = trace_of(RUN, graph("other = Const()"), rebuilt)
    assert (trace.graph.stage, trace.graph.mismatch) == (Stage.REBUILT, True)
    assert list(edges_of(trace)) == [("l/relu", "mm")]


def test_with_no_graph_there_is_no_share():
    trace = trace_of(RUN)
    assert (trace.graph.matched_share, codes(trace), len(trace.graph.nodes)) == (None, [], 2)


def test_eager_calls_get_a_node_but_do_not_lower_the_share():
    trace = trace_of([*RUN, ran("Cast", "Cast", 5000, in_graph=False)], graph(*MODEL))
    assert trace.graph.matched_share == 1.0
    assert node_of(trace, "Cast").path == ("(outside the graph)", "Cast")


def test_nodes_that_the_runtime_added_are_spliced_in():
    calls = [RUN[0], ran("flip", "Transpose", 250), RUN[1]]
    rebuilt = graph("flip = Transpose(l/relu)", "mm = MatMul(flip)", stage=Stage.REBUILT)
    trace = trace_of(calls, graph(*MODEL), rebuilt)
    assert trace.graph.matched_share == 0.8
    assert {("l/relu", "flip"), ("flip", "mm")} < edges_of(trace).keys()
    assert ("l/relu", "mm") not in edges_of(trace)


def test_each_function_gets_its_own_graph():
    calls = [ran("mm", "MatMul", 10, program=name) for name in "fg"]
    calls += [ran("neg", "Neg", 10, program="f"), ran("exp", "Exp", 10, program="g")]
    f = graph("x = _Arg()", "mm = MatMul(x)", "neg = Neg(mm)")
    trace = trace_of(calls, f, graph("x = _Arg()", "mm = MatMul(x)", "exp = Exp(mm)"))
    assert {("mm [f]", "neg"), ("mm [g]", "exp")} < edges_of(trace).keys()
    assert len({node.key for node in trace.graph.nodes}) == 6


def test_the_graphs_of_a_sessions_several_fetches_are_united():
    train = graph("a = Exp()", "b = Neg(a)", "c = Neg(b)", stage=Stage.EXECUTED)
    evaluate = graph("a = Exp()", "d = Neg(a)", "e = Neg(d)", stage=Stage.EXECUTED)
    trace = trace_of(
        [ran("a", "Exp", 9), *(ran(name, "Neg", 9) for name in "bcde")], train, evaluate
    )
    assert (trace.graph.matched_share, len(trace.graph.nodes)) == (1.0, 5)


def test_an_untimed_node_between_device_nodes_does_not_cross():
    calls = [ran(it.name, it.type, time, device="GPU:0") for it, time in RUN]
    trace = trace_of(calls, graph(*MODEL, outputs={"x": KIB}))
    crossing = {pair: edge.bytes for pair, edge in edges_of(trace).items() if edge.crosses}
    assert crossing == {("x", "l/conv"): 1024}


def test_a_call_opens_between_the_host_operators(tmp_path):
    trace = load(write_offload(tmp_path))
    crossing = {pair: edge.bytes for pair, edge in edges_of(trace).items() if edge.crosses}
    # The batch that was fed, not the one that was compiled.
    assert crossing == {("pre/resize", "fed/_0"): 8192, ("net/relu", "post/sigmoid"): 128}
    conv = node_of(trace, "net/conv")
    assert (conv.on_device, conv.path) == (True, ("net", "neuron_op_1", "conv"))
    assert trace.graph.nodes[conv.call] is node_of(trace, CALL)
    assert not node_of(trace, CALL).on_device
    assert trace.operators[conv.ops[0]].type == "Conv2D"
    assert trace.graph.matched_share == 1.0


def test_a_call_without_an_inner_graph_still_opens(tmp_path):
    opaque = offloading_graph()
    opaque.node[4].op = "PyFunc"
    trace = load(write_offload(tmp_path, opaque))
    assert trace.graph.nodes[node_of(trace, "net/conv").call].key == CALL
    assert edges_of(trace)["pre/resize", CALL].crosses
    assert (trace.graph.matched_share, trace.graph.mismatch) == (1.0, False)


def test_a_wrong_inner_graph_is_reported_and_the_outer_one_kept(tmp_path):
    wrong = offloading_graph()
    inner = wrong.node[4].attr["graph_def"]
    inner.s = inner.s.replace(b"net/", b"old/")
    trace = load(write_offload(tmp_path, wrong))
    assert "graph_mismatch" in codes(trace)
    assert ("pre/decode", "pre/resize") in edges_of(trace)
    assert trace.graph.matched_share < 0.5


def test_a_device_profile_alone_finds_its_call(tmp_path):
    folder = write_offload(tmp_path)
    trace = load(folder / "graph.pb", folder / "notifications.csv")
    assert edges_of(trace)["net/relu", "post/sigmoid"].crosses
    assert trace.graph.matched_share == 1.0


def test_corpus(corpus):
    offload = load(corpus / "constructed/offload").graph
    assert sum(node.on_device for node in offload.nodes if node.ops) == 4
    assert offload.matched_share == 1.0
    tfprof = load(*(corpus / "tf-runmetadata").glob("tfprof-testdata.*")).graph
    assert tfprof.matched_share > 0.95
    assert "graph_mismatch" in codes(load(corpus / "xplane/keras-gpu"))
