"""The Plan tab, on a constructed run."""

import json
import re

import pytest
from playwright.sync_api import expect

from graph.drafts import graph_def, write_run
from plan.planned_runs import write_on_host

HOST, NO_GRAPH = "plan/host", "plan/no-graph"


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    write_on_host(logdir / HOST)
    write_run(logdir / NO_GRAPH, graph_def("a = Sin()"), {"a": 10})


def test_moving_a_scope_changes_the_prediction(open_tab, page):
    tab = open_tab(run=HOST, tab="plan")
    advice, proposed = tab.locator(".plan-advice"), tab.get_by_role("region", name="Proposed")
    expect(advice).to_contain_text("Move 4 operators to the device")
    expect(proposed.get_by_role("heading")).to_contain_text("~2.28 ms to 7.05 ms")
    expect(proposed.get_by_role("img", name=re.compile("^Copy to device"))).to_have_count(1)

    speedup = tab.get_by_label("Device speed-up")
    speedup.fill("10")
    speedup.press("Enter")
    expect(proposed.get_by_role("heading")).to_contain_text("~2.81 ms per step")

    proposed.locator("[data-group='head']").click()
    tab.get_by_role("group", name="Run on").get_by_role("button", name="Host").click()
    expect(advice).to_contain_text("With your pins, move 2 operators")
    expect(proposed.get_by_role("heading")).to_contain_text("~4.79 ms per step")
    expect(proposed.locator("[data-group='head']")).to_have_accessible_name(re.compile("CPU"))
    with page.expect_download() as download:
        tab.get_by_role("link", name="Node lists").click()
    assert json.loads(download.value.path().read_text())["calls"] == [["net/conv", "net/relu"]]

    page.go_back()
    expect(advice).to_contain_text("Move 4 operators")


def test_a_run_without_a_graph_says_why(open_tab):
    expect(open_tab(run=NO_GRAPH, tab="plan").get_by_text("no data-flow graph")).to_be_visible()
