"""Small TensorFlow profiles with made-up times, for testing the tab."""

from tensorboard.compat.proto.config_pb2 import RunMetadata

_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
_GPU = "/job:localhost/replica:0/task:0/device:GPU:0"
_EPOCH_US = 1_700_000_000_000_000

# Name, type, inputs, µs on the host, µs of its kernel.
MODEL = (
    ("input/Decode", "DecodeImage", (), 300, None),
    ("net/conv/Conv2D", "Conv2D", ("input/Decode",), 20, 900),
    ("net/conv/Relu", "Relu", ("net/conv/Conv2D",), 10, 100),
    ("net/head/MatMul", "MatMul", ("net/conv/Relu",), 10, 400),
    ("post/TopK", "TopKV2", ("net/head/MatMul",), 200, None),
)


def write_step(folder, step, nodes=MODEL):
    """Add one step to the run in this folder. Nodes run one after another."""
    metadata = RunMetadata()
    cpu, launches, stream = (
        metadata.step_stats.dev_stats.add(device=device)
        for device in (_CPU, _GPU, "/device:GPU:0/stream:all")
    )
    graph = metadata.partition_graphs.add()
    now = _EPOCH_US + step * 1_000_000
    for name, op, inputs, host_us, kernel_us in nodes:
        graph.node.add(name=name, op=op, input=inputs, device=_GPU if kernel_us else _CPU)
        label = f"{name} = {op}({', '.join(inputs)})"
        ran = _add(launches if kernel_us else cpu, name, label, now, host_us)
        tensor = ran.output.add().tensor_description
        tensor.dtype = 1
        tensor.shape.dim.add(size=256)
        tensor.allocation_description.requested_bytes = 1024
        now += host_us
        if kernel_us:
            _add(stream, f"{name}:{op}", f"{op.lower()}_kernel", now, kernel_us)
            now += kernel_us
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / ".partial"
    partial.write_bytes(metadata.SerializeToString())
    partial.replace(folder / f"step_{step}.runmetadata.pb")


def write_damaged(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "host.xplane.pb").write_text("<html>Not found</html>")


def _add(device, name, label, start_us, duration_us):
    return device.node_stats.add(
        node_name=name,
        timeline_label=label,
        all_start_micros=start_us,
        op_end_rel_micros=duration_us,
        all_end_rel_micros=duration_us,
    )
