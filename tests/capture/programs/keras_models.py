from unittest.mock import patch

import keras
import numpy as np
import tensorflow as tf
from scenarios import scenario

from opclock.keras import Callback

BATCH = 16
random = np.random.default_rng(0)
X = random.normal(size=(10 * BATCH, 24, 24, 3)).astype("float32")
Y = random.normal(size=(10 * BATCH, 4)).astype("float32")


def make_cnn(keras=keras, optimizer="sgd", **options):
    keras.utils.set_random_seed(0)
    layers = [
        keras.Input(X.shape[1:]),
        keras.layers.Conv2D(16, 3, activation="relu", name="conv1"),
        keras.layers.Conv2D(16, 3, activation="relu", name="conv2"),
        keras.layers.Flatten(),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(4),
    ]
    model = keras.Sequential(layers, name="cnn")
    model.compile(optimizer, "mse", jit_compile=False, **options)
    return model


def fit(model, *callbacks, **options):
    history = model.fit(
        X, Y, BATCH, epochs=2, verbose=0, shuffle=False, callbacks=list(callbacks), **options
    )
    return history.history["loss"]


@scenario
def unprofiled(logdir):
    return fit(make_cnn(optimizer="adam"))


@scenario
def cnn(logdir):
    return fit(make_cnn(optimizer="adam"), Callback(logdir))


@scenario
def four_per_execution(logdir):
    fit(make_cnn(steps_per_execution=4), Callback(logdir))
    fit(make_cnn(steps_per_execution=4), Callback(logdir / "last", (14, 19)))


model = make_cnn()


@scenario
def across_epochs(logdir):
    callback = Callback(logdir, (8, 11))
    fit(model, callback, validation_data=(X, Y))
    model.evaluate(X, Y, BATCH, verbose=0, callbacks=[callback])
    model.predict(X, BATCH, verbose=0, callbacks=[callback])


@scenario
def unknown_length(logdir):
    data = tf.data.Dataset.from_tensor_slices((X, Y)).batch(BATCH).filter(lambda x, y: True)
    model.fit(data, verbose=0, shuffle=False, callbacks=[Callback(logdir, (8, 12))])


@scenario
def beside_tensorboard(logdir):
    theirs = keras.callbacks.TensorBoard(str(logdir / "theirs"), profile_batch=(3, 6))
    return fit(model, theirs, Callback(logdir, (1, 3), every=10))


@scenario
def interrupted(logdir):
    def interrupt(batch, logs):
        if batch == 3:
            raise KeyboardInterrupt

    callback = Callback(logdir, (2, 5))
    try:
        fit(model, keras.callbacks.LambdaCallback(on_train_batch_end=interrupt), callback)
    except KeyboardInterrupt:
        model.evaluate(X, Y, BATCH, verbose=0, callbacks=[callback])
        return "passed through"


@scenario
def keras_2(logdir):
    import tf_keras

    fit(make_cnn(tf_keras, steps_per_execution=2), Callback(logdir), validation_data=(X, Y))


@scenario
def keras_2_waits(logdir):
    """How often Keras 2 waits for a batch's results, without the callback and with it."""
    import tf_keras
    from tf_keras.src.utils import tf_utils

    counts = []
    for callbacks in ([], [Callback(logdir)]):
        wait = tf_utils.sync_to_numpy_or_python_type
        with patch.object(tf_utils, "sync_to_numpy_or_python_type", wraps=wait) as counted:
            fit(make_cnn(tf_keras), *callbacks)
        counts.append(counted.call_count)
    return counts
