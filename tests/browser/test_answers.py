"""The Overview, Calls and Transfers views."""

import pytest
from playwright.sync_api import expect

from offload_files import HEADER, pair, write_device, write_host
from small_runs import MODEL, write_step

INPUT_BOUND, BATCHED = "answers/input", "answers/batched"


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    for step in range(6):
        wait = ("input/Next", "IteratorGetNext", (), 2000 if step else 50_000, None)
        write_step(logdir / INPUT_BOUND, step, (wait, *MODEL))
    (logdir / BATCHED).mkdir()
    write_host(logdir / BATCHED, call_us=2300, batch=8)
    write_device(logdir / BATCHED, HEADER + pair(0, 1200))


def test_the_overview_comes_first_and_a_finding_leads_to_its_evidence(open_tab):
    tab = open_tab(run=INPUT_BOUND)
    finding = tab.locator("[data-code=input_bound]")
    expect(finding).to_contain_text("saves at most 60.00 ms")
    tab.get_by_label("Warm-up").uncheck()
    expect(finding).to_contain_text("saves at most 10.00 ms")
    finding.get_by_text("Show in timeline").click()
    expect(tab.locator("canvas[data-selected-key='input/Next']")).to_be_visible()


def test_the_critical_path_shows_in_graph_timeline_and_table(open_tab):
    tab = open_tab(run=BATCHED)
    expect(tab.get_by_text("The largest part of wall time is Waiting")).to_be_visible()
    tab.get_by_role("button", name="In the timeline").click()
    expect(tab.get_by_label("Critical path")).to_be_checked()
    expect(tab.get_by_text("1 of 4")).to_be_visible()
    tab.get_by_role("tab", name="Graph").click()
    expect(tab.locator("[data-key='net/mm']")).to_contain_class("marked")
    tab.get_by_role("tab", name="Operators").click()
    expect(tab.locator("[data-key='net/mm'] [data-field=critical_ns]")).to_have_text("600.00 µs")


def test_a_call_is_explained_and_its_copies_are_estimated(open_tab):
    tab = open_tab(run=BATCHED, tab="calls")
    expect(tab.get_by_text("4 overlapping executions of 600.00 µs")).to_be_visible()
    expect(tab.locator("td[data-field=executions]")).to_have_text("~4")
    tab.get_by_role("tab", name="Transfers").click()
    tab.get_by_label("Assumed bandwidth").fill("2GB/s")
    tab.get_by_label("Assumed bandwidth").press("Enter")
    expect(tab.locator("td[data-field=sum_ns]").first).to_have_text("~16.00 µs")
