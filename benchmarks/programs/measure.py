"""Runs a command, and prints its wall and CPU seconds and peak megabytes, workers included."""

import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path


def resident_bytes(pid: str, *, is_worker: bool = False) -> int:
    """Of a process and all below it. Libraries, which they share, count once. Linux only."""
    resident, shared = map(int, Path(f"/proc/{pid}/statm").read_text().split()[1:3])
    own = (resident - shared * is_worker) * resource.getpagesize()
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for listed in lists for child in listed.read_text().split()]
    return own + sum(resident_bytes(child, is_worker=True) for child in children)


def watch(pid: int, samples: list[int]) -> None:
    """The system keeps the peak of each process, but not of their sum."""
    while True:
        with suppress(OSError):
            samples.append(resident_bytes(str(pid)))
        time.sleep(0.05)


began, samples = time.perf_counter(), list[int]()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
threading.Thread(target=watch, args=(process.pid, samples), daemon=True).start()
if process.wait():
    sys.exit(process.returncode)
wall_s = time.perf_counter() - began
used = resource.getrusage(resource.RUSAGE_CHILDREN)
samples.append(used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
print(wall_s, used.ru_utime + used.ru_stime, max(samples) / 1e6)
