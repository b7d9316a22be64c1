import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

os.environ.update(KERAS_BACKEND="jax", XLA_FLAGS="--xla_force_host_platform_device_count=2")

import jax
import jax.numpy as jnp
import numpy as np
from scenarios import scenario

import opclock
from opclock.capture.jax import JaxBackend


def a_worker_is_running():
    """As Linux tells it. A thread that waits for a core counts as running."""
    for thread in Path("/proc/self/task").glob("*/stat"):
        with suppress(OSError):
            name, _, fields = thread.read_text().rpartition(") ")
            if "XLA" in name and fields.startswith("R"):
                return True
    return False


def wait_for_end_markers(backend, wait=JaxBackend.wait):
    """Workers mark their last instructions after the results are ready, however busy the cores."""
    wait(backend)
    while a_worker_is_running():
        time.sleep(0.001)


JaxBackend.wait = wait_for_end_markers


def loss(weights, x):
    with jax.named_scope("encoder"):
        x = jax.nn.relu(jax.lax.conv(x, weights["kernel"], (1, 1), "SAME")).reshape(len(x), -1)
    with jax.named_scope("rnn"):
        x, _ = jax.lax.scan(lambda x, _: (jnp.tanh(x @ weights["matrix"]), None), x, length=3)
    return (x**2).mean()


def train(weights, x):
    return jax.tree.map(lambda w, g: w - 0.1 * g, weights, jax.grad(loss)(weights, x))


train = jax.jit(train, donate_argnums=0)


def loop(logdir, steps, in_step=lambda number: None):
    """It never waits for a result, so the device falls behind."""
    weights = {"kernel": jnp.full((4, 3, 3, 3), 0.1), "matrix": jnp.eye(256)}
    x = jnp.ones((64, 3, 8, 8))
    with opclock.Writer(logdir, steps) as writer:
        for number in range(8):
            with writer.step(number):
                weights = train(weights, x)
                in_step(number)
    return float(weights["kernel"].sum())


def times_by_jax(logdir):
    """Each instruction's time up to its end marker, as JAX's own decoder reads the file."""
    (path,) = logdir.rglob("*.xplane.pb")
    profile = jax.profiler.ProfileData.from_file(str(path))
    lines = profile.find_plane_with_name("/host:CPU").lines
    events = [(event, dict(event.stats)) for line in lines for event in line.events]
    ends = {stats["_c"]: it.start_ns for it, stats in events if it.name.startswith("end: ")}
    times = Counter()
    for it, stats in events:
        if "hlo_op" in stats:
            times[it.name] += max(it.end_ns, ends[stats["_p"]]) - it.start_ns
    return times


@scenario
def own_loop(logdir):
    results = [loop(logdir, (3, 5)), loop(logdir.with_name("unprofiled"), 0)]
    return {"results": results, "times": times_by_jax(logdir)}


@scenario
def other_profiler_first(logdir):
    with jax.profiler.trace(logdir.with_name("theirs_first")):
        loop(logdir, (3, 5))


@scenario
def other_profiler_second(logdir):
    theirs = logdir.with_name("theirs_second")
    loop(logdir, (3, 5), lambda number: number == 4 and jax.profiler.start_trace(theirs))
    jax.profiler.stop_trace()


@scenario
def two_devices(logdir):
    mesh = jax.sharding.Mesh(jax.devices(), ("batch",))
    by_rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("batch"))
    x = jax.device_put(np.ones((64, 64), "f"), by_rows)

    @jax.jit
    def spread(x):
        return jnp.tanh(x).sum()

    with opclock.Writer(logdir, (1, 3)) as writer:
        for number in range(4):
            with writer.step(number):
                spread(x).block_until_ready()


@scenario
def keras_fit(logdir):
    from small_model import fit

    fit(logdir)
