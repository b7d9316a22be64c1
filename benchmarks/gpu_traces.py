"""Large GPU traces: beside the last release, as the ranks of a job, and inside TensorBoard."""

import re
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
from asking import Answer, ask, viewing
from gpu_inputs import SOURCES, tiled, tiled_gzip, tiled_job
from listing import START, WITH_OPCLOCK
from measuring import OPCLOCK, Cost, Figure, cost_of, empty_cache, median_cost, serving
from released import released_opclock

ROUNDS = 3
RESNET = SOURCES["ResNet on A100"]
RANKS = 8
FIRST_ROUTES = {"operators": "ops", "timeline": "timeline_outline"}
"""Of the views whose first request does not have the view's name."""
REPLAYING = ("operators", "overview", "whatif")
"""These build the run's dependency graph, and are asked for last."""


class Stage(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the server, up to the end of this stage."""


def beside_the_release(*arguments: object) -> tuple[Cost, Cost]:
    """What a command costs with an empty cache: today, and in the release."""
    taken: dict[tuple[str, ...], list[Cost]] = {OPCLOCK: [], released_opclock(): []}
    for _ in range(ROUNDS):
        for command, costs in taken.items():
            empty_cache()
            costs.append(cost_of(*command, *arguments))
    today, released = map(median_cost, taken.values())
    return today, released


def million() -> Iterator[Figure]:
    for title, source in SOURCES.items():
        today, released = beside_the_release("ops", tiled(source, 10**6))
        cpu, memory = today.cpu_s / released.cpu_s, today.peak_mb / released.peak_mb
        yield Figure(
            f"{title}, 1M records: CPU time and memory",
            "1.3× the release's",
            f"{cpu:.2f}× and {memory:.2f}×: {today}; the release {released}",
            max(cpu, memory) <= 1.3,
        )


def parallel() -> Iterator[Figure]:
    for title, make in (("JSON", tiled), ("gzip", tiled_gzip)):
        today, released = beside_the_release("ops", make(RESNET, 5 * 10**6))
        ratio = today.wall_s / released.wall_s
        yield Figure(
            f"ResNet on A100, 5M records as {title}: wall time",
            "0.7× the release's",
            f"{ratio:.2f}×: {today.wall_s:.1f} s, {today.peak_mb:,.0f} MB; "
            f"the release {released.wall_s:.1f} s, {released.peak_mb:,.0f} MB",
            ratio <= 0.7,
        )


def open_every_view(folder: Path) -> dict[str, Stage]:
    """The load, and then each view's first answer, from one server."""
    empty_cache()
    with viewing(next(folder.iterdir())) as (address, run):
        [server] = psutil.Process().children()

        def stage(answer: Answer) -> Stage:
            status = Path(f"/proc/{server.pid}/status").read_text()
            [peak_kb] = re.findall(r"VmHWM:\s*(\d+)", status)
            return Stage(answer.ms / 1000, int(peak_kb) * 1024 / 1e6)

        views = ask(address, "views", run=run)
        stages = {"load": stage(views)}
        for view in sorted(views.value["names"], key=lambda view: view in REPLAYING):
            others = {"compare": {"base": run}, "operators": {"critical": "true"}}.get(view, {})
            stages[view] = stage(ask(address, FIRST_ROUTES.get(view, view), run=run, **others))
    return stages


def job() -> Iterator[Figure]:
    few, many = (open_every_view(tiled_job(RESNET, size * 10**6, RANKS)) for size in (2, 20))
    what = f"20M records as {RANKS} ranks"
    before, total = (sum(stage.seconds for stage in run.values()) for run in (few, many))
    slow = ", ".join(f"{name} {one.seconds:.0f} s" for name, one in many.items() if one.seconds > 3)
    yield Figure(
        f"{what}: the load and every view, against 2M",
        "12× the time",
        f"{total / before:.1f}×: {total:.0f} s. Over 3 s: {slow}",
        total <= 12 * before,
    )
    peak = max(stage.peak_mb for stage in many.values())
    plain = max(stage.peak_mb for name, stage in many.items() if name not in REPLAYING)
    yield Figure(
        f"{what}: the server's memory",
        "4 GB",
        f"{peak:,.0f} MB; {many['load'].peak_mb:,.0f} MB for the load, "
        f"{plain:,.0f} MB before the dependency graph",
        peak < 4000,
    )


def other_tabs() -> Iterator[Figure]:
    """TensorBoard's scalars, asked for ten times a second while opclock loads a run."""
    file, program = tiled(RESNET, 5 * 10**6), START.format(plugins=WITH_OPCLOCK)
    flags = "--logdir", file.parent, "--host=127.0.0.1", "--port=0"
    empty_cache()
    with serving(sys.executable, "-c", program, *flags) as address, ThreadPoolExecutor() as pool:

        def scalars_ms() -> float:
            time.sleep(0.1)
            return ask(address, "data/plugin/scalars/tags").ms

        [run] = ask(address, "data/plugin/opclock/runs").value["runs"]
        idle, busy = [scalars_ms() for _ in range(20)], []
        load = pool.submit(ask, address, "data/plugin/opclock/ops", run=run["name"])
        while not load.done():
            busy.append(scalars_ms())
        load.result()
    yield Figure(
        "TensorBoard's scalars, while 5M records load",
        "1 s",
        f"Median {median(busy):.0f} ms, at most {max(busy):.0f} ms; {median(idle):.0f} ms idle",
        max(busy) <= 1000,
    )
