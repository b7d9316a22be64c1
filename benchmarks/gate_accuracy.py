"""Measures how often ``opclock compare`` is right, on real recordings of a small Keras model.

    python benchmarks/gate_accuracy.py [FOLDER]

Recordings that FOLDER already holds are used again.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import opclock

PROCESSES, ROUNDS = 6, 20
DOUBLED = "net/block1"
CASES = {"same": "identical", "layer": "one layer doubled", "all": "all layers doubled"}


def record(folder: Path) -> None:
    program = Path(__file__).with_name("programs") / "record_variants.py"
    for process in range(PROCESSES):
        if not (target := folder / str(process)).exists():
            subprocess.run([sys.executable, program, target, str(ROUNDS)], check=True)
            load = f", load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
            print(f"Recorded {process + 1} of {PROCESSES} on {os.cpu_count()} cores{load}")


def comparisons(folder: Path, variant: str, runs: int) -> list[dict[str, Any]]:
    """No run is used twice, and no two runs of a comparison come from the same process."""
    results = []
    for number in range(ROUNDS):
        order = np.random.default_rng(number).permutation(PROCESSES)
        for processes in order.reshape(-1, 2, runs):
            base, new = (
                [opclock.load(folder / str(it) / name / str(number)) for it in side]
                for side, name in zip(processes, ("same", variant), strict=True)
            )
            results.append(
                base[0].compare(new, "scope", more_base=base[1:], depth=2, fail_above="5%")
            )
    return results


def describe(results: list[dict[str, Any]]) -> list[object]:
    verdicts = Counter(it["gate"]["verdict"] for it in results)
    low, median, high = np.percentile([it["step"]["change_share"] for it in results], (10, 50, 90))
    return [
        len(results),
        f"{median:+.0%} ({low:+.0%} to {high:+.0%})",
        *(verdicts[it] for it in ("fail", "unclear", "pass")),
        sum(it["rows"][0]["name"] == DOUBLED for it in results),
        sum(any(row["significant"] for row in it["rows"]) for it in results),
    ]


def main(folder: Path) -> None:
    record(folder)
    print(
        "| New program | Runs a side | Comparisons | Step change: median (10th to 90th percentile) "
        f"| Failed | Cannot tell | Passed | {DOUBLED} first | Any row significant |"
    )
    print("|---" * 9 + "|")
    for variant, title in CASES.items():
        for runs in (1, PROCESSES // 2):
            cells = [title, runs, *describe(comparisons(folder, variant, runs))]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
