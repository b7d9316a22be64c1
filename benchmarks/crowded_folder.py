"""``opclock ops`` on a folder with one trace, alone and beside 5,000 other files.

The other files are constructed: notes, logs, JSON, CSV, pictures and binary data, in equal parts.
"""

import json
import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from gpu_inputs import real
from measuring import OPCLOCK, Figure, cost_of, empty_cache

ROUNDS = 5
_TRACE = "bert-h100"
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


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as lone, tempfile.TemporaryDirectory() as crowded:
        kinds = list(_contents().items())
        for index in range(_FILES):
            suffix, content = kinds[index % len(kinds)]
            Path(crowded, f"{index}.{suffix}").write_bytes(content)
        taken: dict[str, list[list[float]]] = {lone: [], crowded: []}
        for folder in taken:
            shutil.copy(real(_TRACE), folder)
        for _ in range(ROUNDS):
            for folder, rounds in taken.items():
                empty_cache()
                rounds.append([cost_of(*OPCLOCK, "ops", folder).wall_s for _ in range(2)])
    times = (map(median, zip(*rounds, strict=True)) for rounds in taken.values())
    for when, target, alone, beside in zip(
        ("the first time", "again"), (2, 0.6), *times, strict=True
    ):
        yield Figure(
            f"One trace beside {_FILES:,} unrelated files, {when}",
            f"{target} s",
            f"{beside:.2f} s; {alone:.2f} s alone",
            beside <= target,
        )
