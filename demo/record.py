"""Record the demo's runs: ``python demo/record.py LOGDIR``."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

RUNS = {
    "train_cnn.py": ["keras-cnn"],
    "train_loop.py": ["loop-slow-preprocessing", "loop-fixed"],
    "plan_detector.py": ["detector-emulated-accelerator", "detector-emulated-planned"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Record the demo's runs, replacing earlier ones.")
    parser.add_argument("logdir", type=Path)
    logdir = parser.parse_args().logdir
    environment = {"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, "KERAS_BACKEND": "tensorflow"}
    for script, runs in RUNS.items():
        folders = [logdir / run for run in runs]
        for folder in folders:
            print(f"Recording {folder}", flush=True)
            shutil.rmtree(folder / "plugins" / "opclock", ignore_errors=True)
            for step_times in folder.glob("events.opclock.*"):
                step_times.unlink()
        command = [sys.executable, str(Path(__file__).with_name(script)), *map(str, folders)]
        subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    main()
