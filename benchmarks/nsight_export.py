"""Opens an Nsight Systems export of a million kernels, with an empty cache.

    python benchmarks/nsight_export.py EXPORT.sqlite

The files are constructed: the given export's rows, repeated end to end.
"""

import math
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from measuring import OPCLOCK, cost_of, empty_cache

KERNELS = 10**6
_CUPTI = "CUPTI_ACTIVITY_KIND_"
_DEVICE = [f"{_CUPTI}{kind}" for kind in ("KERNEL", "MEMCPY", "MEMSET")]
_CALLS = [f"{_CUPTI}{kind}" for kind in ("RUNTIME", "SYNCHRONIZATION", "OVERHEAD")]
TABLES = {
    "Kernels and copies": _DEVICE,
    "With CUDA calls": [*_DEVICE, *_CALLS],
    "With a range for each operator": [*_DEVICE, *_CALLS, "NVTX_EVENTS"],
}


def tile(original: Path, path: Path, tables: list[str]) -> int:
    """Add these tables to the file, if it lacks them. Returns the rows of all."""
    with closing(sqlite3.connect(path, uri=True)) as database, database:
        database.execute("attach ? as original", [f"{original.resolve().as_uri()}?immutable=1"])
        count, span, ids = database.execute(
            "select count(*), max(end) - min(start), max(correlationId) "
            f"from original.{_CUPTI}KERNEL"
        ).fetchone()
        shifts = {"start": 2 * span, "end": 2 * span, "correlationId": 2 * ids}
        present = {name for (name,) in database.execute("select name from main.sqlite_master")}
        for table, statement in database.execute(
            "select name, sql from original.sqlite_master where type = 'table'"
        ).fetchall():
            is_tiled = table in tables
            if table in present or (not is_tiled and table.startswith((_CUPTI, "NVTX_EVENTS"))):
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
        counts = (database.execute(f"select count(*) from {table}") for table in tables)
        return sum(found.fetchone()[0] for found in counts)


def main() -> None:
    print("| Holds | Rows | File | Wall | CPU and memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OPCLOCK_CACHE"] = os.path.join(scratch, "cache")
        os.mkdir(os.environ["OPCLOCK_CACHE"])
        path = Path(scratch, "tiled.sqlite")
        for title, tables in TABLES.items():
            rows = tile(Path(sys.argv[1]), path, tables)
            empty_cache()
            cost, size = cost_of(*OPCLOCK, "summary", path), f"{path.stat().st_size / 1e6:,.0f} MB"
            print(f"| {title} | {rows:,} | {size} | {cost.wall_s:.1f} s | {cost} |", flush=True)


if __name__ == "__main__":
    main()
