"""Records a compiled training step, and returns the FLOPs of XLA's own cost analysis."""

import jax
import jax.numpy as jnp
from scenarios import scenario

import opclock


def counted(logdir, function, *inputs):
    step = jax.jit(function)
    with opclock.Writer(logdir, 1) as writer:
        for number in range(2):
            with writer.step(number):
                jax.block_until_ready(step(*inputs))
    return step.lower(*inputs).compile().cost_analysis()


@scenario
def cnn(logdir):
    def loss(weights, images):
        features = jax.nn.relu(jax.lax.conv(images, weights[0], (1, 1), "SAME"))
        features = jax.nn.relu(jax.lax.conv(features, weights[1], (2, 2), "VALID"))
        return ((features.reshape(8, -1) @ weights[2]) ** 2).mean()

    weights = [jnp.ones(shape) for shape in ((16, 3, 3, 3), (32, 16, 3, 3), (32 * 7 * 7, 64))]
    return counted(logdir, jax.grad(loss), weights, jnp.ones((8, 3, 16, 16)))


@scenario
def attention(logdir):
    def loss(weights, tokens):
        query, key, value = ((tokens @ matrix).reshape(4, 64, 2, 128) for matrix in weights)
        return (jax.nn.dot_product_attention(query, key, value) ** 2).mean()

    return counted(logdir, jax.grad(loss), [jnp.ones((256, 256))] * 3, jnp.ones((4, 64, 256)))


@scenario
def loop(logdir):
    def repeated(matrix, rows):
        return jax.lax.scan(lambda rows, _: (rows @ matrix, None), rows, length=5)[0]

    return counted(logdir, repeated, jnp.eye(256), jnp.ones((64, 256)))
