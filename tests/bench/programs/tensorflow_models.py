import keras
import numpy as np
import tensorflow as tf
from keras_models import X, make_model
from scenarios import scenario
from summaries import QUICK, command, summarised

import opclock
from opclock import bench
from opclock.bench.frameworks import tensorflow_engine
from opclock.bench.subject import Call


@scenario
def profiled(logdir):
    model = make_model()
    function = tf.function(lambda x: model(x, training=True))
    with opclock.Writer(logdir, steps=1) as writer:
        for step in range(2):
            with writer.step(step):
                function(X)


@scenario
def loop_runs_every_call(logdir):
    """The graph optimizer must neither hoist the work out of the loop, nor drop it."""
    weight, x = tf.Variable(tf.ones((8, 8))), tf.ones((8, 8))
    call = Call(lambda x: tf.tanh(x @ weight), [x], [True], [weight])
    tasks = [tensorflow_engine.forward(call), tensorflow_engine.backward(call)]
    with opclock.Writer(logdir, steps=(2, 3)) as writer:
        for step, task in enumerate(tasks * 2):
            with task.prepare(7) as calls, writer.step(step):
                calls()


@scenario
def eager_only(logdir):
    class Branching(keras.layers.Layer):
        def call(self, x):
            return x * 2 if x.numpy().sum() > 0 else x

    class Model(keras.Model):
        def __init__(self):
            super().__init__(name="net")
            self.dense, self.branch = keras.layers.Dense(2, name="dense"), Branching(name="branch")

        def call(self, x):
            return self.branch(self.dense(x))

    return summarised(bench.profile_model(Model(), X, **QUICK))


@scenario
def function(logdir):
    weight, count = tf.Variable(tf.ones((4, 2))), tf.Variable(0.0, trainable=False)
    inner = tf.function(lambda x: tf.nn.relu(x, name="relu"))

    @tf.function
    def step(x, noise):
        count.assign_add(1.0)
        tf.print("", end="")
        return inner(tf.matmul(x, weight, name="product")) + tf.random.uniform((), 0, noise, seed=1)

    tf.random.set_seed(0)
    expected = [step(X, 1.0) for _ in range(2)][1]
    tf.random.set_seed(0)
    step(X, 1.0)
    profile = bench.profile_model(step, (X, 1.0), logdir=logdir, **QUICK)
    one = bench.profile_model(step, (X, 1.0), only="product", training=False, **QUICK)
    identical = count.numpy() == 3 and np.array_equal(step(X, 1.0), expected)
    return summarised(profile) | {"identical": bool(identical), "one": summarised(one)}


@scenario
def graph_def(logdir):
    tf.compat.v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, (None, 4), name="x")
        _, y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.square(y)), (0, x))
        tf.reduce_sum(y, 1, name="after")
    tf.compat.v1.enable_control_flow_v2()
    return summarised(bench.profile_model(graph.as_graph_def(), {"x": X}, **QUICK))


@scenario
def files(logdir):
    logdir.mkdir()
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, name="dense")], name="net")
    model.save(logdir / "net.keras")
    model.export(logdir / "saved", verbose=False)
    return {
        "keras": command(logdir / "net.keras", "--batch=3", "--inference"),
        "saved": command(logdir / "saved", "--inference"),
        "both": command(logdir / "net.keras", logdir / "saved"),
    }


@scenario
def decorated(logdir):
    @bench.profiled(warmup=1)
    @tf.function
    def gradient(x):
        with tf.GradientTape() as tape:
            y = tf.tanh(x @ weight)
        return tape.gradient(y, weight)

    weight = tf.Variable(tf.ones((4, 4)))
    result, profile = gradient(tf.constant(X))
    return {"shape": list(result.shape), "ops": profile.ops, "text": repr(profile)}


@scenario
def asynchronous(logdir):
    from tensorflow.python.eager import context

    with context.execution_mode(context.ASYNC):
        return bench.measure(tf.square, X, **QUICK).waited_for
