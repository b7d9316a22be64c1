import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from scenarios import scenario

import opclock

WEIGHTS = {"grouped": (32, 8, 3, 3), "up": (32, 16, 2, 2), "gemm": (96, 256), "matmul": (96, 10)}
NODES = [
    helper.make_node("Conv", ["x", "grouped"], ["a"], "conv", group=2, strides=[2, 2]),
    helper.make_node("ConvTranspose", ["a", "up"], ["b"], "deconv"),
    helper.make_node("Flatten", ["b"], ["c"], "flatten"),
    helper.make_node("Gemm", ["c", "gemm"], ["d"], "first", transB=1),
    helper.make_node("Relu", ["d"], ["e"], "relu"),
    helper.make_node("MatMul", ["e", "matmul"], ["y"], "second"),
    helper.make_node("Attention", ["q", "q", "q"], ["z"], "attend", is_causal=1),
]
FEED = {"x": np.ones((2, 16, 8, 8), np.float32), "q": np.ones((2, 4, 16, 8), np.float32)}
MODEL = helper.make_model(
    helper.make_graph(
        NODES,
        "model",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, FEED[name].shape) for name in FEED],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "yz"],
        [numpy_helper.from_array(np.ones(WEIGHTS[name], np.float32), name) for name in WEIGHTS],
    ),
    opset_imports=[helper.make_opsetid("", 23)],
    ir_version=10,
).SerializeToString()


@scenario
def as_written(logdir):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with opclock.profile_onnx(logdir, MODEL, options) as session:
        session.run(None, FEED)


@scenario
def optimized(logdir):
    with opclock.profile_onnx(logdir, MODEL) as session:
        session.run(None, FEED)
