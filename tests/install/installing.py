"""A copy of the sources, and a user's environment: outside the checkout, and with no Node."""

import json
import os
import shutil
import subprocess
import venv
from pathlib import Path

from offload_files import HEADER, pair, write_device, write_host
from served import announcing

ROOT = Path(__file__).resolve().parents[2]
_SOURCES = ("frontend", "plugin", "protos")
_FILES = ("LICENSE", "MANIFEST.in", "README.md", "pyproject.toml", "setup.py")
_GENERATED = ("node_modules", "static", "schemas.binpb", "__pycache__", "*.egg-info")
_TOOLS = ("git", "sh")
"""All that is on the user's PATH. pip needs the one for a git URL, and npm the other."""


def copy_sources(folder):
    for name in _SOURCES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns(*_GENERATED))
    for name in _FILES:
        shutil.copy(ROOT / name, folder)
    return folder


def output_of(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, **settings)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-4000:]
    return done.stdout.decode()


class Environment:
    def __init__(self, folder, python=None):
        """With no ``python``, it is of this one, and has no pip."""
        self.folder, self._bin = folder, folder / "venv" / "bin"
        if python:
            output_of(python, "-m", "venv", folder / "venv")
        else:
            venv.create(folder / "venv", symlinks=True)
        for tool in filter(None, map(shutil.which, _TOOLS)):
            (self._bin / Path(tool).name).symlink_to(tool)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        self.settings = {"cwd": folder, "env": inherited | {"PATH": str(self._bin)}}
        self.python = self._bin / "python"

    def run(self, program, *arguments):
        return output_of(self._bin / program, *arguments, **self.settings)

    def serving(self, program, *arguments):
        return announcing([self._bin / program, *arguments], **self.settings)

    def write_run(self):
        """A host's step around a call that computes for 600 µs on a device."""
        folder = self.folder / "logs" / "offload"
        folder.mkdir(parents=True, exist_ok=True)
        write_host(folder)
        write_device(folder, HEADER + pair(0, 1200))
        return folder


_LIBRARY = """
import importlib.util, opclock
assert not any(map(importlib.util.find_spec, ["tensorflow", "keras", "torch", "jax"]))
with opclock.Writer("written") as writer:
    reports = [opclock.Notification("call", 0, "e", "op", *it) for it in [("start", 0), ("end", 7)]]
    writer.add_notifications(reports, 0, clock_hz=1e6)
print(opclock.load("written").summary()["kernels"]["sum_ns"], opclock.__file__)
"""


def check_library_and_commands(user):
    """Between them, these import every dependency and read the compiled schemas."""
    kernel_ns, home = user.run("python", "-c", _LIBRARY).split(maxsplit=1)
    assert kernel_ns == "7000"
    assert Path(home).is_relative_to(user.folder)

    def ask(*arguments):
        return json.loads(user.run("opclock", *arguments, "--format", "json"))

    run = user.write_run()
    assert ask("summary", run)["kernels"]["sum_ns"] == 600_000
    assert "600.00 µs" in user.run("opclock", "ops", run, "--by", "type")
    assert ask("plan", run)["measured_step_ns"] == 1_150_000
    assert ask("compare", run, run)["step"]["change_ns"] == 0
    assert "<script" in user.run("opclock", "export", run, "--format", "html")
    (timing,) = ask("bench", "time:time", "--repeat", "3", "--number", "9")["rows"]
    assert timing["ci_low_ns"] <= timing["mean_ns"] <= timing["ci_high_ns"]
