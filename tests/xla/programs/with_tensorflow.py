import jax.numpy as jnp
import tensorflow as tf
from scenarios import scenario
from small_model import fit

import opclock


def loop(logdir, function):
    with opclock.Writer(logdir, (1, 2)) as writer:
        for number in range(3):
            with writer.step(number):
                function()


@tf.function(jit_compile=True)
def inner(x):
    with tf.name_scope("block"):
        return tf.tanh(x @ x)


@scenario
def inside_a_graph(logdir):
    loop(logdir, tf.function(lambda: tf.reduce_sum(inner(tf.random.normal((32, 32))))))


@scenario
def keras_fit(logdir):
    fit(logdir)


@scenario
def jax_beside_tensorflow(logdir):
    x = jnp.ones((32, 32))
    loop(logdir, lambda: jnp.tanh(x))
