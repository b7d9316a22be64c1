"""Record the detector poorly partitioned, plan, apply the plan, and check the prediction."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import emulator
from run_detector import record, record_in_turns

import opclock

TURNS, PROFILED_FRAMES = 8, 5


def plan(logdir: Path) -> dict[str, Any]:
    # The emulator runs on the same CPU, so it is no faster. Left to itself the plan would rightly
    # not use it at all, so the convolutions are pinned to it.
    return opclock.load(logdir).plan(speedup=1, supported="MaxPool", on_device="Conv2D")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="an empty folder for the poor partition's run")
    parser.add_argument("after", type=Path, help="an empty folder for the planned run")
    arguments = parser.parse_args()
    device = emulator.Emulator()
    import detector

    poor = detector.poor_calls(detector.build())
    with tempfile.TemporaryDirectory() as first:
        record(device, Path(first), poor)
        planned = plan(Path(first))["node_lists"]["calls"]
    placements = {arguments.before: poor, arguments.after: planned}
    record_in_turns(device, placements, PROFILED_FRAMES, TURNS)
    device.close()
    # Predicted afresh, from frames that ran on a machine as busy as the plan's did.
    before, after = plan(arguments.before), plan(arguments.after)
    if before["node_lists"]["calls"] != planned:
        print("The plan has changed since it was applied, so the prediction is of another.")
    print(before["advice"])

    print("Step time on the EMULATED accelerator:")
    for title, prediction, run in (("poor", "current", before), ("planned", "proposed", after)):
        predicted, measured = before[prediction]["latency_ns"]["high"], run["measured_step_ns"]
        print(
            f"  {title:8} calls {run['current']['calls']}, predicted {predicted / 1e6:6.2f} ms, "
            f"measured {measured / 1e6:6.2f} ms, error {predicted / measured - 1:+.1%}"
        )


if __name__ == "__main__":
    main()
