"""Predicts, fits with validation, and evaluates."""

import keras
import numpy as np

keras.utils.set_random_seed(0)
inputs, targets = np.random.rand(48, 8), np.random.rand(48, 1)
layers = [keras.layers.Dense(16, name="hidden"), keras.layers.Dropout(0.2), keras.layers.Dense(1)]
model = keras.Sequential([keras.Input((8,)), *layers])
model.compile("sgd", "mse")
model.predict(inputs, batch_size=2, verbose=0)
history = model.fit(inputs, targets, 4, epochs=2, validation_data=(inputs, targets), verbose=0)
print(history.history, model.evaluate(inputs, targets, batch_size=2, verbose=0))
