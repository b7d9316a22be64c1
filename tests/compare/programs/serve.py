"""Runs a chain of matrix products: as many as the first argument says, with a pause in seconds."""

import sys
import time

import numpy as np
import onnxruntime
from onnx import parser

count, pause = int(sys.argv[1]), float(sys.argv[2])
products = " ".join(f"x{index + 1} = MatMul(x{index}, x0)" for index in range(count))
model = parser.parse_model(
    f'<ir_version: 8, opset_import: ["": 17]> net (float[8,8] x0) => (float[8,8] x{count})'
    f"{{ {products} }}"
)
session = onnxruntime.InferenceSession(model.SerializeToString())
for _ in range(5):
    session.run(None, {"x0": np.ones((8, 8), np.float32)})
    time.sleep(pause)
