"""Records a tiny model for as many steps as give about so many events: FORMAT EVENTS FILE."""

import re
import shutil
import sys
import tempfile
from itertools import count
from pathlib import Path
from typing import Any

WIDTH, DEPTH = 16, 6
TRIAL_STEPS = 50
MARKS_KEPT = 10


def xplane(steps: int, file: Path) -> int:
    """A Keras network of residual blocks, trained in a ``tf.function``."""
    import keras
    import tensorflow as tf
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    hidden = inputs = keras.Input((WIDTH,))
    for _ in range(DEPTH):
        hidden += keras.layers.Dense(WIDTH, "gelu")(keras.layers.LayerNormalization()(hidden))
    model, optimizer, batch = keras.Model(inputs, hidden), keras.optimizers.SGD(), tf.ones((2, 16))

    def train() -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.abs(model(batch)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    step = tf.function(train)
    step()
    profiler = tf.profiler.experimental
    with tempfile.TemporaryDirectory() as folder:
        with profiler.Profile(folder, profiler.ProfilerOptions(host_tracer_level=3)):
            for number in range(steps):
                with profiler.Trace("step", step_num=number, _r=1):
                    step()
        [written] = Path(folder).glob("plugins/profile/*/*.xplane.pb")
        shutil.copyfile(written, file)
    planes = XSpace.FromString(file.read_bytes()).planes
    return sum(len(line.events) for plane in planes for line in plane.lines)


def kineto(steps: int, file: Path) -> int:
    """The same network in PyTorch, with shapes."""
    import torch
    from torch import nn

    blocks = nn.ModuleList(
        nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(DEPTH)
    )
    optimizer = torch.optim.AdamW(blocks.parameters())
    with torch.profiler.profile(record_shapes=True) as profiler:
        for number in range(steps):
            with torch.profiler.record_function(f"ProfilerStep#{number}"):
                hidden = torch.ones(2, WIDTH)
                for block in blocks:
                    hidden = hidden + block(hidden)
                optimizer.zero_grad()
                hidden.abs().mean().backward()
                optimizer.step()
    profiler.export_chrome_trace(str(file))
    # The peers' time grows with the steps, which would flatter opclock.
    seen = count()
    text = re.sub(
        rb"ProfilerStep#",
        lambda it: it[0] if next(seen) < MARKS_KEPT else b"Pass#",
        file.read_bytes(),
    )
    file.write_bytes(text)
    return text.count(b'"ph"')


def run_metadata(steps: int, file: Path) -> int:
    """A gated recurrent loop, in one traced call of a session."""
    import tensorflow.compat.v1 as tf

    def turn(number: Any, state: Any) -> tuple[Any, Any]:
        for layer, kernel in enumerate(kernels):
            with tf.name_scope(f"cell{layer}"):
                state = tf.nn.relu(state) * tf.sigmoid(state @ kernel)
        return number + 1, state

    tf.disable_control_flow_v2()
    traced = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE, output_partition_graphs=True)
    with tf.Graph().as_default(), tf.Session() as session:
        kernels = [tf.random.uniform((WIDTH, WIDTH)) for _ in range(DEPTH)]
        loop = tf.while_loop(lambda number, _: number < steps, turn, (0, tf.ones((2, WIDTH))))
        session.run(loop, options=traced, run_metadata=(metadata := tf.RunMetadata()))
    file.write_bytes(metadata.SerializeToString())
    return sum(len(it.node_stats) for it in metadata.step_stats.dev_stats)


def main(name: str, events: str, file: str) -> None:
    record = {"xplane": xplane, "kineto": kineto, "run_metadata": run_metadata}[name]
    in_trial = record(TRIAL_STEPS, Path(file))
    recorded = record(int(events) * TRIAL_STEPS // in_trial, Path(file))
    print(f"Recorded {recorded:,} events in {Path(file).stat().st_size:,} bytes", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
