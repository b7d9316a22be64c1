"""What IPython makes of a run, its tables and a benchmark's results."""

import pickle
import re
from html import unescape

import pytest
from IPython.core.formatters import DisplayFormatter

import opclock
from opclock.bench import OperatorProfile, Timing
from opclock.model.benchmark import Caveat
from small_runs import MODEL, write_step

HOSTILE = "<img src=x onerror=alert(1)>\x1b[31m"


def shown(value):
    """As plain text, and as the rows of its HTML tables."""
    formats = DisplayFormatter().format(value)[0]
    html = formats["text/html"].replace("<wbr>", "")
    assert "<img" not in html and "\x1b" not in html + formats["text/plain"]
    assert "color" not in html and "background" not in html
    rows = [re.findall("<t[dh].*?>(.*?)</t[dh]>", it) for it in re.findall("<tr>(.*?)</tr>", html)]
    return formats["text/plain"], [list(map(unescape, row)) for row in rows]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs") / "train"
    small = [(f"tail/n{it}", "Abs", (), 1, None) for it in range(40)]
    for step in (1, 2):
        write_step(folder, step, [*MODEL, (HOSTILE, "Odd", (), 500, None), *small])
    return opclock.load(folder)


def test_a_run_shows_its_summary_and_largest_operators(run):
    text, rows = shown(run)
    assert re.fullmatch(r"<opclock.Run \w+/train: 2 steps, 46 operators, \d+ events>", text)
    assert ["Wall time", "4.96 ms"] in rows
    assert ["Device compute", "2.80 ms", "56.5%"] in rows
    assert [row[0] for row in rows[-5:-3]] == ["net/conv/Conv2D", HOSTILE.replace("\x1b", "\\x1b")]


def test_rows_are_a_table_and_still_a_list(run):
    ops = run.ops()
    text, [titles, first, *rest] = shown(ops)
    assert dict(zip(titles, first, strict=True))["Total"] == "1.84 ms"
    assert len(rest) == 29 and "16 more rows" in text
    assert len(shown(ops[-2:])[1]) == 3
    assert pickle.loads(pickle.dumps(ops)) == list(ops)
    assert shown(run.calls())[0] == "No rows."
    assert shown(run.ops("scope", tree=True))[1][2][0] == "· conv"
    assert shown(run.compare(run)["rows"])[1][1][-1] == "no"


def test_estimates_are_marked(run):
    text, [titles, first, *_] = shown(run.transfers(bandwidth="1MB/s"))
    assert dict(zip(titles, first, strict=True))["Sum"] == "~2.05 ms"
    assert "~ marks an estimate" in text


def test_benchmark_results_are_tables(run):
    warnings = [Caveat("drift", "<img> drifted")]
    timing = Timing(
        name="<img>", results=[1e-3, 3e-3], number=5, repeats_asked=2, warnings=warnings
    )
    figures = dict(zip(*shown(timing)[1], strict=True))
    assert (figures["Name"], figures["Mean"], figures["Max"]) == ("<img>", "2.00 ms", "3.00 ms")
    assert shown(OperatorProfile(run, 1024))[1][1][:2] == ["Conv2D", "2"]
