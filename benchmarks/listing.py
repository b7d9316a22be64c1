"""Times the tab's list of a log directory with 1,000 runs.

Usage: python benchmarks/listing.py [FILE]

Each run holds a link to FILE. Without one, it holds an event file and a capture's manifest.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from tensorboard.summary.writer.event_file_writer import EventFileWriter
from werkzeug.test import Client

from opclock.schemas import CAPTURE_MAGIC, MANIFEST_NAME
from opclock.tensorboard.app import App

RUNS = 1000


def write_runs(logdir: Path, profile: Path | None) -> None:
    EventFileWriter(str(logdir / "first")).close()
    [events] = (logdir / "first").iterdir()
    for index in range(RUNS):
        run = logdir / f"sweep_{index // 50}" / f"run_{index}"
        run.mkdir(parents=True)
        if profile:
            (run / profile.name).symlink_to(profile.resolve())
        else:
            (run / events.name).write_bytes(events.read_bytes())
            capture = run / "plugins" / "opclock" / "capture"
            os.makedirs(capture)
            (capture / MANIFEST_NAME).write_text(json.dumps({"magic": CAPTURE_MAGIC}))


def main() -> None:
    with tempfile.TemporaryDirectory() as logdir:
        write_runs(Path(logdir), Path(sys.argv[1]) if sys.argv[1:] else None)
        for title in ("first listing", "later search"):
            client = Client(App([("", logdir)]))
            wall, cpu = time.perf_counter(), time.process_time()
            count = len(json.loads(client.get("/runs").text)["runs"])
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{title}: {count:,} runs, wall {wall:.2f} s, CPU {cpu:.2f} s")


if __name__ == "__main__":
    main()
