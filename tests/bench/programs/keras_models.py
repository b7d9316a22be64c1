"""Runs on each of Keras's back ends."""

import keras
import numpy as np
from keras import layers
from scenarios import scenario
from summaries import QUICK, summarised

from opclock import bench

X, Y = np.ones((2, 4), "float32"), np.array([1, 2])


def make_model():
    inputs = keras.Input((4,))
    x = layers.Dense(3, name="dense")(inputs)
    block = [layers.BatchNormalization(name="norm"), layers.Dropout(0.5, name="drop")]
    return keras.Model(inputs, x + keras.Sequential(block, name="block")(x), name="net")


@scenario
def keras_training(logdir):
    model = make_model()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.1, momentum=0.9), loss)
    model.train_on_batch(X, Y)

    def state():
        return [np.array(it.numpy()) for it in (*model.variables, *model.optimizer.variables)]

    before = state()
    profile = bench.profile_model(model, X, logdir=logdir, **QUICK)
    identical = all(map(np.array_equal, before, state()))
    return summarised(profile) | {"identical": identical, "waited": profile.forward.waited_for}
