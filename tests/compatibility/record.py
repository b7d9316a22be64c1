"""Add this release's captures, and what it reads in them: ``python tests/compatibility/record.py``.

Run it once for each release. What an earlier release wrote is never recorded again.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import opclock

RELEASE = Path(__file__).with_name("captures") / opclock.__version__
_IN_NO_LAYER = ("(optimizer)", "(input)", "(gradient clipping)")
"""The first release added these to the row ``(no scope)``."""
_SUMMARY = ("steps", "wall_ns", "kernels", "copies", "ledger")
_ROW = ("calls", "host_ns", "host_self_ns", "device_ns", "copy_ns", "total_ns")


def keras_fit(logdir):
    import keras

    layers = [keras.Input((8,)), keras.layers.Dense(4, "relu", name="dense")]
    model = keras.Sequential(layers, name="net")
    model.compile("sgd", "mse")
    callbacks = [opclock.keras.Callback(logdir, batches=(2, 3))]
    model.fit(np.ones((10, 8)), np.ones((10, 4)), batch_size=2, verbose=0, callbacks=callbacks)


def pytorch(logdir):
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.ReLU())
    with opclock.Writer(logdir, steps=(1, 2)) as writer:
        for number in range(3):
            with writer.step(number):
                model(torch.ones(2, 8)).sum().backward()


def jax(logdir):
    import jax

    @jax.jit
    def predict(inputs):
        with jax.named_scope("dense"):
            return jax.numpy.tanh(inputs @ inputs)

    inputs = jax.numpy.ones((64, 64))
    with opclock.Writer(logdir, steps=(1, 2)) as writer:
        for number in range(3):
            with writer.step(number):
                predict(inputs).block_until_ready()


def onnx_runtime(logdir):
    from onnx import parser

    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> net (float[4,4] x) => (float[4,4] y)'
        "{ [square] product = MatMul(x, x)\n [squash] y = Tanh(product) }"
    )
    with opclock.profile_onnx(logdir, model.SerializeToString()) as session:
        for _ in range(2):
            session.run(None, {"x": np.ones((4, 4), np.float32)})


def notifications(logdir):
    """Constructed: a 1 ms call copies for 50 µs and computes for 600, over a counter's wrap."""
    from tensorboard.compat.proto.graph_pb2 import GraphDef

    from offload_files import CALL, EPOCH_NS, write_host

    with tempfile.TemporaryDirectory() as folder:
        write_host(Path(folder))
        (metadata,) = (it.read_bytes() for it in Path(folder).glob("run_metadata*"))
    host = [("pre", "Cast", []), (CALL, "NeuronOp", ["pre"]), ("post", "Relu", [CALL])]
    inner = [("fed", "Placeholder", []), ("net/mm", "MatMul", ["fed"])]
    host, inner = (
        GraphDef(node=[{"name": name, "op": op, "input": inputs} for name, op, inputs in nodes])
        for nodes in (host, inner)
    )
    reports = [
        opclock.SyncPoint(65_000, EPOCH_NS + 100_000),
        opclock.Notification(CALL, 0, "dma", "", "start", 65_100, "h2d", 8000),
        opclock.Notification(CALL, 0, "dma", "", "end", 65_150, "h2d", 8000),
        opclock.Notification(CALL, 0, "matrix", "net/mm", "start", 65_200),
        opclock.Notification(CALL, 0, "matrix", "net/mm", "end", 65_800 % 2**16),
    ]
    with opclock.Writer(logdir) as writer:
        writer.add_inner_graph(CALL, inner, inputs=["fed:0"], outputs=["net/mm:0"])
        writer.add_run_metadata(metadata, 0, graph=host)
        writer.add_notifications(reports, 0, clock_hz=1e6, counter_bits=16, emulated=True)


def benchmark(logdir):
    opclock.bench.measure(sorted, range(1000), number=10, repeat=3, logdir=logdir)


PROGRAMS = {
    it.__name__: it for it in (keras_fit, pytorch, jax, onnx_runtime, notifications, benchmark)
}


def scrub(folder):
    """Overwrites the host's name and its paths at the same length, so that every file parses."""
    homes = (sys.prefix, sys.base_prefix, Path(__file__).parents[2], tempfile.gettempdir())
    paths = (re.escape(str(it)) + r"/[\w./-]*" for it in homes)
    private = re.compile("|".join([re.escape(socket.gethostname()), *paths]).encode())
    for path in filter(Path.is_file, folder.rglob("*")):
        path.write_bytes(private.sub(lambda found: b"x" * len(found[0]), path.read_bytes()))


def numbers_in(folder):
    run = opclock.load(folder)
    summary = run.summary()
    scopes = Counter()
    for row in run.ops(by="scope"):
        scopes[f"scope {'(no scope)' if row['name'] in _IN_NO_LAYER else row['name']}"] += row[
            "total_ns"
        ]
    return {
        **{field: summary[field] for field in _SUMMARY},
        "matched_share": summary["graph"] and summary["graph"]["matched_share"],
        **{f"op {it['key']}": {field: it[field] for field in _ROW} for it in run.ops()},
        **scopes,
        **{f"call {it['name']}": it["remainder_ns"] for it in run.calls()},
    }


def main():
    if len(sys.argv) > 1:
        return PROGRAMS[sys.argv[1]](RELEASE / sys.argv[1])
    RELEASE.mkdir(parents=True, exist_ok=True)
    importable = (Path(opclock.__file__).parents[1], Path(__file__).parents[1])
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, importable)),
        "KERAS_BACKEND": "tensorflow",
    }
    for name in PROGRAMS:
        if (RELEASE / name).exists():
            continue
        subprocess.run([sys.executable, __file__, name], env=os.environ | environment, check=True)
        found = numbers_in(RELEASE / name)
        scrub(RELEASE / name)
        assert numbers_in(RELEASE / name) == found, "scrubbing changed more than names"
        lines = ",\n".join(
            f"{json.dumps(key)}: {json.dumps(value)}" for key, value in found.items()
        )
        (RELEASE / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
