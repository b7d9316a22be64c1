import jax
import jax.numpy as jnp
from scenarios import scenario

import opclock


def train(weights, x):
    gradient = jax.grad(lambda w: (jnp.tanh(jnp.tanh(x @ w) @ w) ** 2).sum())(weights)
    return weights - 0.1 * gradient, x.sum(0)


@scenario
def donating(logdir):
    weights, x = jnp.eye(64), jnp.ones((256, 64))
    compiled = jax.jit(train, donate_argnums=0).lower(weights, x).compile()
    with opclock.Writer(logdir, (1, 2)) as writer:
        for step in range(3):
            with writer.step(step):
                weights, _ = compiled(weights, x)
    stated = compiled.memory_analysis()
    return {
        "argument_bytes": stated.argument_size_in_bytes,
        "output_bytes": stated.output_size_in_bytes - stated.alias_size_in_bytes,
        "temporary_bytes": stated.temp_size_in_bytes,
    }
