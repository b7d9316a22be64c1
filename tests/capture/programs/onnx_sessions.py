from unittest.mock import patch

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from scenarios import scenario

import opclock

WEIGHTS = np.random.default_rng(0).random((256, 256), np.float32)
FEED = {"x": np.ones((4, 256), np.float32)}
MODEL = helper.make_model(
    helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "w"], ["product"], "dense/MatMul"),
            helper.make_node("Add", ["product", "b"], ["sum"], "dense/Add"),
            helper.make_node("Relu", ["sum"], ["active"], "dense/Relu"),
            helper.make_node("Mul", ["active", "x"], ["gated"]),
            helper.make_node("Softmax", ["gated"], ["y"], "head/Softmax"),
        ],
        "model",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [4, 256])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [4, 256])],
        [numpy_helper.from_array(WEIGHTS, "w"), numpy_helper.from_array(WEIGHTS[0], "b")],
    ),
    opset_imports=[helper.make_opsetid("", 17)],
    ir_version=8,
).SerializeToString()
EXPECTED = onnxruntime.InferenceSession(MODEL).run(None, FEED)[0]


def is_right(session):
    return bool((session.run(None, FEED)[0] == EXPECTED).all())


@scenario
def three_runs(logdir):
    with opclock.profile_onnx(logdir, MODEL, providers=["CPUExecutionProvider"]) as session:
        during = [is_right(session) for _ in range(3)]
    return [*during, is_right(session)]


@scenario
def own_options(logdir):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with opclock.profile_onnx(logdir, MODEL, options) as session:
        session.run(None, FEED)
    return [options.enable_profiling, options.optimized_model_filepath]


@scenario
def model_not_saved(logdir):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(logdir / "missing" / "model.onnx")
    with opclock.profile_onnx(logdir, MODEL, options) as session:
        return is_right(session)


@scenario
def raising(logdir):
    try:
        with opclock.profile_onnx(logdir, MODEL) as session:
            session.run(None, FEED)
            raise KeyError("mine")
    except KeyError as error:
        return error.args


@scenario
def unwritable(logdir):
    logdir.write_text("a file")
    with opclock.profile_onnx(logdir, MODEL) as session:
        return is_right(session)


@scenario
def directml(logdir):
    """DirectML is for Windows, so a CPU session stands in, and only claims to have it."""

    class Session(onnxruntime.InferenceSession):
        def get_providers(self):
            return ["DmlExecutionProvider", *super().get_providers()]

    with (
        patch.object(onnxruntime, "InferenceSession", Session),
        opclock.profile_onnx(logdir, MODEL) as session,
    ):
        return [is_right(session), session.get_session_options().optimized_model_filepath]
