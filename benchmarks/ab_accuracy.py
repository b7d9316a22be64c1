"""Measures how often ``opclock ab --fail-above 5%`` is right, on a small ONNX Runtime program.

    python benchmarks/ab_accuracy.py [--comparisons 20] [--budget 45s]

ONNX Runtime starts in a fraction of a second, so a short budget holds many pairs.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
from measuring import PROGRAMS
from onnx import TensorProto, helper, numpy_helper

WIDTH, BATCH = 128, 256
LAYERS = {"Identical": 20, "15% more layers": 23}
"""The layers are alike, so the time of a run follows their number."""


def command_for(layers: int, folder: Path) -> str:
    nodes = [
        helper.make_node("MatMul", [f"x{index}", "weights"], [f"x{index + 1}"], f"layer{index}")
        for index in range(layers)
    ]
    ends = [
        [helper.make_tensor_value_info(f"x{index}", TensorProto.FLOAT, [BATCH, WIDTH])]
        for index in (0, layers)
    ]
    weights = numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), "weights")
    graph = helper.make_graph(nodes, "chain", ends[0], ends[1], [weights])
    path = folder / f"{layers}.onnx"
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return shlex.join([sys.executable, str(PROGRAMS / "run_onnx.py"), str(path)])


def compare(base: str, new: str, budget: str) -> dict[str, Any]:
    options = ["--fail-above=5%", f"--budget={budget}", "--steps=4-33", "--format=json"]
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "opclock", "ab", base, new, *options], capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    result: dict[str, Any] = json.loads(done.stdout)
    print(f"{result['base']['runs']} pairs. {result['gate']['message']}", file=sys.stderr)
    return result | {"seconds": time.monotonic() - began}


def describe(results: list[dict[str, Any]]) -> list[object]:
    verdicts = Counter(result["gate"]["verdict"] for result in results)
    return [
        len(results),
        *(verdicts[verdict] for verdict in ("fail", "unclear", "pass")),
        f"{median(result['step']['change_share'] for result in results):+.1%}",
        f"{median(result['base']['runs'] for result in results):g}",
        f"{median(result['seconds'] for result in results):.0f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the error rates of opclock ab.")
    parser.add_argument("--comparisons", type=int, default=20, help="of each kind")
    parser.add_argument("--budget", default="45s", help="of each comparison")
    arguments, began = parser.parse_args(), time.monotonic()
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results: dict[str, list[dict[str, Any]]] = {title: [] for title in LAYERS}
    with tempfile.TemporaryDirectory() as folder:
        commands = {title: command_for(layers, Path(folder)) for title, layers in LAYERS.items()}
        for _ in range(arguments.comparisons):
            for title, command in commands.items():
                results[title].append(compare(commands["Identical"], command, arguments.budget))
    print(
        "| New program | Comparisons | Failed | Cannot tell | Passed "
        "| Median change | Median pairs | Median time |"
    )
    print("|---" * 8 + "|")
    for title, found in results.items():
        print(f"| {' | '.join(map(str, [title, *describe(found)]))} |")
    print(
        f"\nWith --budget {arguments.budget}; {(time.monotonic() - began) / 60:.1f} minutes in all."
    )


if __name__ == "__main__":
    main()
