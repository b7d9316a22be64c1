"""Records runs of a small Keras model in one process, for ``gate_accuracy.py``."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import opclock

WIDTH, BATCH = 128, 256
PROFILED = range(3, 13)
# The doubled layer is not the largest, so that ranking by size alone would not find it.
HIDDEN = {
    "same": (512, 384, 896, 256),
    "layer": (512, 768, 896, 256),
    "all": (1024, 768, 1792, 512),
}


class Block(keras.layers.Layer):  # type: ignore[misc]
    """Its cost is proportional to ``hidden``, and its neighbours' does not depend on it."""

    def __init__(self, hidden: int, name: str) -> None:
        super().__init__(name=name)
        self.up = self.add_weight((WIDTH, hidden))
        self.down = self.add_weight((hidden, WIDTH))

    def call(self, inputs: Any) -> Any:
        return tf.matmul(tf.nn.relu(tf.matmul(inputs, self.up)), self.down)


def training_step(hidden: tuple[int, ...]) -> Any:
    blocks = [Block(size, f"block{index}") for index, size in enumerate(hidden)]
    model = keras.Sequential([keras.Input((WIDTH,)), *blocks], name="net")
    optimizer = keras.optimizers.SGD(1e-4)
    optimizer.build(model.trainable_variables)

    def step(batch: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(batch) - batch))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    return tf.function(step)


def main(folder: Path, rounds: int) -> None:
    batch = tf.constant(np.random.default_rng(0).normal(size=(BATCH, WIDTH)), tf.float32)
    steps = {variant: training_step(hidden) for variant, hidden in HIDDEN.items()}
    for number in range(rounds):
        for variant, step in steps.items():
            with opclock.Writer(folder / variant / str(number), steps=PROFILED) as writer:
                for count in range(PROFILED.stop):
                    with writer.step(count):
                        step(batch).numpy()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
