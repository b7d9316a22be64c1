import gzip
from pathlib import Path

import pytest
from typer.testing import CliRunner

import opclock
from opclock.cli.app import build_app
from opclock.model.errors import InputError, QueryError

REPORT = Path(__file__).parents[1] / "samples" / "nnabla.csv"


def run(*arguments, source=REPORT):
    words = ["export", str(source), *map(str, arguments)]
    return CliRunner().invoke(build_app(), words, catch_exceptions=False)


def test_a_file_and_standard_output_hold_the_same(tmp_path):
    printed = run("--format", "csv", "--by", "type").stdout
    run("--format", "csv", "--by", "type", "-o", tmp_path / "ops.csv.gz")
    assert gzip.decompress((tmp_path / "ops.csv.gz").read_bytes()).decode() == printed
    assert [line.split(",")[0] for line in printed.splitlines()] == ["name", "Affine", "ReLU"]
    opclock.load(REPORT).export(tmp_path / "ops.csv", "csv", by="type")
    assert (tmp_path / "ops.csv").read_text() == printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chrome", "no timestamps"),
        ("csv --table events", "no timestamps"),
        ("csv --table nodes", "choose one of ops, calls, transfers, events"),
        ("csv --by colour", "cannot group by"),
        ("csv --table events --by type", "leave out --by"),
        ("dot --table ops", "go with --format csv"),
        ("chrome --per-step", "goes with the graph"),
        ("json --step 9", "no step 9"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, arguments, message):
    (tmp_path / "out").write_text("old")
    with pytest.raises(QueryError, match=message):
        run("--format", *arguments.split(), "-o", tmp_path / "out")
    assert [it.read_text() for it in tmp_path.iterdir()] == ["old"]


def test_a_failure_while_writing_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(trace, query):
        yield "begun"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("opclock.export.files._pieces", fill_the_disk)
    (tmp_path / "out").write_text("old")
    with pytest.raises(InputError, match="cannot be written: No space"):
        run("--format", "dot", "-o", tmp_path / "out")
    assert [it.read_text() for it in tmp_path.iterdir()] == ["old"]


def test_the_input_is_never_overwritten(tmp_path):
    source = tmp_path / "profile.csv"
    source.write_bytes(REPORT.read_bytes())
    with pytest.raises(InputError, match="one of the run's files"):
        run("--format", "csv", "-o", source, source=source)
    assert source.read_bytes() == REPORT.read_bytes()


@pytest.mark.parametrize("target", ["missing/ops.csv", "."])
def test_a_path_that_cannot_be_written(tmp_path, target):
    with pytest.raises(InputError, match="cannot be written"):
        run("--format", "csv", "-o", tmp_path / target)
