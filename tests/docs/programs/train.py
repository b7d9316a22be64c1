"""Stands for a user's program. Its steps are constructed, so a comparison cannot vary."""

import sys
from pathlib import Path

from small_runs import write_step

for step in range(3):
    write_step(Path(sys.argv[sys.argv.index("--logdir") + 1]), step)
