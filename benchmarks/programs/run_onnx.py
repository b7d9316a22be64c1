"""Runs an ONNX model a few times, for ``ab_accuracy.py``. It knows nothing of opclock."""

import sys

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
feed = {tensor.name: np.ones(tensor.shape, np.float32) for tensor in session.get_inputs()}
for _ in range(35):
    session.run(None, feed)
