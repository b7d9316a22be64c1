"""One name means one figure, in the table, the Overview, the panel, Compare and the terminal."""

import csv

import pytest
from playwright.sync_api import expect

from small_runs import MODEL, write_step

BASE, NEW = "figures/base", "figures/new"
CONV = "net/conv/Conv2D"


def with_conv(kernel_us):
    return [(*node[:4], kernel_us) if node[0] == CONV else node for node in MODEL]


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    for step in range(4):
        write_step(logdir / BASE, step)
        write_step(logdir / NEW, step, with_conv(400))


def total_in_panel(tab):
    return tab.locator(".details .values > div").first.locator("dd")


def test_the_overview_gives_a_layer_with_its_sublayers_as_its_panel_does(open_tab):
    tab = open_tab(run=BASE, largest="scope", perStep="true")
    first = tab.locator(".largest tbody tr").first
    expect(first.get_by_role("button")).to_have_text("net")
    expect(first).to_contain_text("1.44 ms")
    first.get_by_role("button").click()
    expect(total_in_panel(tab)).to_have_text("1.44 ms")


def test_compare_gives_a_layer_with_its_sublayers_and_the_panel_is_per_step(open_tab):
    tab = open_tab(run=NEW, tab="compare", base=BASE, changesBy="scope")
    net = tab.locator(".table-row[data-key=net]")
    expect(net.locator("[data-field=new_ns]")).to_have_text("940.00 µs")
    expect(net.locator("[data-field=change_ns]")).to_have_text("-500.00 µs*")
    net.click()
    expect(tab.get_by_role("heading", name="Time per step")).to_be_visible()
    expect(total_in_panel(tab)).to_have_text("940.00 µs")


def test_the_panel_follows_the_device_filter(open_tab, logdir):
    mixed = [("net/a", "Add", (), 10, 90), ("net/b", "Add", (), 30, None)]
    write_step(logdir / "figures/mixed", 1, mixed)
    tab = open_tab(run="figures/mixed", tab="operators", by="type", selection="type:Add")
    expect(total_in_panel(tab)).to_have_text("130.00 µs")
    tab.get_by_label("Device", exact=True).select_option(label="CPU")
    expect(tab.get_by_role("heading", name="Time on CPU")).to_be_visible()
    expect(total_in_panel(tab)).to_have_text("30.00 µs")


def test_the_layer_csv_holds_the_rows_shown_and_counts_time_once(open_tab, page):
    tab = open_tab(run=BASE, tab="operators", by="scope", scopes="\nnet")
    expect(tab.get_by_text("5 rows")).to_be_visible()
    with page.expect_download() as download:
        tab.get_by_role("link", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [row["key"] for row in rows] == ["net/conv", "net/head", "input", "post"]
    assert sum(float(row["share"]) for row in rows) == pytest.approx(1)


def test_opening_the_base_swaps_the_sides_and_a_run_against_itself_is_named(open_tab):
    tab = open_tab(run=NEW, tab="compare", base=BASE)
    verdict = tab.get_by_role("region", name="Verdict")
    expect(verdict).to_contain_text("significantly faster")
    tab.get_by_label("Run", exact=True).select_option(label=BASE)
    expect(verdict).to_contain_text("significantly slower")
    tab.get_by_role("button", name="Swap").click()
    expect(verdict).to_contain_text("significantly faster")
    open_tab(run=NEW, tab="compare", base=NEW)
    expect(tab.get_by_text("This run is compared with itself.")).to_be_visible()


def test_compare_follows_the_files_of_its_base(open_tab, logdir):
    write_step(logdir / "figures/growing", 0)
    tab = open_tab(run=NEW, tab="compare", base="figures/growing")
    verdict = tab.get_by_role("region", name="Verdict")
    expect(verdict).to_contain_text("Base: 1 run, 1 step.")
    write_step(logdir / "figures/growing", 1)
    expect(verdict).to_contain_text("Base: 1 run, 2 steps.")


def test_kernels_have_their_short_names_and_traffic_opens_on_transfers(open_tab, logdir, corpus):
    (logdir / "figures-replay").mkdir()
    name = "vllm-graph-replay.json.gz"
    (logdir / "figures-replay" / name).symlink_to(corpus / "kineto" / name)
    tab = open_tab(run="figures-replay", tab="operators", search='"(no operator)" void')
    row = tab.locator(".table-row[data-key^='void ']").first
    row.click()
    details = tab.get_by_role("complementary")
    expect(details.get_by_role("heading", name="Kernels and copies")).to_be_visible()
    shown = row.locator("[data-field=name]").text_content()
    assert "void " not in shown
    expect(details.get_by_role("heading", level=2)).to_have_text(shown)
    expect(details).not_to_contain_text("void ")
    tab.get_by_role("tab", name="Traffic").click()
    expect(tab.get_by_role("tab", name="Transfers")).to_have_attribute("aria-selected", "true")
