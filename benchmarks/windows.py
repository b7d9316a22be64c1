"""Windows of the timeline, from the whole run down to a millionth of it."""

from collections.abc import Iterator
from statistics import median

from asking import ask, viewing
from inputs import recorded
from measuring import Figure

PIXELS = 4000
"""A wide screen, and the margins that the page asks for."""
PLACES = 9


def figures() -> Iterator[Figure]:
    with viewing(recorded("xplane", 10**7)) as (address, run):
        outline = ask(address, "timeline_outline", run=run, bookkeeping="true").value
        rows = list(range(sum(lane["rows"] for lane in outline["lanes"])))[:40]
        start, end = outline["captures"][0]["start"], outline["captures"][-1]["end"]
        medians, largest = [], 0
        for zoom in range(7):
            length = (end - start) // 10**zoom
            window = {"rows": rows, "pixels": PIXELS, "pixel_ns": length // PIXELS + 1}
            answers = [
                ask(address, "timeline_window", run=run, bookkeeping="true", start=at, **window)
                for at in (start + (end - start - length) * it // PLACES for it in range(PLACES))
            ]
            medians.append(median(it.ms for it in answers))
            largest = max(largest, *(it.size for it in answers))
    yield Figure(
        f"Timeline window, 10M events in {len(rows)} rows, seven zooms",
        "50 ms, 1 MB",
        f"{min(medians):.0f} to {max(medians):.0f} ms, at most {largest / 1000:.0f} kB",
        max(medians) <= 50 and largest <= 10**6,
    )
