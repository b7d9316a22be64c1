"""A constructed run: a NeuronOp between two CPU nodes, with the device's notifications."""

from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.graph_pb2 import GraphDef

EPOCH_NS = 1_650_000_000 * 10**9
CALL = "net/neuron_op"
HEADER = "# device: chip:0\n# clock_hz: 2000000\ncall,execution,engine,op,phase,cycle\n"
"""A cycle lasts 500 ns."""


def write_host(folder, *, call_us=1000, batch=2, step=0):
    """The call starts 100 µs into its step, and steps are a second apart."""
    metadata = RunMetadata()
    lane = metadata.step_stats.dev_stats.add(device="/job:localhost/replica:0/task:0/device:CPU:0")
    now = EPOCH_NS // 1000 + step * 10**6
    nodes = (
        ("pre", "Cast()", 100),
        (CALL, "NeuronOp(pre)", call_us),
        ("post", f"Relu({CALL})", 50),
    )
    for name, label, length in nodes:
        node = lane.node_stats.add(
            node_name=name,
            timeline_label=f"{name} = {label}",
            all_start_micros=now,
            all_end_rel_micros=length,
        )
        tensor = node.output.add().tensor_description
        tensor.dtype = 1
        tensor.shape.dim.add(size=batch), tensor.shape.dim.add(size=1000)
        now += length
    (folder / f"run_metadata_step_{step}.pb").write_bytes(metadata.SerializeToString())

    inner, graph = GraphDef(), GraphDef()
    inner.node.add(name="fed", op="Placeholder")
    inner.node.add(name="net/mm", op="MatMul", input=["fed"])
    graph.node.add(name="pre", op="Cast")
    attributes = graph.node.add(name=CALL, op="NeuronOp", input=["pre"]).attr
    graph.node.add(name="post", op="Relu", input=[CALL])
    attributes["graph_def"].s = inner.SerializeToString()
    attributes["input_names"].list.s.append(b"fed:0")
    attributes["output_names"].list.s.append(b"net/mm:0")
    attributes["input_batch_axis"].list.i.append(0)
    compiled = attributes["input_shapes"].list.shape.add()
    compiled.dim.add(size=2), compiled.dim.add(size=1000)
    (folder / "graph.pb").write_bytes(graph.SerializeToString())


def pair(start, end, op="net/mm", execution=0, engine="tensor", more=""):
    row = f"{CALL},{execution},{engine},{op},{{}},{{}}{more}\n"
    return row.format("start", start) + row.format("end", end)


def write_device(folder, text):
    path = folder / "notifications.csv"
    path.write_text(text)
    return path
