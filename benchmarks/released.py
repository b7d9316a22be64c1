"""The last release, built from this repository's history, to measure against."""

import subprocess
import sys
from functools import cache

from inputs import BUILD

COMMIT = "4d6b5f7"


@cache
def released_opclock() -> tuple[str, ...]:
    """The command that runs it, on the same Python and libraries as today's code."""
    folder = BUILD / f"released-{COMMIT}"
    if not (folder / "plugin/opclock/schemas.binpb").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=BUILD.parent)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        build = [sys.executable, "setup.py", "--quiet", "build_generated"]
        subprocess.run(build, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return "env", f"PYTHONPATH={folder / 'plugin'}", sys.executable, "-m", "opclock"
