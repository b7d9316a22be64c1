"""Constructed runs with made-up times, for planning."""

from graph.drafts import graph_def, write_run

MODEL = (
    "image = Placeholder()",
    "pre/decode = DecodeJpeg(image)",
    "net/kernel = Const()",
    "net/conv = Conv2D(pre/decode, net/kernel)",
    "net/relu = Relu(net/conv)",
    "head/dense = MatMul(net/relu)",
    "head/softmax = Softmax(head/dense)",
    "post/nms = NonMaxSuppressionV3(head/softmax)",
)
MICROSECONDS = {"pre/decode": 1000, "net/conv": 8000, "net/relu": 400, "head/dense": 2000}
MICROSECONDS |= {"head/softmax": 200, "post/nms": 500}


def write_on_host(folder, lines=MODEL, microseconds=MICROSECONDS):
    """Every timed node makes 100,000 bytes."""
    shapes = dict.fromkeys(microseconds, (25_000,))
    return write_run(folder, graph_def(*lines), microseconds, shapes)
