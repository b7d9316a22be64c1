"""The command line, with workers that stop at a known point, so that a test can kill them there."""

import os
import time
from pathlib import Path

from opclock.cli.app import main
from opclock.store import decoding

FILES_BEFORE_HOLDING = 4


def hold_after_a_few_files(cache):
    """Then create ``held.PID``, and wait for ``released``. Both are beside the cache."""
    cache, decode = Path(cache), decoding._decode

    def held(*arguments):
        if len(list(cache.glob("*.opclock"))) >= FILES_BEFORE_HOLDING:
            cache.with_name(f"held.{os.getpid()}").touch()
            while not cache.with_name("released").exists():
                time.sleep(0.01)
        return decode(*arguments)

    decoding._decode = held


if __name__ == "__main__":
    main()
else:
    # A worker, which imports this file as its main module or as Dask's preload.
    hold_after_a_few_files(os.environ["OPCLOCK_CACHE"])
