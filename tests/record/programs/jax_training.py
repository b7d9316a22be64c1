"""Calls one jit function to set up, and two in its loop."""

from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, donate_argnums=0)
def train_step(weights, inputs):
    loss, gradient = jax.value_and_grad(lambda w: jnp.tanh(inputs @ w).var())(weights)
    return weights - 0.1 * gradient, loss


class Metrics:
    @partial(jax.jit, static_argnums=0)
    def rounded(self, loss):
        return loss.round(6)


key, metrics = jax.random.key(0), Metrics()
weights = jax.jit(lambda key: jax.random.normal(key, (64, 64)))(key)
inputs = jnp.arange(32 * 64.0).reshape(32, 64) / 1e4
print(len(train_step.lower(weights, inputs).as_text()))
for _ in range(20):
    weights, loss = train_step(weights, inputs)
    print(metrics.rounded(loss))
