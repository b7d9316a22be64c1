"""The HTML report: of GPU traces beside the last release, and as the streams grow in number."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpu_inputs import SOURCES, many_streams, tiled
from gpu_traces import beside_the_release
from measuring import OPCLOCK, Figure, cost_of, empty_cache
from released import released_opclock

_RECORDS = 100_000
_STREAMS = 1000


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        export = "export", "--format", "html", "-o", Path(folder, "report.html")
        for title, source in SOURCES.items():
            today, released = beside_the_release(*export, tiled(source, _RECORDS))
            yield _against_the_release(f"{title}, 100k records", today.wall_s, released.wall_s)

        def wall_s(command: tuple[str, ...], streams: int) -> float:
            empty_cache()
            return cost_of(*command, *export, many_streams(streams)).wall_s

        # Once each, since the release takes a minute.
        few, before = wall_s(OPCLOCK, _STREAMS), wall_s(released_opclock(), _STREAMS)
        yield _against_the_release(f"{_STREAMS:,} streams", few, before)
        many = wall_s(OPCLOCK, 10 * _STREAMS)
    yield Figure(
        f"HTML report of ten times the streams and their events, up to {10 * _STREAMS:,}",
        "12× the time",
        f"{many / few:.1f}×: {many:.1f} s",
        many <= 12 * few,
    )


def _against_the_release(title: str, today_s: float, released_s: float) -> Figure:
    return Figure(
        f"HTML report of {title}: wall time",
        "0.33× the release's",
        f"{today_s / released_s:.2f}×: {today_s:.1f} s; the release {released_s:.1f} s",
        3 * today_s <= released_s,
    )
