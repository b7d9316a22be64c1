"""Run the detector with its middle on an EMULATED accelerator, and record it with opclock."""

import argparse
import json
from pathlib import Path
from typing import Any

import emulator
import numpy as np

import opclock

FRAMES = 30


def record(logdir: Path, calls: list[list[str]] | None) -> list[dict[str, Any]]:
    """Return the worker's wall-clock record. ``calls`` holds the node names of each call."""
    device = emulator.Emulator()
    # Imported once the worker has started, which needs as long to load TensorFlow.
    import detector
    import tensorflow as tf
    from offload import offload

    graph = detector.build()
    if calls is None:
        calls = detector.default_calls(graph)
    model = offload(graph, calls, detector.INPUT, detector.OUTPUTS, device.execute)
    device.load(model.programs)
    random = np.random.default_rng(0)
    frames = [
        random.integers(256, size=detector.FRAME_SHAPE, dtype=np.uint8) for _ in range(FRAMES)
    ]
    tensors = [tf.constant(frame) for frame in frames]

    with opclock.Writer(logdir, steps=(10, 15)) as writer:
        for program in model.programs:
            writer.add_inner_graph(
                program.call, program.graph_def, inputs=program.inputs, outputs=program.outputs
            )
        for number, frame in enumerate(tensors):
            with writer.step(number) as step:
                device.tracing = step.profiled
                _, scores = model.function(frame)
            writer.add_notifications(
                device.take_reports(),
                number,
                clock_hz=emulator.CLOCK_HZ,
                device=emulator.DEVICE,
                counter_bits=emulator.COUNTER_BITS,
                emulated=True,
            )

    whole = offload(graph, [], detector.INPUT, detector.OUTPUTS, device.execute)
    np.testing.assert_allclose(scores[:10], whole.function(tensors[-1])[1][:10], rtol=1e-3)
    print(f"{FRAMES} frames; the last one's best detections match a run on the CPU alone")
    return device.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir", type=Path)
    parser.add_argument("--calls", type=Path, help="JSON: a list of node names per offload call")
    parser.add_argument("--wall-clock", type=Path, help="save the worker's own record here")
    arguments = parser.parse_args()
    calls = json.loads(arguments.calls.read_text()) if arguments.calls else None
    wall_clock = record(arguments.logdir, calls)
    if arguments.wall_clock:
        arguments.wall_clock.write_text(json.dumps(wall_clock))


if __name__ == "__main__":
    main()
