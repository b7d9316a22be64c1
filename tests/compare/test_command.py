import csv
import io
import json

import pytest

import opclock
from built import by_name
from built import opclock as command
from compare.sketches import write_pair


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    for repeat in "12":
        write_pair(logs / "base" / repeat, logs / "new" / repeat)
    return logs


def test_a_slowdown_exits_with_1_and_agrees_with_the_library(logs):
    base, new = logs / "base/1", logs / "new/1"
    done = command("compare", base, new, "--fail-above", "5%", "--format", "json")
    result = json.loads(done.stdout)
    assert done.returncode == 1
    assert "opclock: Failed: the step is significantly slower" in done.stderr
    assert result == opclock.load(base).compare(opclock.load(new), fail_above=0.05)
    assert [row["status"] for row in result["rows"][:4]] == ["kept", "moved", "removed", "added"]
    moved = by_name(result["rows"])["post/TopK"]
    assert (moved["base_device"], moved["device"]) == ("CPU", "GPU:0")


def test_folders_and_flags_give_several_runs_and_a_speed_up_passes(logs):
    repeats = ("--new", logs / "base/2", "--new", logs / "base/1")
    done = command("compare", logs / "new", logs / "base/1", *repeats, "--fail-above", "5%")
    assert done.returncode == 0
    for text in ("Base: 2 runs, 8 steps. New: 2 runs", "GPU:0 to CPU", "-900.00 µs*", "Passed"):
        assert text in done.stdout
    assert "\x1b" not in done.stdout


def test_markdown_keeps_names_as_text(logs):
    text = command("compare", logs / "base", logs / "new", "--run", "1*", "--format", "markdown")
    assert "Base: 1 run, 4 steps." in text.stdout
    assert "| `net/conv/Conv2D` | 920.00 µs | 1.82 ms | +900.00 µs\\* |" in text.stdout
    assert r"| `` post/a\|b`<i>\x1b `` |" in text.stdout


def test_csv_has_every_row(logs):
    done = command("compare", logs / "base", logs / "new", "--by", "scope", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert (len(rows), rows[0]["name"], rows[0]["change_ns"]) == (4, "net/conv", "790000.0")


def test_unusable_input_exits_with_2(logs):
    done = command("compare", logs / "base", logs / "new", "--run", "x")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no run's name matches 'x'" in done.stderr


def test_cannot_tell_fails_if_asked_to(logs):
    sides = logs / "base/1", logs / "new/1", "--step", "2"
    assert command("compare", *sides, "--fail-above", "5%").returncode == 0
    done = command("compare", *sides, "--fail-above", "5%", "--fail-unclear")
    assert done.returncode == 1 and "Cannot tell, so failed: a side has only one" in done.stdout
