import keras
import numpy as np
import tensorflow as tf
from examples import run_examples
from scenarios import scenario

from docs.manual import WITH_TENSORFLOW, to_run


def given():
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    x = np.ones((16 * 32, 4), np.float32)
    with tf.Graph().as_default() as graph:
        image = tf.compat.v1.placeholder(tf.float32, (1, 4, 4, 1), "image")
        with tf.name_scope("conv1"):
            features = tf.nn.relu(tf.nn.conv2d(image, tf.ones((1, 1, 1, 1)), 1, "SAME"))
    return {
        "model": model,
        "x": x,
        "y": x[:, :1],
        "data": np.split(x, 16),
        "train_step": tf.function(lambda batch: tf.reduce_sum(batch * batch)),
        "session": tf.compat.v1.Session(graph=graph),
        "train_op": features,
        "feed_dict": {image: np.ones((1, 4, 4, 1))},
        "graph_def": graph.as_graph_def(),
    }


@scenario
def saved(path):
    """For the shell's examples."""
    given()["model"].save(f"{path}.keras")
    return f"{path}.keras"


run_examples([it for it in to_run("python") if it.page in WITH_TENSORFLOW], given)
