import csv
import io
import os
import subprocess
import sys

import pytest

import opclock
from built import opclock as command
from built import opclock_json
from small_runs import MODEL, write_step

HOSTILE = ("=cmd|'/c'!A0", "[bold]x[/bold]\x1b[2J\x07")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_step(folder, 0, (*MODEL, *((name, "Relu", (), 5, None) for name in HOSTILE)))
    return folder


def test_the_library_and_the_command_agree(folder):
    run = opclock.load(folder)
    assert opclock_json("summary", folder) == run.summary()
    assert opclock_json("ops", folder, "--by", "type")["rows"] == run.ops("type")


def test_names_stay_text(folder):
    table = command("ops", folder).stdout
    assert r"[bold]x[/bold]\x1b[2J\x07" in table
    assert "\x1b" not in table
    rows = csv.DictReader(io.StringIO(command("ops", folder, "--format", "csv").stdout))
    assert "'=cmd|'/c'!A0" in [row["name"] for row in rows]


def test_the_summary_comes_as_text_and_csv(folder):
    assert "Kernels      3: busy 1.40 ms" in command("summary", folder).stdout
    assert "kernels.sum_ns,1400000\n" in command("summary", folder, "--format", "csv").stdout


def test_csv_is_utf8_where_the_terminal_is_not(tmp_path):
    write_step(tmp_path, 0, [("卷积", "Relu", (), 5, None)])
    asked = [sys.executable, "-m", "opclock", "ops", tmp_path, "--format"]
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "卷积,Relu".encode() in subprocess.check_output([*asked, "csv"], env=windows)
    assert rb"\u5377" in subprocess.check_output([*asked, "table"], env=windows)


def test_unusable_input_exits_with_2_and_one_message(tmp_path, folder):
    missing = command("summary", tmp_path / "gone.pb")
    assert (missing.returncode, missing.stdout) == (2, "")
    assert missing.stderr == f"opclock: {tmp_path / 'gone.pb'}: No such file or directory\n"
    assert command("ops", folder, "--step", "9").returncode == 2


def test_tables_convert_to_pandas_with_missing_values_kept(folder):
    frame = opclock.load(folder).ops().to_pandas().set_index("name")
    assert frame["device_ns"].sum() == 1_400_000
    assert frame["device_ns"].isna()["post/TopK"]


def test_reading_imports_no_framework(folder):
    program = (
        "import sys, opclock; opclock.load(sys.argv[1]).summary();"
        "print(sorted({'tensorflow', 'torch', 'jax', 'keras'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, folder], text=True) == "[]\n"


def test_the_summary_marks_estimates():
    sample = os.path.join(os.path.dirname(__file__), "..", "samples", "qnn.csv")
    printed = " ".join(command("summary", sample).stdout.split())
    assert "busy ~40.00 µs, sum ~40.00 µs" in printed
    assert "Device compute ~40.00 µs" in printed
    assert "~ marks an estimate" in printed
