"""What the writer adds to a step, against no writer and against the framework's own profiler."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator

from measuring import PROGRAMS, Figure


def _is_within(more: float, doubt: float, most: float) -> bool | None:
    return None if more - doubt <= most < more else more <= most


def figures() -> Iterator[Figure]:
    for framework in ("TensorFlow", "PyTorch", "JAX"):
        program = [sys.executable, str(PROGRAMS / "time_steps.py"), framework]
        found = json.loads(subprocess.run(program, check=True, stdout=subprocess.PIPE).stdout)
        for what, most in (("unprofiled", 0.01), ("profiled", 0.05)):
            base_ms, more, doubt = found[what]
            yield Figure(
                f"{framework}: {what} step",
                f"Within {most:.0%}" + (" of its profiler" if what == "profiled" else ""),
                f"{more:+.1%} ± {doubt:.1%}, of {base_ms:.1f} ms",
                _is_within(more, doubt, most),
            )
        base_ms, more, doubt = found["stacks"]
        measured = f"{more:+.0%} ± {doubt:.0%}, of {base_ms:.1f} ms"
        yield Figure(
            f"{framework}: stacks in a profiled step", "At most double", measured, more <= 1
        )
        region_ns = found["region_ns"]
        measured = f"{region_ns / 1000:.1f} µs"
        yield Figure(
            f"{framework}: region in an unprofiled step", "Under 5 µs", measured, region_ns < 5000
        )
    for backend in ("TensorFlow", "JAX", "Torch"):
        done = subprocess.run(
            [sys.executable, str(PROGRAMS / "time_keras.py")],
            env=os.environ | {"KERAS_BACKEND": backend.lower(), "OMP_NUM_THREADS": "1"},
            check=True,
            stdout=subprocess.PIPE,
        )
        found = json.loads(done.stdout)
        for clock, title in (("wall", "wall time"), ("cpu", "CPU time")):
            base_ms, more, doubt = found[clock]
            yield Figure(
                f"Keras callback on {backend}: unprofiled batch, {title}",
                "Within 1%",
                f"{more:+.1%} ± {doubt:.1%}, of {base_ms:.1f} ms",
                _is_within(more, doubt, 0.01),
            )
        hooks_us = found["hooks_us"]
        is_met = hooks_us / 1000 <= 0.01 * found["cpu"][0]
        title = f"Keras callback on {backend}: CPU time of its hooks"
        yield Figure(title, "Within 1%", f"{hooks_us:.0f} µs a batch", is_met)
    program = [sys.executable, str(PROGRAMS / "time_on_demand.py")]
    seconds = float(subprocess.run(program, check=True, stdout=subprocess.PIPE).stdout)
    yield Figure(
        "On demand: CPU time of an unprofiled step",
        "Within 1%",
        f"{seconds * 1e6:.0f} µs, of 10 ms",
        seconds <= 1e-4,
    )
