"""The same loop in TensorFlow or JAX, as FRAMEWORK says."""

import os
import time

import numpy as np
from scenarios import scenario

import opclock

INPUTS = np.ones((256, 256), np.float32)

if os.environ["FRAMEWORK"] == "jax":
    import jax

    annotation = jax.profiler.TraceAnnotation
    model = jax.jit(lambda inputs: jax.numpy.tanh(inputs @ inputs))
else:
    import tensorflow as tf

    annotation = tf.profiler.experimental.Trace
    model = tf.function(lambda inputs: tf.tanh(inputs @ inputs))


def tokenize():
    time.sleep(0.02)


def predict():
    return np.asarray(model(INPUTS))


def run(logdir, *, slow, **options):
    with opclock.Writer(logdir, steps=(1, 4), **options) as writer:
        for number in range(6):
            with writer.step(number):
                if slow:
                    with opclock.region("load:text"), annotation("by the framework"):
                        tokenize()
                with opclock.region("predict"):
                    predict()


@scenario
def healthy(logdir):
    run(logdir, slow=False, stacks=True)


@scenario
def slow(logdir):
    run(logdir, slow=True, stacks=True)


@scenario
def slow_regions(logdir):
    run(logdir, slow=True)
