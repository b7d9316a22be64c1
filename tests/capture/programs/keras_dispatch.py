"""On JAX and PyTorch, Keras 3 reports the ends of batches from worker threads."""

import threading
import time

import keras
import numpy as np
from scenarios import scenario

from opclock.keras import Callback

X = np.ones((40, 8), "float32")
model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(8)])
model.compile("sgd", "mse")


class Late(keras.callbacks.Callback):
    """Holds up the hooks after it, as a device does that the host has run ahead of."""

    async_safe = True

    def __init__(self):
        self.threads = []

    def on_train_batch_end(self, batch, logs=None):
        self.threads.append(threading.current_thread())
        time.sleep(0.02)


@scenario
def known_length(logdir):
    late = Late()
    callbacks = [late, Callback(logdir, (8, 11))]
    model.fit(X, X, 4, epochs=2, verbose=0, validation_data=(X, X), callbacks=callbacks)
    own = late.threads.count(threading.current_thread())
    return {"ends": len(late.threads), "on_the_loops_thread": own}


@scenario
def unknown_length(logdir):
    callback = Callback(logdir, (8, 12))
    model.fit(((X[:4], X[:4]) for _ in range(12)), verbose=0, shuffle=False, callbacks=[callback])


@scenario
def slow_epoch_end(logdir):
    saving = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: time.sleep(1))
    model.fit(X, X, 4, verbose=0, callbacks=[saving, Callback(logdir, (8, 9))])
