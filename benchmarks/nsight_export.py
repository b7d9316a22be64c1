"""Opens an Nsight Systems export of a million kernels, with an empty cache.

The files are constructed: a real export's rows, repeated end to end.
"""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from against_peers import ROUNDS, cold_table
from inputs import from_corpus, made
from measuring import Figure, median_cost

KERNELS = 10**6
_CUPTI = "CUPTI_ACTIVITY_KIND_"
_DEVICE = [f"{_CUPTI}{kind}" for kind in ("KERNEL", "MEMCPY", "MEMSET")]
_CALLS = [f"{_CUPTI}{kind}" for kind in ("RUNTIME", "SYNCHRONIZATION", "OVERHEAD")]
TABLES = {
    "with their copies": _DEVICE,
    "with CUDA calls too": [*_DEVICE, *_CALLS],
    "with a range for each operator too": [*_DEVICE, *_CALLS, "NVTX_EVENTS"],
}


def tile(original: Path, tables: list[str], path: Path) -> None:
    """Of the tables of events, the new file has only these."""
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path, uri=True)) as database, database:
        database.execute("attach ? as original", [f"{original.resolve().as_uri()}?immutable=1"])
        count, span, ids = database.execute(
            "select count(*), max(end) - min(start), max(correlationId) "
            f"from original.{_CUPTI}KERNEL"
        ).fetchone()
        shifts = {"start": 2 * span, "end": 2 * span, "correlationId": 2 * ids}
        for table, statement in database.execute(
            "select name, sql from original.sqlite_master where type = 'table'"
        ).fetchall():
            is_tiled = table in tables
            if not is_tiled and table.startswith((_CUPTI, "NVTX_EVENTS")):
                continue
            database.execute(statement)
            names = [row[1] for row in database.execute(f"pragma table_info({table})")]
            for copy in range(math.ceil(KERNELS / count) if is_tiled else 1):
                values = (
                    f"{name} + {copy * shifts[name]}" if name in shifts else f'"{name}"'
                    for name in names
                )
                database.execute(
                    f"insert into main.{table} select {', '.join(values)} from original.{table}"
                )


def figures() -> Iterator[Figure]:
    original = from_corpus("nsight/pytorch-2gpu.sqlite")
    for title, tables in TABLES.items():
        file = made(f"nsight-{len(tables)}-tables", "run.sqlite", partial(tile, original, tables))
        cost = median_cost(cold_table(file) for _ in range(ROUNDS))
        yield Figure(
            f"Nsight, 1M kernels {title}: {file.stat().st_size / 1e6:.0f} MB",
            "5 s, 300 MB",
            f"{cost.wall_s:.1f} s, {cost.peak_mb:,.0f} MB",
            cost.wall_s <= 5 and cost.peak_mb <= 300,
        )
