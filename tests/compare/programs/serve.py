"""Runs a model five times, with a pause of some seconds after each."""

import sys
import time

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
for _ in range(5):
    session.run(None, {"x0": np.ones((8, 8), np.float32)})
    time.sleep(float(sys.argv[2]))
