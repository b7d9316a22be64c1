"""Times reopening a run from the cache, from the command line and from the server.

Usage: python benchmarks/reopening.py FILE

FILE is a profile, alone in its folder. A temporary cache is used.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 5
TAB_TABLE = {"critical": "true", "limit": 200}


def command(*arguments: str, **environment: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB of one whole process."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "opclock", *arguments],
        stdout=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"opclock {arguments[0]} failed")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak


def report(title: str, *samples: tuple[float, ...]) -> None:
    wall, cpu, *peak = map(statistics.median, zip(*samples, strict=True))
    memory = f", {peak[0]:,.0f} MiB" if peak else ""
    print(f"{title:<52}wall {wall:7.3f} s, CPU {cpu:7.3f} s{memory}", flush=True)


def from_server(folder: str) -> None:
    from werkzeug.test import Client

    from opclock.tensorboard.app import App

    def timed(client: Client, route: str, **parameters: object) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        while (answer := client.get(route, query_string=parameters)).status_code == 202:
            pass
        if answer.status_code != 200:
            sys.exit(answer.text)
        return time.perf_counter() - wall, time.process_time() - cpu

    requests = {
        "a table, which opens the run": TAB_TABLE,
        "the same table again": TAB_TABLE,
        "the table by type": {"by": "type", "limit": 200},
    }
    samples: dict[str, list[tuple[float, float]]] = {title: [] for title in requests}
    for repeat in range(REPEATS):
        client = Client(App([("", folder)]))
        run = json.loads(client.get("/runs").text)["runs"][0]["name"]
        for title, parameters in requests.items():
            # An offset of its own, so that no repeat finds the page that another one stored.
            offset = repeat if "by" in parameters else 0
            samples[title].append(timed(client, "/ops", run=run, offset=offset, **parameters))
    for title, taken in samples.items():
        report(f"server: {title}", *taken)


def main() -> None:
    [file] = sys.argv[1:] or sys.exit(__doc__)
    folder = str(Path(file).parent)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OPCLOCK_CACHE"] = cache = os.path.join(scratch, "cache")
        # An installed package has its bytecode; a checkout may not.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", os.path.join(scratch, "bytecode"))
        report("opclock --version", *(command("--version") for _ in range(REPEATS)))
        report("opclock ops FILE, no cache", command("ops", file, OPCLOCK_CACHE_SIZE="0"))
        report("opclock ops FILE, cold", command("ops", file))
        print(f"  the cache holds {sum(it.stat().st_size for it in os.scandir(cache)):,} bytes")
        for title, path in (("FILE", file), ("FOLDER", folder)):
            report(f"opclock ops {title}, again", *(command("ops", path) for _ in range(REPEATS)))
        report("opclock ingest FOLDER", command("ingest", folder))
        print(f"  the cache holds {sum(it.stat().st_size for it in os.scandir(cache)):,} bytes")
        from_server(folder)


if __name__ == "__main__":
    main()
