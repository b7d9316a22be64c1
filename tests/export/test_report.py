"""What a report holds, read back from its file. tests/browser opens it."""

import base64
import gzip
import json
import re
from itertools import accumulate, product

import pytest
from typer.testing import CliRunner

import opclock
from jobs import write_job, write_rank
from opclock.cli.app import build_app
from opclock.export.report import graph, timeline
from opclock.model.errors import InputError, QueryError
from opclock.query.filters import Filter
from opclock.query.timeline import opening_span
from small_runs import MODEL, write_step

EVENTS_A_STEP = 7


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return opclock.load(write_job(tmp_path_factory.mktemp("job"), 1, steps=range(6)))


@pytest.fixture
def report(run, tmp_path):
    def write(of=run, **options):
        of.export(tmp_path / "report.html", "html", **options)
        return read(tmp_path / "report.html")

    return write


def read(path):
    """The list of contents, and all parts."""
    packed = re.findall(r'application/gzip">(.*?)<', path.read_text(encoding="utf-8"))
    parts = [json.loads(gzip.decompress(base64.b64decode(it))) for it in packed]
    return parts[-1], parts


def steps_of_events(contents, parts):
    column = parts[contents["timeline"]]["columns"]["step"]
    return sorted(column["values"][it] for it in column["codes"])


@pytest.mark.parametrize(
    ("options", "steps", "scope"),
    [
        ({}, range(6), "the whole run"),
        ({"steps": "1, 3-4"}, [1, 3, 4], "steps 1, 3–4"),
        ({"steps": range(2)}, [0, 1], "steps 0–1"),
        ({"steps": "4-999999999999"}, [4, 5], "steps 4–5"),
        ({"step": 2}, [2], "step 2"),
    ],
)
def test_the_timeline_holds_the_chosen_steps(report, options, steps, scope):
    contents, parts = report(**options)
    assert steps_of_events(contents, parts) == sorted([*steps] * EVENTS_A_STEP)
    assert contents["scope"] == f"The timeline holds {scope}."
    assert {it["step"] for it in contents["choices"]} == {None, *steps}
    assert bool(contents["left_out"]) == bool(options)


def test_the_timeline_opens_where_the_server_would(report, tmp_path):
    write_job(tmp_path / "job", 2, late={1: 500})
    write_rank(tmp_path / "job", 2, steps=range(1, 4))
    job = opclock.load(tmp_path / "job")
    contents, parts = report(job)
    held = {(it["step"], it["rank"]): it["span"] for it in parts[contents["timeline"]]["openings"]}
    for step, rank in product((0, 1, 2, 3), (None, 0, 1, 2)):
        served = opening_span(job._trace, Filter(step=step, rank=rank)).span
        assert held[step, rank] == {"start": served.start, "end": served.end}


def test_a_large_run_keeps_whole_steps_and_says_so(report, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 2 * EVENTS_A_STEP + 3)
    contents, parts = report()
    assert steps_of_events(contents, parts) == [0] * EVENTS_A_STEP + [1] * EVENTS_A_STEP
    assert re.match("The timeline of steps 2–5.* room for 17 events", contents["left_out"][0])
    [summary, *_] = parts[contents["choices"][0]["figures"]]["answers"]
    assert summary["answer"]["steps"] == 6


def test_a_step_that_is_too_large_is_cut_in_time_and_not_thinned(report, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 5)
    contents, parts = report(steps="3")
    assert contents["scope"] == "The timeline holds the start of step 3."
    held = parts[contents["timeline"]]
    [capture], [_, rest] = (
        held["outlines"][0]["outline"]["captures"],
        held["outlines"][0]["left_out"],
    )
    assert rest["start"] == capture["end"]
    starts = list(accumulate(held["rising"]["start_ns"]))
    assert len(starts) == 5 and max(starts) < capture["end"]


def test_tables_and_graphs_keep_their_largest_and_say_so(report, tmp_path, monkeypatch):
    for module in ("figures", "contents"):
        monkeypatch.setattr(f"opclock.export.report.{module}.MOST_ROWS", 3)
    monkeypatch.setattr(graph, "MOST_BOXES", 2)
    monkeypatch.setattr(graph, "MOST_NODES", 2)
    write_step(tmp_path / "run", 0)
    contents, parts = report(opclock.load(tmp_path / "run"))
    tables = parts[contents["choices"][0]["figures"]]["tables"]
    nodes, tree = tables[0], next(it for it in tables if it["tree"])
    assert [it["key"] for it in nodes["page"]["rows"]] == [MODEL[at][0] for at in (1, 3, 0)]
    assert [it["key"] for it in tree["page"]["rows"]] == ["net", "net/conv", "net/conv/Conv2D"]
    assert parts[contents["nodes"]]["keys"] == ["net/conv/Conv2D", "net/head/MatMul"]
    assert [it.split(",")[0] for it in contents["left_out"]] == [
        "In each table",
        "In the graph",
        "In the graph's search",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": "9-12"}, "no step 9 to 12: its steps are 0–5"),
        ({"steps": "1,7"}, "no step 7"),
        ({"steps": "3-1"}, "not a choice of steps"),
        ({"steps": "first"}, "not a choice of steps"),
        ({"steps": []}, "not a choice of steps"),
        ({"by": "type"}, "go with --format csv"),
        ({"rank": 4}, "no rank 4"),
    ],
)
def test_a_refusal_says_what_can_be_asked(report, options, message):
    with pytest.raises(QueryError, match=message):
        report(**options)


def test_compare_writes_its_report_when_the_gate_fails(tmp_path):
    for step in range(4):
        write_step(tmp_path / "a" / "logs" / "run", step, MODEL[1:])
        write_step(tmp_path / "b" / "logs" / "run", step)
    base, new = (tmp_path / it / "logs" / "run" for it in "ab")

    def compare(report):
        words = ["compare", base, new, "--fail-above", "5%", "--html", report]
        return CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False)

    assert compare(tmp_path / "report.html").exit_code == 1
    comparison = read(tmp_path / "report.html")[0]["comparison"]
    assert comparison["gate"]["verdict"] == "fail"
    assert comparison["base"] != comparison["new"]
    with pytest.raises(InputError, match="one of the run's files"):
        compare(base / "step_0.runmetadata.pb")
