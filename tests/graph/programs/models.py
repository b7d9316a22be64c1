"""Records a TF1 session and a SavedModel, each with a loop, into the given folder."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

folder = Path(sys.argv[1])
batch = np.ones((4, 256, 256, 3), np.float32)


def model(images):
    with tf.name_scope("conv"):
        weights = tf.constant(np.random.default_rng(0).random((3, 3, 3, 8), np.float32))
        images = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, weights, 1, "SAME"), tf.ones(8)))
    flat = tf.reshape(images, (4, -1), name="flat")
    return tf.while_loop(lambda n, _: n < 3, lambda n, x: (n + 1, tf.tanh(x)), (0, flat))[1]


with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
    fed = tf.compat.v1.placeholder(tf.float32, batch.shape)
    result = model(fed)
    for name in ("partitions", "defined", "labels"):
        options = tf.compat.v1.RunOptions(
            trace_level="SOFTWARE_TRACE", output_partition_graphs=name == "partitions"
        )
        metadata = tf.compat.v1.RunMetadata()
        session.run(result, {fed: batch}, options, metadata)
        (folder / name).mkdir()
        (folder / name / "step.pb").write_bytes(metadata.SerializeToString())
    tf.compat.v1.train.export_meta_graph(str(folder / "defined" / "model.meta"), graph=graph)

module = tf.Module()
inner = tf.function(model, autograph=False)
module.serve = tf.function(
    lambda images: inner(images), [tf.TensorSpec(batch.shape)], autograph=False
)
tf.saved_model.save(module, str(folder / "saved"))
loaded = tf.saved_model.load(str(folder / "saved"))
loaded.serve(batch)
with tf.profiler.experimental.Profile(str(folder / "profile")):
    for _ in range(3):
        loaded.serve(batch)
