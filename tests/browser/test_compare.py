"""The Compare view, on two constructed programs."""

import pytest
from playwright.sync_api import expect

from compare.sketches import write_pair

BASE, NEW = "compare/base/1", "compare/new/1"


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    for repeat in "12":
        write_pair(logdir / "compare/base" / repeat, logdir / "compare/new" / repeat)


def test_choosing_a_base_shows_what_changed(open_tab):
    tab = open_tab(run=NEW, tab="compare")
    expect(tab.get_by_text("Choose a base run")).to_be_visible()
    tab.get_by_label("Base", exact=True).select_option(label="All 2 in compare/base/")
    verdict = tab.get_by_role("region", name="Verdict")
    expect(verdict).to_contain_text("significantly slower")
    expect(verdict).to_contain_text("Base: 2 runs, 8 steps. New: 1 run")
    rows = tab.locator(".table-body .table-row")
    expect(rows.first).to_have_attribute("data-key", "net/conv/Conv2D")
    expect(rows.first.locator("[data-field=change_ns]")).to_have_text("+900.00 µs*")

    tab.get_by_label("Rows").select_option(label="Removed (1)")
    expect(rows).to_have_count(1)
    rows.first.click()
    expect(rows.first).to_have_attribute("aria-selected", "true")
    tab.get_by_role("button", name=f"Remove {BASE}").click()
    expect(verdict).to_contain_text("one run a side")
    tab.get_by_role("button", name="Wall time").click()
    expect(tab.get_by_role("row", name="Device compute")).to_contain_text("+830.00 µs*")


def test_the_comparison_can_be_limited_to_device_time(open_tab):
    tab = open_tab(run=NEW, tab="compare", base=BASE)
    tab.get_by_label("Device time only").check()
    expect(tab.get_by_role("region", name="Verdict")).to_contain_text("Device busy time went from")
    expect(tab.locator(".table-row[data-key='net/conv/Conv2D']")).to_contain_text("+900.00 µs*")
    expect(tab.locator(".table-row", has_text="Cast")).to_have_count(0)


def test_the_graph_counts_a_removed_operator_under_its_scope(open_tab):
    tab = open_tab(run=NEW, tab="compare", base=BASE, changes="graph")
    conv = tab.locator(".graph-box[data-key='net/conv/Conv2D']")
    expect(conv).to_contain_text("+900.00 µs*")
    net = tab.locator("[data-group='net']")
    expect(net.locator(".graph-time")).to_have_text("+790.00 µs*")
    net.locator(".graph-toggle").click()
    expect(conv).to_have_count(0)
    tab.get_by_role("group", name="Largest changes").get_by_role("button").first.click()
    expect(conv).to_have_attribute("aria-selected", "true")
