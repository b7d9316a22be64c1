"""The HTML report: of GPU traces beside the last release, and as the streams grow in number."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpu_inputs import SOURCES, many_streams, tiled
from gpu_traces import beside_the_release
from measuring import OPCLOCK, Figure, cost_of, empty_cache

_RECORDS = 100_000
_STREAMS = 1000


def figures() -> Iterator[Figure]:
    files = {f"{name}, 100k records": tiled(source, _RECORDS) for name, source in SOURCES.items()}
    files[f"{_STREAMS:,} streams"] = many_streams(_STREAMS)
    with tempfile.TemporaryDirectory() as folder:
        export = "export", "--format", "html", "-o", Path(folder, "report.html")
        for title, file in files.items():
            today, released = beside_the_release(*export, file)
            ratio = today.wall_s / released.wall_s
            yield Figure(
                f"HTML report of {title}: wall time",
                "0.33× the release's",
                f"{ratio:.2f}×: {today.wall_s:.1f} s; the release {released.wall_s:.1f} s",
                ratio <= 1 / 3,
            )
        empty_cache()
        few, many = (
            cost_of(*OPCLOCK, *export, many_streams(count)).wall_s
            for count in (_STREAMS, 10 * _STREAMS)
        )
    yield Figure(
        f"HTML report of ten times the streams and their events, up to {10 * _STREAMS:,}",
        "12× the time",
        f"{many / few:.1f}×: {many:.1f} s",
        many <= 12 * few,
    )
