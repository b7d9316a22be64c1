import sys
import threading
import time

import keras
import numpy as np
import tensorflow as tf

import opclock

asked = threading.Semaphore(0)


def batches():
    for _ in range(8):
        # Only once its step has begun, or a batch could be ready before the profiler is.
        assert asked.acquire(timeout=120)
        time.sleep(0.3)
        yield np.ones((4, 3), np.float32), np.ones((4, 1), np.float32)


specs = (tf.TensorSpec((4, 3)), tf.TensorSpec((4, 1)))
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(
    tf.data.Dataset.from_generator(batches, output_signature=specs),
    callbacks=[
        opclock.keras.Callback(sys.argv[1], batches=(3, 6)),
        keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: asked.release()),
    ],
    verbose=0,
)
