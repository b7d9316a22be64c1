"""Run the detector with its middle on an EMULATED accelerator, and record it with opclock."""

import argparse
import json
from collections.abc import Iterator, Mapping
from itertools import cycle, islice, zip_longest
from pathlib import Path

import emulator
import numpy as np

import opclock

_WARM_UP_FRAMES = 10
_DISTINCT_FRAMES = 8
Calls = list[list[str]]


def record(device: emulator.Emulator, logdir: Path, calls: Calls | None, profiled: int = 6) -> None:
    """``calls`` holds the node names of each call, and ``profiled`` counts frames."""
    record_in_turns(device, {logdir: calls}, profiled, turns=1)


def record_in_turns(
    device: emulator.Emulator, placements: Mapping[Path, Calls | None], profiled: int, turns: int
) -> None:
    """Alternates between the placements, so that a change in the machine's speed meets them all."""
    runs = [_turns(device, logdir, calls, profiled, turns) for logdir, calls in placements.items()]
    for _ in zip_longest(*runs):
        pass


def _turns(
    device: emulator.Emulator, logdir: Path, calls: Calls | None, profiled: int, turns: int
) -> Iterator[None]:
    # Imported once the worker has started, which needs as long to load TensorFlow.
    import detector
    import tensorflow as tf
    from offload import offload

    graph = detector.build()
    if calls is None:
        calls = detector.default_calls(graph)
    model = offload(graph, calls, detector.INPUT, detector.OUTPUTS, device.execute)
    random = np.random.default_rng(0)
    frames = random.integers(256, size=(_DISTINCT_FRAMES, *detector.FRAME_SHAPE), dtype=np.uint8)
    last_profiled = _WARM_UP_FRAMES + profiled - 1
    # The profiler stops when the next step begins, which must be before another placement's turn.
    per_turn = last_profiled + 2
    numbered = enumerate(cycle(map(tf.constant, frames)))

    with opclock.Writer(logdir, steps=(_WARM_UP_FRAMES, last_profiled), every=per_turn) as writer:
        for program in model.programs:
            writer.add_inner_graph(
                program.call, program.graph_def, inputs=program.inputs, outputs=program.outputs
            )
        for _ in range(turns):
            device.load(model.programs)
            for number, frame in islice(numbered, per_turn):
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
            yield

    whole = offload(graph, [], detector.INPUT, detector.OUTPUTS, device.execute)
    np.testing.assert_allclose(scores[:10], whole.function(frame)[1][:10], rtol=1e-3)
    print(f"{number + 1} frames; the last one's best detections match a run on the CPU alone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir", type=Path)
    parser.add_argument(
        "--calls",
        type=Path,
        help="JSON: a list of node names per offload call, or a plan's node lists",
    )
    parser.add_argument("--wall-clock", type=Path, help="save the worker's own record here")
    arguments = parser.parse_args()
    calls = json.loads(arguments.calls.read_bytes()) if arguments.calls else None
    device = emulator.Emulator()
    record(device, arguments.logdir, calls["calls"] if isinstance(calls, dict) else calls)
    wall_clock = device.close()
    if arguments.wall_clock:
        arguments.wall_clock.write_text(json.dumps(wall_clock))


if __name__ == "__main__":
    main()
