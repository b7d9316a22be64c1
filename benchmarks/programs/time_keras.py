"""Times the batches of Keras's ``fit`` with and without the callback, on ``KERAS_BACKEND``."""

import json
import logging
import tempfile
import time
from typing import Any

import keras
import numpy as np

from opclock.keras import Callback

ROUNDS, BATCHES, BATCH = 60, 20, 16


def hook_seconds(folder: str, model: Any, batches: int = 20_000) -> float:
    """The callback's own CPU time for a batch, which is too small to show in a batch's noise."""
    callback = Callback(folder, 10**6)
    callback.set_model(model)
    callback.on_train_begin()
    began = time.thread_time()
    for batch in range(batches):
        callback.on_train_batch_begin(batch)
        callback.on_train_batch_end(batch)
    callback.on_train_end()
    return (time.thread_time() - began) / batches


def main() -> None:
    # It would warn of each run in which nothing is profiled.
    logging.getLogger("opclock").setLevel(logging.ERROR)
    layers = [keras.layers.Conv2D(16, 3, activation="relu") for _ in range(4)]
    model = keras.Sequential([keras.Input((24, 24, 3)), *layers, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(1e-6), "mse")
    images = np.random.default_rng(0).random((BATCHES * BATCH, 24, 24, 3), np.float32)
    targets = np.ones((len(images), 16, 16, 1), np.float32)

    def batch_seconds(callbacks: list[Any]) -> tuple[float, float]:
        """Wall time and CPU time."""
        wall, cpu = time.perf_counter(), time.process_time()
        model.fit(images, targets, BATCH, verbose=0, shuffle=False, callbacks=callbacks)
        return (time.perf_counter() - wall) / BATCHES, (time.process_time() - cpu) / BATCHES

    batch_seconds([])
    pairs = []
    with tempfile.TemporaryDirectory() as folder:
        sides: list[list[Any]] = [[], [Callback(folder, 10**6)]]
        for turn in range(ROUNDS):
            order = 1 if turn % 2 else -1
            pairs.append([batch_seconds(side) for side in sides[::order]][::order])
        found: dict[str, object] = {"hooks_us": hook_seconds(folder, model) * 1e6}
    for clock, (without, recorded) in zip(("wall", "cpu"), np.array(pairs).T, strict=True):
        more = recorded / without - 1
        resampled = np.median(np.random.default_rng(0).choice(more, (2000, ROUNDS)), axis=1)
        found[clock] = np.median(without) * 1000, np.median(more), 2 * resampled.std()
    print(json.dumps(found))


if __name__ == "__main__":
    main()
