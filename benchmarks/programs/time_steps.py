"""Times the training steps of a small model under each recorder in turn, in one framework."""

import json
import logging
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import opclock

ROUNDS, STEPS, SETTLING = 100, 10, 3
Step = Callable[[], object]
Mark = Callable[[int], AbstractContextManager[object]]
Recorder = Callable[[str], AbstractContextManager[Mark]]
"""Given a folder, it yields what to put around each step."""


def in_tensorflow() -> tuple[Step, Recorder]:
    import keras
    import tensorflow as tf

    layers = [keras.layers.Conv2D(16, 3, activation="relu") for _ in range(4)]
    model = keras.Sequential([keras.Input((24, 24, 3)), *layers, keras.layers.Dense(10)])
    optimizer, images = keras.optimizers.Adam(1e-6), tf.random.uniform((16, 24, 24, 3))

    def train() -> object:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(images) - 1))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    @contextmanager
    def own(folder: str) -> Iterator[Mark]:
        with tf.profiler.experimental.Profile(folder):
            yield lambda number: tf.profiler.experimental.Trace("train", step_num=number, _r=1)

    return tf.function(train), own


def in_pytorch() -> tuple[Step, Recorder]:
    import torch

    torch.set_num_threads(1)
    layer = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    model, tokens = torch.nn.TransformerEncoder(layer, 2), torch.randn(8, 32, 64)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-6)

    def train() -> None:
        optimizer.zero_grad()
        model(tokens).square().mean().backward()
        optimizer.step()

    @contextmanager
    def own(folder: str) -> Iterator[Mark]:
        with torch.profiler.profile(record_shapes=True, profile_memory=True):
            yield lambda number: torch.profiler.record_function(f"ProfilerStep#{number}")

    return train, own


def in_jax() -> tuple[Step, Recorder]:
    import jax

    weights, batch = [jax.numpy.eye(256) for _ in range(4)], jax.numpy.ones((256, 256))

    def loss(weights: list[Any], values: Any) -> Any:
        for weight in weights:
            values = jax.numpy.tanh(values @ weight)
        return (values**2).mean()

    @contextmanager
    def own(folder: str) -> Iterator[Mark]:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        with jax.profiler.trace(folder, profiler_options=options):
            yield lambda number: jax.profiler.StepTraceAnnotation("train", step_num=number)

    gradients = jax.jit(jax.grad(loss))
    return lambda: jax.block_until_ready(gradients(weights, batch)), own


def nothing(folder: str) -> AbstractContextManager[Mark]:
    return nullcontext(nullcontext)


@contextmanager
def writing(folder: str, first: int, *, stacks: bool = False) -> Iterator[Mark]:
    with opclock.Writer(folder, steps=(first, first + STEPS), stacks=stacks) as writer:
        yield writer.step


def step_seconds(step: Step, recorder: Recorder) -> float:
    """In the steady state, so without starting the recorder and saving its trace."""
    times = []
    with tempfile.TemporaryDirectory() as folder, recorder(folder) as mark:
        for number in range(STEPS):
            began = time.perf_counter()
            with mark(number):
                step()
            times.append(time.perf_counter() - began)
    return median(times[SETTLING:])


def compare(step: Step, base: Recorder, ours: Recorder) -> tuple[float, float, float]:
    """The base's milliseconds, the median share that ours adds, and its 95% margin."""
    pairs = []
    for turn in range(ROUNDS):
        order = 1 if turn % 2 else -1
        pairs.append([step_seconds(step, it) for it in (base, ours)[::order]][::order])
    theirs, own = np.array(pairs).T
    more = own / theirs - 1
    resampled = np.median(np.random.default_rng(0).choice(more, (2000, ROUNDS)), axis=1)
    return float(np.median(theirs)) * 1000, float(np.median(more)), 2 * float(resampled.std())


def region_ns() -> float:
    """What entering and leaving a region takes in a step that is not profiled."""

    def enter() -> None:
        with opclock.region("region"):
            pass

    return min(timeit.repeat(enter, number=10_000, repeat=20)) * 1e9 / 10_000


def main(framework: str) -> None:
    # It would warn of each run in which nothing is profiled.
    logging.getLogger("opclock").setLevel(logging.ERROR)
    step, own = {"TensorFlow": in_tensorflow, "PyTorch": in_pytorch, "JAX": in_jax}[framework]()
    step_seconds(step, partial(writing, first=0))
    found = {
        "unprofiled": compare(step, nothing, partial(writing, first=10**6)),
        "profiled": compare(step, own, partial(writing, first=0)),
        "stacks": compare(step, partial(writing, first=0), partial(writing, first=0, stacks=True)),
        "region_ns": region_ns(),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
