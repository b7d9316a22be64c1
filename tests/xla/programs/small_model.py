import keras
import numpy as np

import opclock.keras


def fit(logdir):
    layers = [
        keras.Input((8, 8, 3)),
        keras.layers.Conv2D(4, 3, activation="relu", name="conv"),
        keras.layers.Flatten(),
        keras.layers.Dense(10, name="head"),
    ]
    model = keras.Sequential(layers, name="net")
    model.compile("adam", "mse", jit_compile=True)
    data = np.ones((96, 8, 8, 3), "f"), np.ones((96, 10), "f")
    model.fit(*data, batch_size=16, verbose=0, callbacks=[opclock.keras.Callback(logdir, (2, 4))])
