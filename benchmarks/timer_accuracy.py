"""``opclock.bench.measure`` against ``timeit`` and ``torch.utils.benchmark``, in turn.

Exits with 1 if an empty function differs by over 20%, or a matrix product by over 5%.
"""

import statistics
import sys
import timeit
from collections.abc import Callable

import psutil
import torch
from torch.utils import benchmark

from opclock import bench

ROUNDS = 60
Timer = Callable[[], float]


def nothing() -> None:
    pass


def agree(title: str, ours: Timer, theirs: Timer, tolerance: float) -> bool:
    """Each gives the seconds per call of one block of calls. Who goes first alternates."""
    times: dict[Timer, list[float]] = {ours: [], theirs: []}
    for turn in range(ROUNDS):
        for timer in (ours, theirs) if turn % 2 else (theirs, ours):
            times[timer].append(timer())
    ratio = statistics.median(a / b for a, b in zip(times[ours], times[theirs], strict=True))
    medians = [f"{statistics.median(times[it]) * 1e9:,.1f} ns" for it in (ours, theirs)]
    print(f"{title}: opclock {medians[0]}, peer {medians[1]}, median ratio {ratio:.3f}")
    return abs(ratio - 1) <= tolerance


def main() -> int:
    # One thread is what torch.utils.benchmark uses unless told otherwise.
    torch.set_num_threads(1)
    a, b = torch.randn(256, 256), torch.randn(256, 256)
    peer = benchmark.Timer("a @ b", globals={"a": a, "b": b})
    passed = [
        agree(
            "Empty function, timeit",
            lambda: bench.measure(nothing, number=200_000, repeat=1).mean,
            lambda: timeit.timeit(nothing, number=200_000) / 200_000,
            0.2,
        ),
        agree(
            "256 × 256 product, torch.utils.benchmark",
            lambda: bench.measure(lambda: a @ b, number=50, repeat=1).mean,
            lambda: peer.timeit(50).mean,
            0.05,
        ),
    ]
    print(f"Load {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
