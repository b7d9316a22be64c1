"""One of two processes of a JAX job. Arguments: the log directory, a port and the rank."""

import sys

import jax
import jax.numpy as jnp

import opclock

logdir, port, rank = sys.argv[1:]
address = f"127.0.0.1:{port}"
# Without collectives, nothing listens beyond the loopback address.
jax.config.update("jax_cpu_collectives_implementation", None)
jax.distributed.initialize(address, 2, int(rank), coordinator_bind_address=address)
step = jax.jit(lambda x: jnp.tanh(x @ x))
x = jnp.ones((8, 8))
with opclock.Writer(logdir, (1, 2)) as writer:
    for number in range(4):
        with writer.step(number):
            x = step(x)
