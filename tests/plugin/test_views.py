import re
from pathlib import Path

import pytest

import opclock
from opclock.query.filters import Filter
from opclock.query.registry import VIEWS, views

TESTS = Path(__file__).parents[1]
ALWAYS = {"overview", "operators", "compare"}
OPTIONAL = {"graph", "timeline", "calls", "transfers", "ranks", "benchmarks", "plan"}


@pytest.mark.parametrize(
    ("path", "offered"),
    [
        ("samples/nnabla.csv", {"graph"}),
        ("compatibility/captures/0.1.0/onnx_runtime", {"graph", "timeline", "plan"}),
        ("compatibility/captures/0.1.0/notifications", OPTIONAL - {"ranks", "benchmarks"}),
    ],
)
def test_a_run_is_offered_the_views_that_it_can_answer(path, offered):
    names = views(opclock.load(TESTS / path)._trace, Filter()).names
    assert {*names} & (ALWAYS | OPTIONAL) == ALWAYS | offered


def test_the_server_knows_each_view_of_at_most_eight_tabs():
    tabs = (TESTS.parent / "frontend/src/tabs.ts").read_text("utf-8")
    assert ALWAYS | OPTIONAL <= set(re.findall(r'\bid: "(\w+)"', tabs)) <= set(VIEWS)
    assert 1 < tabs.count("views: [") <= 8
