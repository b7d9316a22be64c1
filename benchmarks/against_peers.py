"""``opclock ops`` with an empty cache: beside each peer, and at ten times the events."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from inputs import BUILD, recorded, repeated_xplane
from measuring import OPCLOCK, PROGRAMS, Cost, Figure, cost_of, empty_cache, median_cost

import opclock

ROUNDS = 3
APART = BUILD / "peers" / "bin" / "python"
# Title, format, events, each peer's Python, and the ratios wanted in CPU time and in memory.
CONTESTS = (
    ("XPlane, 1M events", "xplane", 10**6, {"xprof": sys.executable}, 3, 3),
    ("Kineto JSON, 1M events", "kineto", 10**6, {"torch-tb-profiler": APART, "HTA": APART}, 10, 10),
    ("RunMetadata, 200k events", "run_metadata", 200_000, {"tfprof": sys.executable}, 10, 4),
)


def cold_table(file: Path) -> Cost:
    empty_cache()
    return cost_of(*OPCLOCK, "ops", file)


def peers() -> Iterator[Figure]:
    for title, format, events, pythons, faster, smaller in CONTESTS:
        file, taken = recorded(format, events), defaultdict[str, list[Cost]](list)
        for _ in range(ROUNDS):
            for peer, python in pythons.items():
                taken["opclock"].append(cold_table(file))
                taken[peer].append(cost_of(python, PROGRAMS / "peer_table.py", peer, file))
        costs = {name: median_cost(it) for name, it in taken.items()}
        ours = costs.pop("opclock")
        for what, field, unit, wanted in (
            ("CPU time", "cpu_s", "{:.1f} s", faster),
            ("memory", "peak_mb", "{:,.0f} MB", smaller),
        ):
            theirs, peer = min((getattr(it, field), name) for name, it in costs.items())
            own = getattr(ours, field)
            measured = f"{theirs / own:.1f}×: {unit.format(own)}; {peer} {unit.format(theirs)}"
            yield Figure(f"{title}: {what}", f"{wanted}× less", measured, theirs >= wanted * own)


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
