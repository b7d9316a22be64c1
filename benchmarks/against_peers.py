"""``opclock ops`` with an empty cache: beside each peer, and at ten times the events."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_inputs import SOURCES, tiled_with_ten_steps
from inputs import BUILD, recorded, repeated_xplane
from measuring import OPCLOCK, PROGRAMS, Cost, Figure, cost_of, empty_cache, median_cost

import opclock

ROUNDS = 3
APART = BUILD / "peers" / "bin" / "python"
MEASURES = {
    "CPU time": ("cpu_s", "{:.1f} s"),
    "wall time": ("wall_s", "{:.1f} s"),
    "memory": ("peak_mb", "{:,.0f} MB"),
}


def cold_table(file: Path) -> Cost:
    empty_cache()
    return cost_of(*OPCLOCK, "ops", file)


def contest(
    title: str, file: Path, pythons: Mapping[str, object], wanted: Mapping[str, int]
) -> Iterator[Figure]:
    """``pythons`` has each peer's interpreter, and ``wanted`` each measure's target ratio."""
    taken = defaultdict[str, list[Cost]](list)
    for _ in range(ROUNDS):
        for peer, python in pythons.items():
            taken["opclock"].append(cold_table(file))
            taken[peer].append(cost_of(python, PROGRAMS / "peer_table.py", peer, file))
    costs = {name: median_cost(rounds) for name, rounds in taken.items()}
    ours = costs.pop("opclock")
    for what, ratio in wanted.items():
        field, unit = MEASURES[what]
        theirs, peer = min((getattr(cost, field), name) for name, cost in costs.items())
        own = getattr(ours, field)
        measured = f"{theirs / own:.1f}×: {unit.format(own)}; {peer} {unit.format(theirs)}"
        yield Figure(f"{title}: {what}", f"{ratio}× less", measured, theirs >= ratio * own)


def peers() -> Iterator[Figure]:
    file, wanted = recorded("xplane", 10**6), {"CPU time": 3, "memory": 3}
    yield from contest("XPlane, 1M events", file, {"xprof": sys.executable}, wanted)
    file, wanted = recorded("run_metadata", 200_000), {"CPU time": 10, "memory": 4}
    yield from contest("RunMetadata, 200k events", file, {"tfprof": sys.executable}, wanted)


def pytorch_peers() -> Iterator[Figure]:
    pythons, wanted = {"torch-tb-profiler": APART, "HTA": APART}, {"wall time": 15, "memory": 10}
    file = tiled_with_ten_steps(SOURCES["ResNet on A100"], 10**6)
    yield from contest("ResNet on A100, 1M records", file, pythons, wanted)
    yield from contest(
        "Kineto JSON of a CPU, 1M events", recorded("kineto", 10**6), pythons, wanted
    )


def scaling() -> Iterator[Figure]:
    for title, format, events in (("XPlane", "xplane", 10**7), ("Kineto JSON", "kineto", 10**6)):
        files = recorded(format, events // 10), recorded(format, events)
        rounds = [[cold_table(it) for it in files] for _ in range(ROUNDS)]
        few, many = map(median_cost, zip(*rounds, strict=True))
        growth = many.cpu_s / few.cpu_s
        yield Figure(
            f"{title}, ten times the events, up to {events // 10**6}M",
            "12× the time, 2 GB",
            f"{growth:.1f}×: {many}",
            growth <= 12 and many.peak_mb <= 2000,
        )


def huge_xplane() -> Iterator[Figure]:
    def totals(file: Path, times: int = 1) -> dict[str, tuple[int, int]]:
        rows = opclock.load(file).ops()
        return {it["key"]: (it["calls"] * times, it["total_ns"] * times) for it in rows}

    source, times = recorded("xplane", 10**7), 8
    file = repeated_xplane(source, times)
    cost = cold_table(file)
    is_right = totals(file) == totals(source, times)
    what = f"XPlane of {file.stat().st_size / 1e9:.1f} GB: the 10M events, {times} times over"
    file.unlink()
    yield Figure(what, "Opens", f"{cost}; the totals {'agree' if is_right else 'differ'}", is_right)
