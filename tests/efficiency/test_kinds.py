import pytest

from built import Built
from opclock.model.events import Kind
from opclock.model.operators import Operator


@pytest.mark.parametrize(
    ("format", "op_type", "kind"),
    [
        ("kineto", "aten::linear", "matmul"),
        ("kineto", "aten::_scaled_mm", "matmul"),
        ("kineto", "aten::flatten_dense_tensors", "layout"),
        ("kineto", "aten::embedding_dense_backward", "embedding"),
        ("kineto", "_C::rotary_embedding", "elementwise"),
        ("kineto", "_C::fused_add_rms_norm", "normalization"),
        ("kineto", "aten::linalg_vector_norm", "reduction"),
        ("kineto", "aten::select", "layout"),
        ("kineto", "triton_poi_fused_convolution_relu_3", "elementwise"),
        ("kineto", "triton_tem_fused_addmm_relu_0", "matmul"),
        ("kineto", "c10d::broadcast_", "communication"),
        ("kineto", "vllm::moe_forward", "other"),
        ("tf-xplane", "Select", "elementwise"),
        ("tf-xplane", "_MklNativeFusedMatMul", "matmul"),
        ("tf-xplane", "Conv2DBackpropInput", "convolution"),
        ("tf-xplane", "BiasAddGrad", "reduction"),
        ("tf-xplane", "ResourceApplyAdam", "optimizer"),
        ("tf-xplane", "VarHandleOp", "other"),
        ("xplane", "dot fusion", "matmul"),
        ("xplane", "__cudnn$convForward", "convolution"),
        ("xplane", "reduce-scatter", "communication"),
        ("xplane", "loop fusion", "elementwise"),
        ("onnxruntime", "Sum", "elementwise"),
        ("onnxruntime", "MultiHeadAttention", "attention"),
        ("mxnet", "_backward_FullyConnected", "matmul"),
    ],
)
def test_a_type_has_its_kind(format, op_type, kind):
    built = Built()
    built.recording.format = format
    built.op("node", 0, 10, op_type=op_type)
    assert [row["name"] for row in built.run().ops("kind")] == [kind]


def test_arithmetic_inside_an_optimizer_is_the_optimizer():
    built = Built()
    for start, op_type in enumerate(["Mul", "MatMul"]):
        operator = Operator(op_type, op_type, phase="optimizer")
        built.event(op_type, start * 10, start * 10 + 5, Kind.OPERATOR, op=operator)
    assert {row["name"] for row in built.run().ops("kind")} == {"optimizer", "matmul"}
