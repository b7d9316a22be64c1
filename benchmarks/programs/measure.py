"""Runs a command, and prints its wall seconds, CPU seconds and peak megabytes."""

import resource
import subprocess
import sys
import time

began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
wall_s = time.perf_counter() - began
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(wall_s, used.ru_utime + used.ru_stime, peak_bytes / 1e6)
