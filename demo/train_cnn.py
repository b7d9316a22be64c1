"""Train a small Keras CNN on synthetic images, with opclock's callback."""

import argparse
import os
from typing import Any

import keras
import numpy as np

import opclock.keras

CLASSES = 10
BATCH = 32
SIDE = 32


def build_model() -> Any:
    layers = keras.layers
    images = keras.Input((SIDE, SIDE, 3), name="images")
    x = images
    for block, filters in enumerate((16, 32, 64), start=1):
        x = layers.Conv2D(filters, 3, padding="same", activation="relu", name=f"conv{block}")(x)
        x = layers.MaxPooling2D(name=f"pool{block}")(x)
    x = layers.Flatten(name="flatten")(x)
    x = layers.Dense(128, activation="relu", name="hidden")(x)
    x = layers.Dropout(0.2, name="dropout")(x)
    return keras.Model(images, layers.Dense(CLASSES, name="logits")(x), name="cnn")


def synthetic_data(count: int) -> tuple[Any, Any]:
    """Noisy copies of one pattern per class, so that there is something to learn."""
    random = np.random.default_rng(0)
    patterns = random.normal(size=(CLASSES, SIDE, SIDE, 3))
    labels = random.integers(CLASSES, size=count)
    images = patterns[labels] + random.normal(size=(count, SIDE, SIDE, 3))
    return images.astype(np.float32), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir")
    logdir = parser.parse_args().logdir
    # TensorFlow's default CPU allocator records no memory.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    keras.utils.set_random_seed(0)
    model = build_model()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, metrics=["accuracy"], jit_compile=False)
    images, labels = synthetic_data(24 * BATCH)
    callback = opclock.keras.Callback(logdir, batches=(10, 15))
    model.fit(images, labels, batch_size=BATCH, epochs=2, verbose=2, callbacks=[callback])


if __name__ == "__main__":
    main()
