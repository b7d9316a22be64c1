"""Train the CNN in a loop of its own, with regions and stacks, before and after a fix.

The first run normalises each image row by row, in Python. The second normalises the whole batch.
"""

import argparse
import os
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from train_cnn import BATCH, build_model, synthetic_data

import opclock

STEPS = 16


def normalise_by_row(images: Any) -> Any:
    normalised = np.empty_like(images)
    for index, image in enumerate(images):
        for row, pixels in enumerate(image):
            centred = pixels - pixels.sum() / pixels.size
            normalised[index, row] = centred / ((centred * centred).sum() / pixels.size) ** 0.5
    return normalised


def normalise_batch(images: Any) -> Any:
    centred = images - images.mean(axis=(2, 3), keepdims=True)
    return centred / centred.std(axis=(2, 3), keepdims=True)


def train(logdir: str, normalise: Callable[[Any], Any]) -> None:
    keras.utils.set_random_seed(0)
    model, optimizer = build_model(), keras.optimizers.Adam(name="adam")
    optimizer.build(model.trainable_variables)
    loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    images, labels = synthetic_data(STEPS * BATCH)

    def update(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(labels, model(images, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    compiled_update = tf.function(update)

    @opclock.region("preprocess")
    def load_batch(number: int) -> tuple[Any, Any]:
        batch = slice(number * BATCH, (number + 1) * BATCH)
        return normalise(images[batch]), labels[batch]

    @opclock.region("train")
    def train_step(images: Any, labels: Any) -> float:
        return float(compiled_update(images, labels))

    with opclock.Writer(logdir, steps=(8, 13), stacks=True) as writer:
        for number in range(STEPS):
            with writer.step(number):
                train_step(*load_batch(number))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before")
    parser.add_argument("after")
    arguments = parser.parse_args()
    # TensorFlow's default CPU allocator records no memory.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    train(arguments.before, normalise_by_row)
    train(arguments.after, normalise_batch)


if __name__ == "__main__":
    main()
