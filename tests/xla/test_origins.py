import pytest

from opclock.readers.xplane.xla.origins import origin_of
from xla.spaces import codes, event, instruction, load, metadata, module, operators, plane


@pytest.mark.parametrize(
    ("op_name", "scope", "phase"),
    [
        ("jit(step)/jit(main)/jvp(net)/dense/dot_general", "net/dense", "forward"),
        ("jit(step)/transpose(jvp(net))/dense/transpose", "net/dense", "backward"),
        ("jit(step)/transpose(jvp(vmap(net/block)))/jit(relu)/max", "net/block", "backward"),
        ("jit(step)/jvp(rnn)/while/body/closed_call/tanh", "rnn", "forward"),
        ("jit(f)/transpose(jvp(M))/a/jvp(M)/a/checkpoint/b/mul", "M/a/b", "backward"),
        ("jit(f)/jvp(bsd,de->bse)/dot_general", "", "forward"),
        ("jit(f)/dense/reduce[axes=(0,) name=a/b]", "dense", None),
        ("jit(f)/jit(attention)/jit(_where)/select_n", "attention", None),
        ("jit(f)/a/mul;jit(f)/transpose(jvp(b))/add", "a", None),
        ("jit(f)", "", None),
        ("net/conv1/Relu", "net/conv1", None),
        ("while/StatefulPartitionedCall/net/conv1/Relu", "net/conv1", None),
        ("StatefulPartitionedCall/gradient_tape/net/conv1/ReluGrad", "net/conv1", "backward"),
        ("gradients/net/MatMul_grad/MatMul_1", "net", "backward"),
    ],
)
def test_a_name_gives_its_layer_and_pass(op_name, scope, phase):
    assert origin_of(op_name) == (scope, phase)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    forward, backward = "jit(f)/jvp(dense)/", "jit(f)/transpose(jvp(dense))/"
    members = [
        instruction("w", "parameter", op_name="params['w']"),
        instruction("copy.1", "copy", "w"),
        instruction("dot.1", "dot", "copy.1", op_name=forward + "dot_general"),
        instruction("metric", "add", "dot.1", op_name="jit(f)/add"),
        instruction(
            "heavy",
            "fusion",
            "dot.1",
            op_name="jit(f)/sub",
            body=[
                instruction("p", "parameter"),
                instruction("d", "dot", "p", op_name=backward + "dot_general"),
                instruction("m", "multiply", "d", op_name="jit(f)/mul"),
                instruction("s", "subtract", "m", op_name="jit(f)/sub"),
            ],
        ),
        instruction(
            "voted",
            "fusion",
            "dot.1",
            fusion_kind="kLoop",
            body=[
                instruction("e", "exponential", op_name="jit(f)/jvp(norm)/exp"),
                instruction("n", "negate", "e", op_name="jit(f)/jvp(norm)/neg"),
                instruction("c", "convert", "n", op_name="jit(f)/jvp(head)/convert"),
            ],
        ),
        instruction("nameless", "convolution", "heavy"),
        instruction("turned", "transpose", "w"),
        instruction("rewritten", "dot", "heavy", "turned"),
        instruction("update", "subtract", "w", "nameless", op_name="jit(f)/sub"),
        instruction("library", "custom-call", "update", custom_call_target="__cublas$gemm"),
    ]
    ran = [
        event(it[0], start, 1, hlo_op=it[0], hlo_module="jit_f", program_id=1, run_id=5)
        for start, it in enumerate(members[1:])
    ]
    planes = metadata({"jit_f(1)": module(*members)}), plane("/host:CPU", {"worker": ran})
    return load(tmp_path_factory.mktemp("origins"), *planes)


@pytest.mark.parametrize(
    ("name", "op_type", "scope", "phase"),
    [
        ("heavy", "dot fusion", "dense", "backward"),
        ("voted", "loop fusion", "norm", "forward"),
        ("copy.1", "copy", "dense", "forward"),
        ("metric", "add", "", "other"),
        ("nameless", "convolution", "", "backward"),
        ("rewritten", "dot", "dense", "backward"),
        ("update", "subtract", "", "optimizer"),
        ("library", "__cublas$gemm", "", "other"),
    ],
)
def test_an_instruction_is_placed(run, name, op_type, scope, phase):
    found = operators(run)[name]
    assert (found.type, found.scope, found.phase) == (op_type, scope, phase)


def test_a_borrowed_layer_is_reported(run):
    assert codes(run)["scope_inferred"] == len(["copy.1", "turned", "rewritten"])


def test_the_graph_has_shapes_and_fused_types(run):
    nodes = {it.node.name: it.node for it in run._trace.graph.nodes}
    assert nodes["heavy"].fused == ["dot", "multiply", "subtract"]
    assert nodes["heavy"].outputs[0].bytes == 4 * 8 * 4
    assert operators(run)["update"].shape == "f32[4,8]; f32[4,8]"
