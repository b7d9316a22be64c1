"""Records a Keras model's training step, and returns what TensorFlow's own statistics say."""

from collections import Counter

import keras
import tensorflow as tf
from scenarios import scenario
from tensorflow.python.framework import ops

import opclock

IMAGES = tf.ones((4, 16, 16, 3))


def gradients_of(model):
    def step(images):
        with tf.GradientTape() as tape:
            tape.watch(images)
            loss = tf.reduce_mean(model(images) ** 2)
        return tape.gradient(loss, [images, *model.trainable_variables])

    return tf.function(step)


def counted(logdir, step):
    with opclock.Writer(logdir, 1) as writer:
        for number in range(2):
            with writer.step(number):
                step(IMAGES)
    graph, flops = step.get_concrete_function(IMAGES).graph, Counter()
    for node in graph.as_graph_def().node:
        if "Conv" in node.op or "MatMul" in node.op:
            flops[node.op] += int(ops.get_stats_for_node_def(graph, node, "flops").value or 0)
    return flops


@scenario
def cnn(logdir):
    layers = [
        keras.Input(IMAGES.shape[1:]),
        keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.Conv2D(24, 3, padding="same"),
        keras.layers.MaxPool2D(),
        keras.layers.Flatten(),
        keras.layers.Dense(10),
    ]
    return counted(logdir, gradients_of(keras.Sequential(layers)))


@scenario
def other_forms(logdir):
    filters, weights = tf.Variable(tf.ones((3, 3, 3, 2))), tf.Variable(tf.ones((6, 5)))

    @tf.function
    def step(images):
        features = tf.nn.depthwise_conv2d(images, filters, (1, 2, 2, 1), "SAME")
        scores = tf.matmul(features, features, transpose_b=True)
        return scores, tf.einsum("...i,ij->...j", features, weights)

    return counted(logdir, step)
