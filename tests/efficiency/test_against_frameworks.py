"""FLOPs of real recordings, against each framework's own count."""

import pytest

import opclock
from built import by_name
from opclock.readers.pytorch.matrix_work import SIGNATURES

MATRIX_KINDS = ("matmul", "convolution", "attention")


@pytest.fixture(scope="module")
def pytorch(run_scenarios):
    return run_scenarios("torch_counts")


@pytest.fixture(scope="module")
def tensorflow(run_scenarios):
    return run_scenarios("tensorflow_counts")


@pytest.fixture(scope="module")
def jax(run_scenarios):
    return run_scenarios("jax_counts")


def flops_by(scenario, grouping="kind"):
    return {row["name"]: row["flops"] for row in opclock.load(scenario.logdir).roofline(grouping)}


def sum_of(counts, *words):
    return sum(flops for name, flops in counts.items() if any(word in name for word in words))


@pytest.mark.parametrize("model", ["cnn", "fused_transformer", "plain_transformer"])
def test_both_passes_count_as_in_pytorchs_counter(pytorch, model):
    ours, theirs = flops_by(pytorch[model]), pytorch[model].result
    assert ours["matmul"] == sum_of(theirs, "mm")
    assert ours.get("convolution", 0) == sum_of(theirs, "convolution")
    assert ours.get("attention", 0) == sum_of(theirs, "attention")
    assert ours["optimizer"] > 0


def test_a_grouped_convolutions_weight_gradient_costs_one_forward_pass(pytorch):
    """PyTorch's counter leaves the four groups out of it. The input needs no gradient."""
    ours, theirs = flops_by(pytorch["grouped"], "type"), pytorch["grouped"].result
    assert ours["aten::convolution_backward"] == theirs["aten.convolution"]
    assert theirs["aten.convolution_backward"] == 4 * theirs["aten.convolution"]


def test_causal_attention_counts_half_of_pytorchs_figure(pytorch):
    scenario = pytorch["causal_grouped_query"]
    assert flops_by(scenario)["attention"] == sum(scenario.result.values()) / 2


def test_inputs_are_read_from_their_places_in_pytorchs_signatures(pytorch):
    spellings = {
        "causal": {"is_causal", "custom_mask_type"},
        "offsets": {"cum_seq_q", "cu_seqlens_q"},
        "window": {"window_size", "window_size_left"},
        "gradient": {"grad_out", "grad_out_", "grad_output"},
        "input": {"self"},
        "left": {"self", "mat1", "batch1", "mat"},
        "right": {"mat2", "batch2", "vec", "tensor", "other"},
        "weight": {"mat2"},
        "bias": {"self", "z", "scales"},
        "scales": {"qScaleAndZeros"},
    }
    for operator, (names, _) in SIGNATURES.items():
        real = pytorch["signatures"].result[operator]
        assert len(names) <= len(real)
        for ours, theirs in zip(names, real, strict=False):
            assert ours in ("_", theirs) or theirs in spellings[ours], (operator, ours, theirs)


def test_a_keras_model_counts_as_in_tensorflows_statistics(tensorflow):
    ours, theirs = flops_by(tensorflow["cnn"]), tensorflow["cnn"].result
    assert ours["convolution"] == sum_of(theirs, "Conv")
    assert ours["matmul"] == theirs["MatMul"]


def test_depthwise_batched_and_einsum(tensorflow):
    ours, theirs = flops_by(tensorflow["other_forms"]), tensorflow["other_forms"].result
    assert ours["convolution"] == theirs["DepthwiseConv2dNative"]
    assert ours["matmul"] == theirs["BatchMatMulV2"] + 2 * 4 * 8 * 8 * 6 * 5


@pytest.mark.parametrize("model", ["cnn", "attention"])
def test_a_compiled_step_counts_as_in_xlas_cost_analysis(jax, model):
    rows, theirs = opclock.load(jax[model].logdir).roofline(), jax[model].result
    assert sum(row["flops"] for row in rows) == pytest.approx(theirs["flops"], rel=0.01)
    moved = sum(row["bytes_accessed"] for row in rows)
    assert moved == pytest.approx(theirs["bytes accessed"], rel=0.05)


def test_an_instruction_in_a_loop_counts_each_time_it_ran(jax):
    assert flops_by(jax["loop"])["matmul"] == 5 * 2 * 64 * 256 * 256


def test_onnx_counts_take_in_the_weights(run_scenarios):
    for scenario in run_scenarios("onnx_counts").values():
        rows = by_name(opclock.load(scenario.logdir).roofline("kind"))
        assert {kind: rows[kind]["flops"] for kind in MATRIX_KINDS} == {
            "matmul": 2 * 2 * (256 * 96 + 96 * 10),
            "convolution": 2 * 2 * 3 * 3 * (32 * 8 * 3 * 3 + 32 * 16 * 2 * 2),
            "attention": 2 * 4 * 16 * 16 * 8 * 2,
        }
        elements = (2 * 256 + 256 * 96 + 2 * 96) + (2 * 96 + 96 * 10 + 2 * 10)
        assert rows["matmul"]["bytes_accessed"] == 4 * elements
