"""Runs a session in a function, which drops it. The batch grows by one row in each run."""

import numpy as np
import onnx.parser
import onnxruntime

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[N, 2] x) => (float[N, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
    [project] h = MatMul(x, w)
    [squash] y = Tanh(h)
}
"""


def main():
    model = onnx.parser.parse_model(MODEL).SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    for run in range(16):
        print(session.run(None, {"x": random.random((run + 1, 2), np.float32)})[0].sum())


main()
