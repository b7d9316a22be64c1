import contextlib
import json
import os
import sys
from unittest.mock import patch

import tensorflow as tf
from scenarios import scenario

import opclock


def make_step(scope="layer"):
    """Its stateful random op would replay if profiling rebuilt the function."""
    tf.random.set_seed(1)
    weights = tf.Variable(tf.random.normal((64, 64)))

    @tf.function
    def step():
        with tf.GradientTape() as tape, tf.name_scope(scope):
            loss = tf.reduce_mean(tf.tanh(tf.random.uniform((8, 64)) @ weights) ** 2)
        weights.assign_sub(tape.gradient(loss, weights))
        return loss

    return step


def train(writer=None, step=None, after_step=lambda number: None):
    step = step or make_step()
    losses = []
    with writer or contextlib.nullcontext():
        for number in range(12):
            with writer.step(number) if writer else contextlib.nullcontext():
                losses.append(float(step()))
            after_step(number)
    return losses


@scenario
def configured_after_the_writer(logdir):
    with opclock.Writer(logdir):
        tf.config.threading.set_inter_op_parallelism_threads(2)
    return tf.config.threading.get_inter_op_parallelism_threads()


@scenario
def unprofiled(logdir):
    return train()


@scenario
def periodic(logdir):
    return train(opclock.Writer(logdir, (2, 3), every=5))


@scenario
def already_run(logdir):
    step = make_step("never_seen")
    first = float(step())
    return [first, *train(opclock.Writer(logdir, (2, 3)), step)][:-1]


@scenario
def eager(logdir):
    x = tf.ones((32, 32))
    with opclock.Writer(logdir) as writer:
        for number in range(5000, 5020):
            with writer.step(number):
                tf.nn.relu(x @ x)


@scenario
def retraced(logdir):
    @tf.function
    def function(x):
        for _ in range(4):
            x = tf.sin(x) * x
        return tf.tanh(x @ tf.transpose(x), name="gram")

    with opclock.Writer(logdir, 3) as writer:
        for number, rows in enumerate((3, 5, 7, 5)):
            x = tf.ones((rows, 4))
            with writer.step(number):
                function(x)


@scenario
def other_profiler_first(logdir):
    tf.profiler.experimental.start(str(logdir / "theirs"))
    losses = train(opclock.Writer(logdir, (2, 3), every=5))
    tf.profiler.experimental.stop()
    return losses


@scenario
def other_profiler_second(logdir):
    def profile(number):
        if number == 2:
            tf.profiler.experimental.start(str(logdir / "theirs"))
        if number == 4:
            tf.profiler.experimental.stop()

    return train(opclock.Writer(logdir, (2, 3), every=5), after_step=profile)


@scenario
def full_disk(logdir):
    if sys.platform == "win32":
        return None
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    step = make_step()
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        return train(opclock.Writer(logdir, (2, 3), every=5), step)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@scenario
def exception(logdir):
    step = make_step()
    try:
        with opclock.Writer(logdir, (1, 5)) as writer:
            for number in range(6):
                with writer.step(number):
                    step()
                    if number == 2:
                        raise KeyError("the user's")
    except KeyError as error:
        return error.args[0]


@scenario
def workers(logdir):
    cluster = {"worker": ["localhost:1", "localhost:2"], "chief": ["localhost:3"]}
    for job, index in (("chief", 0), ("worker", 1)):
        config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
        with patch.dict(os.environ, TF_CONFIG=config):
            train(opclock.Writer(logdir, (2, 3)))


@scenario
def asynchronous(logdir):
    """Eager operators are queued, as those of a GPU are."""
    x = tf.ones((400, 400))
    tf.config.experimental.set_synchronous_execution(False)
    with opclock.Writer(logdir, (2, 3)) as writer:
        for number in range(5):
            with writer.step(number):
                for _ in range(5):
                    tf.matmul(x, x)
    tf.config.experimental.set_synchronous_execution(True)


def make_graph():
    with tf.Graph().as_default() as graph:
        x = tf.random.uniform((64, 64))
        return graph, tf.matmul(x, x, name="product")


@scenario
def session(logdir):
    graph, product = make_graph()
    runner = tf.compat.v1.Session(graph=graph)
    traced = []
    with opclock.Writer(logdir, (2, 3)) as writer:
        for number in range(6):
            with writer.step(number) as step:
                arguments = step.session_kwargs()
                runner.run(product, **arguments)
                runner.run(product, **step.session_kwargs())
                traced.append(bool(arguments))
    return traced


@scenario
def session_beside_a_profiler(logdir):
    graph, product = make_graph()
    tf.profiler.experimental.start(str(logdir.with_name("theirs")))
    with (
        tf.compat.v1.Session(graph=graph) as runner,
        opclock.Writer(logdir, 0) as writer,
        writer.step(0) as step,
    ):
        runner.run(product, **step.session_kwargs())
    tf.profiler.experimental.stop()


@scenario
def own_run_metadata(logdir):
    graph, product = make_graph()
    options = tf.compat.v1.RunOptions(trace_level=tf.compat.v1.RunOptions.FULL_TRACE)
    metadata = tf.compat.v1.RunMetadata()
    runner = tf.compat.v1.Session(graph=graph)
    with opclock.Writer(logdir, 7) as writer:
        with writer.step(7):
            runner.run(product, options=options, run_metadata=metadata)
        writer.add_run_metadata(metadata, 7, graph=graph)
