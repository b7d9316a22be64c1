"""Constructed graphs and runs, sketched as lines of ``name = Type(input, input)``."""

import re

from tensorboard.compat.proto import config_pb2, graph_pb2

from opclock.link.pipeline import link
from opclock.model.events import Kind
from opclock.model.graph import Graph, Node, Stage
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.tensorflow.graph_def import parse_input
from opclock.readers.tensorflow.op_types import role_of

CALL = "net/neuron_op_1"
FLOAT = 1


def _parsed(lines):
    for line in lines:
        name, op, inputs = re.fullmatch(r"(\S+) = (\w+)\((.*)\)", line).groups()
        yield name, op, inputs.split(", ") if inputs else []


def graph(*lines, stage=Stage.DEFINED, outputs=None, **fields):
    nodes = [
        Node(
            name,
            op,
            inputs=[*map(parse_input, inputs)],
            outputs=(outputs or {}).get(name, []),
            role=role_of(op),
        )
        for name, op, inputs in _parsed(lines)
    ]
    return Graph(nodes, stage, **fields)


def graph_def(*lines):
    message = graph_pb2.GraphDef()
    for name, op, inputs in _parsed(lines):
        message.node.add(name=name, op=op, input=inputs)
    return message


def ran(name, op, nanoseconds, **fields):
    return Operator(name, op, role=role_of(op), **{"device": "CPU", **fields}), nanoseconds


def trace_of(calls, *graphs):
    """The calls run one after another on one thread."""
    recording = Recording("sketch", "sketch", graphs=list(graphs))
    lane, start = recording.lanes[Lane("main")], 0
    for operator, length in calls:
        op = recording.operators[operator]
        recording.add(lane, start, length, Kind.OPERATOR, operator.name, op=op)
        start += length + 1
    return link([recording])


def edges_of(trace):
    nodes = trace.graph.nodes
    return {(nodes[edge.source].key, nodes[edge.target].key): edge for edge in trace.graph.edges}


def node_of(trace, key):
    (found,) = (node for node in trace.graph.nodes if node.key == key)
    return found


def write_run(folder, definition, microseconds, shapes=None):
    """A graph, and one step in which the nodes that are given a time run in order."""
    metadata, start = config_pb2.RunMetadata(), 1_700_000_000_000_000
    lane = metadata.step_stats.dev_stats.add(device="/job:localhost/replica:0/task:0/device:CPU:0")
    for node in definition.node:
        if length := microseconds.get(node.name):
            stats = lane.node_stats.add(
                node_name=node.name,
                timeline_label=f"{node.name} = {node.op}({', '.join(node.input)})",
                all_start_micros=start,
                op_end_rel_micros=length,
                all_end_rel_micros=length,
            )
            start += length + 1
            if node.name in (shapes or {}):
                described = stats.output.add().tensor_description
                described.dtype = FLOAT
                for size in shapes[node.name]:
                    described.shape.dim.add(size=size)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "graph.pb").write_bytes(definition.SerializeToString())
    (folder / "run_metadata.pb").write_bytes(metadata.SerializeToString())
    return folder


def write_chain(folder, names):
    lines = (f"{name} = Relu({before})" for before, name in zip(["", *names], names, strict=False))
    return write_run(folder, graph_def(*lines), {name: 5 + n % 3 for n, name in enumerate(names)})


def offloading_graph():
    outer = graph_def(
        "image = Placeholder()",
        "pre/size = Const()",
        "pre/decode = DecodeJpeg(image)",
        "pre/resize = ResizeBilinear(pre/decode, pre/size)",
        f"{CALL} = NeuronOp(pre/resize)",
        f"post/sigmoid = Sigmoid({CALL})",
        "post/boxes/top = TopKV2(post/sigmoid)",
        "post/boxes/nms = NonMaxSuppressionV3(post/boxes/top)",
    )
    inner = graph_def(
        "fed/_0 = Placeholder()", "net/conv = Conv2D(fed/_0)", "net/relu = Relu(net/conv)"
    )
    attributes = outer.node[4].attr
    attributes["graph_def"].s = inner.SerializeToString()
    attributes["input_names"].list.s.append(b"fed/_0:0")
    attributes["output_names"].list.s.append(b"net/relu:0")
    attributes["input_batch_axis"].list.i.append(0)
    attributes["input_dtypes"].list.type.append(FLOAT)
    compiled = attributes["input_shapes"].list.shape.add()
    for size in (2, 256):
        compiled.dim.add(size=size)
    return outer


def write_offload(folder, definition=None):
    """A batch of 8 through a NeuronOp compiled for 2. Its two device operators overlap by 1 ms."""
    times = {"pre/decode": 900, "pre/resize": 600, CALL: 10_000, "post/sigmoid": 30}
    times |= {"post/boxes/top": 20, "post/boxes/nms": 40}
    shapes = {"pre/resize": (8, 256), CALL: (8, 4)}
    write_run(folder, definition or offloading_graph(), times, shapes)
    marks = [
        ("tensor,net/conv,start", 0),
        ("vector,net/relu,start", 5),
        ("tensor,net/conv,end", 6),
        ("vector,net/relu,end", 8),
    ]
    (folder / "notifications.csv").write_text(
        "# device: npu:0\n# clock_hz: 1000000\ncall,execution,engine,op,phase,cycle\n"
        + "".join(f"{CALL},0,{mark},{1000 * cycle}\n" for mark, cycle in marks)
    )
    return folder
