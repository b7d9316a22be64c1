import json
import ntpath
import subprocess
import sys
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

from opclock.server.plugin import log_folders
from served import serving
from small_runs import write_step


@pytest.mark.parametrize(
    ("spec", "folders"),
    [
        ("a:/logs/a,b:rel/b", [("a", "/logs/a"), ("b", "rel/b")]),
        ("/logs/12:30", [("", "/logs/12:30")]),
        ("s3://bucket/x,far:s3://bucket/y", [("", "s3://bucket/x"), ("far", "s3://bucket/y")]),
        (r"C:\logs,c:D:\logs", [("", r"C:\logs"), ("c", r"D:\logs")]),
    ],
)
def test_logdir_spec_is_split_into_named_folders(spec, folders):
    assert log_folders("", spec) == folders


def test_on_windows_a_drive_is_no_name_whichever_way_its_slashes_lean(monkeypatch):
    monkeypatch.setattr("opclock.server.plugin.os", SimpleNamespace(path=ntpath))
    assert log_folders("", "C:/logs,new:D:/logs") == [("", "C:/logs"), ("new", "D:/logs")]


def test_tensorboard_serves_the_runs_of_a_logdir_spec(tmp_path):
    write_step(tmp_path / "one" / "train", 1)
    write_step(tmp_path / "two", 1)
    spec = f"old:{tmp_path / 'one'},new:{tmp_path / 'two'}"
    with (
        serving("--logdir_spec", spec) as address,
        urlopen(f"{address}data/plugin/opclock/runs") as response,
    ):
        assert [run["name"] for run in json.load(response)["runs"]] == ["old/train", "new/."]


def test_starting_the_plugin_imports_no_reader():
    script = """
import sys, types
from opclock.server.plugin import OpclockPlugin
plugin = OpclockPlugin(types.SimpleNamespace(logdir="logs", flags=None))
assert plugin.is_active() and plugin.get_plugin_apps() and plugin.frontend_metadata()
print([name for name in sys.modules if name.startswith(("opclock.readers", "opclock.query"))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
