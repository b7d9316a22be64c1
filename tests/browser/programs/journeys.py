"""Records a Keras model before and after a fix, and the demo's detector, poorly partitioned."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "demo"))

import emulator
from run_detector import record


def train(logdir, filters):
    import keras
    import numpy as np

    from opclock.keras import Callback

    layers = [
        keras.Input((24, 24, 3)),
        keras.layers.Conv2D(32, 1, name="stem"),
        keras.layers.Conv2D(filters, 9, padding="same", name="wide"),
        keras.layers.GlobalAveragePooling2D(name="pool"),
        keras.layers.Dense(1, name="head"),
    ]
    model = keras.Sequential(layers, name="net")
    model.compile("sgd", "mse", jit_compile=False)
    images = np.random.default_rng(0).normal(size=(32, 24, 24, 3)).astype("float32")
    model.fit(images, np.zeros(32), 4, verbose=0, callbacks=[Callback(logdir, batches=(2, 7))])


if __name__ == "__main__":
    folder, device = Path(sys.argv[1]), emulator.Emulator()
    import detector

    train(folder / "keras" / "before", 256)
    train(folder / "keras" / "after", 1)
    record(device, folder / "detector", detector.poor_calls(detector.build()))
    device.close()
