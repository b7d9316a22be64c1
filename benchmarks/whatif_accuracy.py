"""Makes real changes to real programs, and sets ``opclock whatif`` beside what then happened.

    python benchmarks/whatif_accuracy.py [FOLDER] [--rounds N]

Each program is recorded before and after its change, in turns. A prediction uses only the
recording before, and the factor by which the change cuts the work. It needs two idle cores.
Recordings that FOLDER already holds are used again.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from measuring import PROGRAMS, cost_of

import opclock
from opclock.model.units import format_time

TARGET = 0.05


class Case(NamedTuple):
    title: str
    before: str
    after: str
    scale: tuple[str, ...] = ()
    change: tuple[str, ...] = ()


CASES = {
    "change_torch.py": [
        Case("PyTorch: a layer half as wide", "torch", "torch-half-layer", ("scope:wide=0.5",)),
        Case("PyTorch: a layer twice as wide", "torch", "torch-double-layer", ("scope:wide=2",)),
        Case("PyTorch: a loader twice as fast", "loader", "loader-half", ("input=0.5",)),
        Case("PyTorch: loader workers", "loader", "loader-workers", change=("prefetch",)),
        Case(
            "PyTorch: a cheaper layer behind a slow worker",
            "starved",
            "starved-half-layer",
            ("scope:wide=0.5",),
        ),
        Case("gloo: the straggler evened out", "gloo", "gloo-even", change=("no-straggler",)),
        Case(
            "gloo: less work on the fast rank", "gloo", "gloo-faster-leader", ("region:extra0=0.5",)
        ),
        Case(
            "gloo: the straggler overtakes",
            "gloo",
            "gloo-faster-straggler",
            ("region:extra1=0.25",),
        ),
    ],
    "change_keras.py": [
        Case(
            "Keras: the longer branch cut", "keras", "keras-long-branch", ("scope:net/long=0.25",)
        ),
        Case(
            "Keras: the shorter branch cut",
            "keras",
            "keras-short-branch",
            ("scope:net/short=0.25",),
        ),
        Case("Keras: a loader twice as fast", "keras-fit", "keras-fit-loader", ("input=0.5",)),
    ],
}


def step_times(folder: Path, case: Case) -> tuple[float, ...]:
    """Medians over the rounds: the step before, predicted and after, and two errors.

    The errors are the prediction's and the table row's, within a round: the machine's speed drifts.
    """
    rounds = []
    for before in sorted((folder / case.before).iterdir()):
        answer = opclock.load(before).whatif(case.scale, case.change, per_step=True)
        after = opclock.load(folder / case.after / before.name).whatif("host=1", per_step=True)
        suggested = answer["measured_ns"] - answer["rows"][0]["suggested_ns"]
        predicted, measured = answer["predicted_ns"], after["measured_ns"]
        errors = predicted / measured - 1, suggested / measured - 1
        rounds.append((answer["measured_ns"], predicted, measured, *errors))
    return tuple(map(median, zip(*rounds, strict=True)))


def main(folder: Path, rounds: int) -> None:
    for program in CASES:
        if not (target := folder / Path(program).stem).exists():
            cost_of(sys.executable, PROGRAMS / program, target, rounds)
            print(f"Recorded {program} on {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print("| Change | Step before | Predicted | Measured | Error | Error of the table's row |")
    print("|---" * 6 + "|")
    errors = []
    for program, cases in CASES.items():
        for case in cases:
            figures = step_times(folder / Path(program).stem, case)
            errors.append(figures[3:])
            times = map(format_time, figures[:3])
            print(f"| {case.title} | {' | '.join([*times, *map('{:+.1%}'.format, errors[-1])])} |")
    of_replay, of_table = (median(map(abs, column)) for column in zip(*errors, strict=True))
    print(
        f"Median error: {of_replay:.1%} (target {TARGET:.0%}); of the table's row: {of_table:.1%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Set predictions beside real changes.")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.folder or Path(scratch), arguments.rounds)
