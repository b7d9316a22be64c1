"""CPU time of ``opclock ops`` on a folder with one trace, alone and beside 5,000 other files.

    python benchmarks/crowded_folder.py TRACE

The other files are constructed: notes, logs, JSON, CSV, pictures and binary data, in equal parts.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_FILES = 5000
_WORDS = ("loss", "step", "epoch", "the", "model", "name", "time", "total", "value", "calls")


def _contents() -> dict[str, bytes]:
    pick = random.Random(1)
    lines = [f"{' '.join(pick.choices(_WORDS, k=8))} {pick.random():.4f}" for _ in range(300)]
    rows = [",".join(str(pick.randrange(999)) for _ in range(6)) for _ in range(300)]
    return {
        "txt": "\n".join(lines[:60]).encode(),
        "log": "\n".join(lines).encode(),
        "json": json.dumps({f"k{key}": pick.random() for key in range(100)}, indent=1).encode(),
        "csv": "\n".join(["a,b,c,d,e,f", *rows]).encode(),
        "png": b"\x89PNG\r\n\x1a\n" + pick.randbytes(30_000),
        "bin": pick.randbytes(8000),
    }


def _measure(title: str, folder: Path) -> None:
    before = os.times()
    command = [sys.executable, "-m", "opclock", "ops", str(folder)]
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    user_s = after.children_user - before.children_user
    print(f"{title}: {user_s + after.children_system - before.children_system:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OPCLOCK_CACHE"] = os.path.join(scratch, "cache")
        (folder := Path(scratch, "logs")).mkdir()
        shutil.copy(sys.argv[1], folder)
        _measure("alone, the first time", folder)
        _measure("alone, again", folder)
        kinds = list(_contents().items())
        for index in range(_FILES):
            suffix, content = kinds[index % len(kinds)]
            (folder / f"{index}.{suffix}").write_bytes(content)
        _measure("crowded, the first time", folder)
        _measure("crowded, again", folder)


if __name__ == "__main__":
    main()
