"""A table of a run that is in the cache, from the command line and from a new server."""

from collections.abc import Iterator
from statistics import median

from asking import ask, viewing
from inputs import recorded
from measuring import OPCLOCK, Figure, cost_of, median_cost

REPEATS = 5


def figures() -> Iterator[Figure]:
    file = recorded("xplane", 10**7)
    cost_of(*OPCLOCK, "ops", file)
    seconds = median_cost(cost_of(*OPCLOCK, "ops", file) for _ in range(REPEATS)).wall_s
    yield Figure("Cached table, 10M events: command", "0.5 s", f"{seconds:.2f} s", seconds <= 0.5)

    cost_of(*OPCLOCK, "ingest", file.parent)
    taken = []
    for _ in range(REPEATS):
        with viewing(file) as (address, run):
            table = {"run": run, "critical": "true", "offset": 0, "limit": 200}
            taken.append([ask(address, "ops", **table).ms for _ in range(2)])
    first, again = map(median, zip(*taken, strict=True))
    measured = f"{first:.0f} ms in a new server, then {again:.0f} ms"
    yield Figure("Cached table, 10M events: server", "50 ms", measured, first <= 50)
