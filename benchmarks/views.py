"""The first answer of a view on a large GPU trace, and the next."""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from asking import ask, viewing
from gpu_inputs import SOURCES, tiled
from measuring import Figure

VIEWS = ("kernels", "memory", "source", "roofline")
ROUNDS = 3
FIRST_MS, AGAIN_MS = 2_000, 200


def figures() -> Iterator[Figure]:
    """Each is the first question to a new server, whose cache holds the run and no result."""
    file, cache = tiled(SOURCES["Qwen on MI300X"], 5 * 10**6), Path(os.environ["OPCLOCK_CACHE"])
    with viewing(file) as (address, run):
        ask(address, "views", run=run)
    of_the_run = set(cache.iterdir())

    def twice(view: str) -> list[float]:
        for result in set(cache.iterdir()) - of_the_run:
            result.unlink()
        with viewing(file) as (address, run):
            ask(address, "views", run=run)
            return [ask(address, view, run=run).ms for _ in range(2)]

    for view in VIEWS:
        first, again = map(median, zip(*(twice(view) for _ in range(ROUNDS)), strict=True))
        yield Figure(
            f"Qwen on MI300X, 5M records: {view}",
            "2 s, then 200 ms",
            f"{first / 1000:.2f} s, then {again:.0f} ms",
            first <= FIRST_MS and again <= AGAIN_MS,
        )
