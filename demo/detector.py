"""A small object detector with random weights, as a TensorFlow graph."""

from typing import Any

import numpy as np
import tensorflow as tf

FRAME_SHAPE = (1, 480, 640, 3)
INPUT = "frame:0"
OUTPUTS = ("postprocess/select/boxes:0", "postprocess/select/scores:0")

_SIDE = 192
_WIDTHS = (16, 32, 64, 128)
_GRID = _SIDE >> len(_WIDTHS)
_ANCHOR_SIZES = (0.08, 0.16, 0.32)
_CLASSES = 20


def build() -> Any:
    """Return the ``GraphDef``, with shapes and with nodes in the order in which they can run."""
    random = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        frame = tf.compat.v1.placeholder(tf.uint8, FRAME_SHAPE, name="frame")
        with tf.name_scope("preprocess"):
            x = _preprocess(frame)
        with tf.name_scope("network"):
            offsets, logits = _network(x, random)
        with tf.name_scope("postprocess"):
            _postprocess(offsets, logits)
    return graph.as_graph_def(add_shapes=True)


def default_calls(graph: Any) -> list[list[str]]:
    """The whole network in one offload call."""
    return [[node.name for node in graph.node if node.name.startswith("network/")]]


def poor_calls(graph: Any) -> list[list[str]]:
    """As an automatic partitioner might leave it: a call ends at each pool, which the CPU runs."""
    calls: list[list[str]] = [[]]
    for name in default_calls(graph)[0]:
        if name.endswith("/pool"):
            calls.append([])
        else:
            calls[-1].append(name)
    return calls


def _preprocess(frame: Any) -> Any:
    with tf.name_scope("resize"):
        x = tf.raw_ops.ResizeBilinear(images=tf.cast(frame, tf.float32), size=(_SIDE, _SIDE))
    with tf.name_scope("normalize"):
        return (x - [123.7, 116.3, 103.5]) / [58.4, 57.1, 57.4]


def _convolution(x: Any, filters: int, size: int, random: np.random.Generator) -> Any:
    channels = x.shape[-1]
    kernel = random.normal(0, (size * size * channels) ** -0.5, (size, size, channels, filters))
    x = tf.nn.conv2d(x, tf.constant(kernel, tf.float32, name="kernel"), 1, "SAME")
    return tf.nn.bias_add(x, tf.constant(random.normal(0, 0.1, filters), tf.float32, name="bias"))


def _network(x: Any, random: np.random.Generator) -> tuple[Any, Any]:
    with tf.name_scope("backbone"):
        for stage, width in enumerate(_WIDTHS, start=1):
            with tf.name_scope(f"stage{stage}"):
                with tf.name_scope("widen"):
                    x = tf.nn.relu(_convolution(x, width, 3, random))
                x = tf.nn.max_pool2d(x, 2, 2, "VALID", name="pool")
                with tf.name_scope("residual"):
                    x = x + tf.nn.relu(_convolution(x, width, 3, random))
    with tf.name_scope("box_head"):
        offsets = _convolution(x, len(_ANCHOR_SIZES) * 4, 1, random)
    with tf.name_scope("class_head"):
        logits = _convolution(x, len(_ANCHOR_SIZES) * _CLASSES, 1, random)
    return offsets, logits


def _postprocess(offsets: Any, logits: Any) -> None:
    cells = (np.arange(_GRID) + 0.5) / _GRID
    anchors = [(y, x, size, size) for y in cells for x in cells for size in _ANCHOR_SIZES]
    centres, sizes = np.hsplit(np.array(anchors, np.float32), 2)
    with tf.name_scope("decode"):
        shift, scale = tf.split(tf.tanh(tf.reshape(offsets, (-1, 4))), 2, axis=1)
        centre, half = shift * sizes + centres, tf.exp(scale) * (sizes / 2)
        boxes = tf.concat([centre - half, centre + half], axis=1)
    with tf.name_scope("score"):
        scores = tf.reduce_max(tf.nn.softmax(tf.reshape(logits, (-1, _CLASSES))), axis=1)
    with tf.name_scope("nms"):
        kept = tf.raw_ops.NonMaxSuppressionV3(
            boxes=boxes, scores=scores, max_output_size=100, iou_threshold=0.5, score_threshold=0.0
        )
    with tf.name_scope("select"):
        tf.raw_ops.GatherV2(params=boxes, indices=kept, axis=0, name="boxes")
        tf.raw_ops.GatherV2(params=scores, indices=kept, axis=0, name="scores")
