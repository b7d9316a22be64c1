"""Which runs ``opclock view`` makes of its paths, and what it refuses."""

import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from graph.drafts import write_offload
from jobs import write_job
from opclock.cli.app import build_app
from opclock.model.errors import InputError, QueryError
from opclock.server import standalone
from opclock.server.app import App
from opclock.server.paths import PathIndex
from small_runs import write_damaged, write_step

STEP = "step_0.runmetadata.pb"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("logs/a/train", "logs/b/train"):
        write_step(Path(folder), 0)
    write_job(Path("job"), 2)
    Path("job/other.json").write_bytes(Path("job/rank0.pt.trace.json").read_bytes())
    write_offload(Path("offload"))
    write_damaged(Path("damaged"))
    Path("empty").mkdir()
    Path("notes.txt").write_text("Not a profile.")


@pytest.mark.parametrize(
    ("paths", "together", "files_by_run"),
    [
        ("logs", None, {"logs/a/train": 1, "logs/b/train": 1}),
        ("logs/a/train logs/b/train", None, {"a/train": 1, "b/train": 1}),
        ("logs/a/train logs/a/train/", None, {"train": 1}),
        (f"logs/a/train/{STEP}", None, {STEP: 1}),
        (
            f"logs/a/train/{STEP} logs/b/train/{STEP}",
            None,
            {f"{it}/train/{STEP}": 1 for it in "ab"},
        ),
        ("job/rank*", None, {"job": 2}),
        ("job/*", None, {"other.json": 1, "rank": 2}),
        ("job/rank*", False, {"rank0.pt.trace.json": 1, "rank1.pt.trace.json": 1}),
        ("job/other.json job/rank0*", True, {"other.json and 1 more": 2}),
        ("offload/*", None, {"offload": 3}),
        ("logs/a offload/graph.pb", None, {"a/train": 2}),
    ],
)
def test_paths_make_runs(paths, together, files_by_run):
    named = [str(it) for word in paths.split() for it in sorted(Path().glob(word))]
    runs = PathIndex(named, together).listing().runs
    assert {name: len(it.files) for name, it in runs.items()} == files_by_run


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing.json", "No such file"),
        ("empty", "no profile was found"),
        ("notes.txt", "in no format that opclock reads"),
        ("damaged/host.xplane.pb", ""),
    ],
)
def test_unusable_input_is_refused_before_serving(path, cause, monkeypatch):
    monkeypatch.setattr("opclock.cli.view.bind", None)
    with pytest.raises(InputError, match=f"^{path}: .*{cause}"):
        CliRunner().invoke(
            build_app(), ["view", "logs", path, "--no-browser"], catch_exceptions=False
        )


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(QueryError, match=f"port {port} cannot be used"):
            standalone.bind(App([]), port)
        monkeypatch.setattr(standalone, "_USUAL_PORT", port)
        with standalone.bind(App([]), None) as server:
            assert server.socket.getsockname() == ("127.0.0.1", server.port)
            assert server.port != port
