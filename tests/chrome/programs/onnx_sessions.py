"""Profiles a model that is fused, branches and has a subgraph, with and without node names."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def build(named):
    def node(op_type, inputs, output, **attributes):
        name = f"/net/{output}/{op_type}" if named else None
        return helper.make_node(op_type, inputs, [output], name, **attributes)

    def value(name, shape=None, dtype=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, dtype, shape)

    def branch(op_type):
        return helper.make_graph(
            [node(op_type, ["joined"], op_type)], op_type, [], [value(op_type)]
        )

    nodes = [
        node("Constant", [], "bias", value=numpy_helper.from_array(np.ones(3, "f"))),
        node("Sin", ["x"], "wide"),
        node("MatMul", ["x", "weight"], "product"),
        node("Add", ["product", "bias"], "sum"),
        node("Relu", ["sum"], "active"),
        node("Sin", ["active"], "narrow"),
        node("Concat", ["wide", "narrow"], "joined", axis=1),
        node("If", ["flag"], "y", then_branch=branch("Abs"), else_branch=branch("Neg")),
    ]
    inputs = [value("x", ["batch", 4]), value("flag", [], TensorProto.BOOL)]
    weights = [numpy_helper.from_array(np.ones((4, 3), "f"), "weight")]
    graph = helper.make_graph(nodes, "net", inputs, [value("y")], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


for name in ("named", "unnamed"):
    folder = Path(sys.argv[1], name)
    folder.mkdir()
    model = build(name == "named").SerializeToString()
    (folder / "original.onnx").write_bytes(model)
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.intra_op_num_threads = 1
    options.profile_file_prefix = str(folder / "profile")
    options.optimized_model_filepath = str(folder / "saved.onnx")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    for _ in range(3):
        session.run(None, {"x": np.ones((2, 4), "f"), "flag": np.array(True)})
    Path(session.end_profiling()).rename(folder / "profile.json")
