"""Records a Keras model of two branches before and after a change, for ``whatif_accuracy.py``."""

import sys
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import opclock
import opclock.keras

WIDTH, BATCH = 256, 512
PROFILED = range(3, 9)
HIDDEN = {
    "keras": (4096, 2048),
    "keras-long-branch": (1024, 2048),
    "keras-short-branch": (4096, 512),
}
READING_S = {"keras-fit": 0.040, "keras-fit-loader": 0.020}


def branched(hidden: tuple[int, int]) -> Any:
    """The executor runs the two branches side by side."""
    inputs = keras.Input((WIDTH,))
    branches = [
        keras.Sequential(
            [keras.layers.Dense(size, "relu", name="up"), keras.layers.Dense(WIDTH, name="down")],
            name=name,
        )(inputs)
        for name, size in zip(("long", "short"), hidden, strict=True)
    ]
    return keras.Model(inputs, keras.layers.Add()(branches), name="net")


def slow_batches(reading_s: float) -> Any:
    """Read on demand, with no prefetching."""
    batch = np.ones((BATCH, WIDTH), np.float32)

    def read(_: int) -> Any:
        time.sleep(reading_s)
        return batch

    def pair(index: Any) -> Any:
        return (tf.ensure_shape(tf.numpy_function(read, [index], tf.float32), batch.shape),) * 2

    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return tf.data.Dataset.range(PROFILED.stop + 1).map(pair).with_options(options)


def main(folder: Path, rounds: int) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(2)
    batch = tf.ones((BATCH, WIDTH))
    serving = {name: tf.function(branched(hidden)) for name, hidden in HIDDEN.items()}
    trained = branched((512, 512))
    trained.compile("sgd", "mse", jit_compile=False)
    for number in range(rounds):
        for name, serve in serving.items():
            with opclock.Writer(folder / name / str(number), steps=PROFILED) as writer:
                for count in range(PROFILED.stop + 1):
                    with writer.step(count):
                        serve(batch).numpy()
        for name, reading_s in READING_S.items():
            callback = opclock.keras.Callback(folder / name / str(number), batches=PROFILED)
            trained.fit(slow_batches(reading_s), callbacks=[callback], verbose=0, shuffle=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
