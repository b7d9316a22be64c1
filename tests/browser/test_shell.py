import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from served import serving
from small_runs import write_damaged, write_step

CONV = "net/conv/Conv2D"
SOME = re.compile(r"^[1-9]\d*$")


@pytest.fixture(scope="module")
def train(logdir):
    for step in (1, 2):
        write_step(logdir / "shell" / "train", step)
    return "shell/train"


def row(tab, key):
    return tab.locator(f"[role=row][data-key='{key}']")


def cell(tab, key, field):
    return row(tab, key).locator(f"[data-field={field}]")


def follow_selection_through_the_views(tab):
    row(tab, CONV).click()
    expect(tab.get_by_role("complementary").get_by_role("heading", level=2)).to_have_text(CONV)
    tab.get_by_role("tab", name="Graph").click()
    expect(tab.locator(f"[role=treeitem][data-key='{CONV}'][aria-selected=true]")).to_be_visible()
    tab.get_by_role("tab", name="Timeline").click()
    canvas = tab.locator("canvas[data-selected-key]")
    expect(canvas).to_have_attribute("data-selected-key", CONV)
    expect(canvas).to_have_attribute("data-selected-count", SOME)


def test_a_selection_is_shared_by_the_views_under_a_path_prefix(open_tab, page, train):
    follow_selection_through_the_views(open_tab(tab="operators", run=train))
    assert "/behind/proxy/" in page.url


def test_an_empty_directory_explains_itself_until_a_run_appears(open_tab, page, tmp_path):
    with serving("--logdir", tmp_path) as address:
        tab = open_tab(address, tab="operators")
        expect(tab.get_by_role("heading", name="No profiles yet")).to_be_visible()
        expect(tab.get_by_text(str(tmp_path), exact=True)).to_be_visible()
        expect(tab.get_by_text("opclock.keras.Callback")).to_be_visible()
        write_step(tmp_path / "first", 1)
        follow_selection_through_the_views(tab)
        page.goto("about:blank")


def test_the_table_sorts_searches_filters_and_divides(open_tab, page, train):
    tab = open_tab(tab="operators", run=train)
    names = tab.locator("[role=gridcell][data-field=name]")
    expect(names.first).to_have_text(CONV)
    expect(cell(tab, CONV, "device_busy_ns")).to_have_text("1.80 ms")
    tab.get_by_role("button", name="Per step").click()
    expect(cell(tab, CONV, "device_busy_ns")).to_have_text("900.00 µs")
    expect(cell(tab, "post/TopK", "device_busy_ns")).to_have_text("–")

    tab.get_by_role("button", name="Host self").click()
    expect(tab.get_by_role("tooltip")).to_contain_text("Self time on the host")
    expect(names.first).to_have_text("input/Decode")
    tab.get_by_label("Device", exact=True).select_option(label="CPU")
    expect(names).to_have_text(["input/Decode", "post/TopK"])
    tab.get_by_role("searchbox").fill("topkv2")
    expect(names).to_have_text(["post/TopK"])
    with page.expect_download() as download:
        tab.get_by_role("link", name="CSV").click()
    _, only = download.value.path().read_text().splitlines()
    assert only.startswith("post/TopK,TopKV2,CPU,")


def test_a_link_restores_the_view_and_back_undoes(open_tab, page, train):
    tab = open_tab(tab="operators", run=train)
    tab.get_by_label("Step", exact=True).select_option(index=2)
    tab.get_by_role("button", name="Type", exact=True).first.click()
    row(tab, "MatMul").click()
    expect(page).to_have_url(re.compile("selection=type%3AMatMul"))
    link = page.url

    page.go_back()
    expect(tab.get_by_role("complementary")).to_be_hidden()
    page.go_back()
    expect(row(tab, CONV)).to_be_visible()

    page.goto("about:blank")
    page.goto(link)
    expect(row(tab, "MatMul")).to_have_attribute("aria-selected", "true")
    expect(cell(tab, "MatMul", "total_ns")).to_have_text("410.00 µs")


def test_the_scope_tree_opens_to_the_selection(open_tab, page, train):
    tab = open_tab(
        tab="operators", run=train, by="scope", selection="node:net/head/MatMul", step=99
    )
    expect(row(tab, "net/head/MatMul")).to_have_attribute("aria-selected", "true")
    expect(cell(tab, "net", "total_ns")).to_have_text("2.88 ms")
    row(tab, "net").click()
    page.keyboard.press("ArrowLeft")
    expect(row(tab, "net/head")).to_be_hidden()


def test_a_long_table_is_paged_and_works_from_the_keyboard(open_tab, page, logdir):
    nodes = [(f"op{n}", "Add", (), n + 1, None) for n in range(900)]
    write_step(logdir / "shell" / "long", 1, nodes)
    tab = open_tab(tab="operators", run="shell/long", selection="node:op450")
    expect(row(tab, "op450")).to_be_in_viewport()
    assert tab.get_by_role("row").count() < 60
    tab.get_by_role("grid").press("End")
    expect(row(tab, "op0")).to_have_attribute("aria-selected", "true")
    page.keyboard.press("ArrowUp")
    expect(row(tab, "op1")).to_have_attribute("aria-selected", "true")
    page.keyboard.press("?")
    expect(tab.get_by_role("dialog")).to_contain_text("Select the first or last row")


def test_it_follows_tensorboards_dark_mode(open_tab, page, train):
    body = open_tab(tab="operators", run=train).locator("body")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    page.locator("app-header-dark-mode-toggle button").click()
    page.get_by_role("menuitem", name="Dark").click()
    expect(body).to_have_css("background-color", "rgb(48, 48, 48)")


def test_a_new_capture_appears(open_tab, logdir):
    write_step(logdir / "shell" / "growing", 1)
    tab = open_tab(tab="operators", run="shell/growing")
    expect(cell(tab, CONV, "calls")).to_have_text("1")
    write_step(logdir / "shell" / "growing", 2)
    expect(cell(tab, CONV, "calls")).to_have_text("2")
    expect(tab.get_by_label("Step", exact=True).locator("option")).to_have_count(3)


def test_a_failed_run_says_why_and_others_still_open(open_tab, logdir, train):
    write_damaged(logdir / "shell" / "broken")
    tab = open_tab(tab="operators", run="shell/broken")
    expect(tab.get_by_role("alert")).to_contain_text("host.xplane.pb: it is a saved web page")
    tab.get_by_label("Run", exact=True).select_option(label=train)
    expect(row(tab, CONV)).to_be_visible()


def test_markup_in_names_stays_text(open_tab, logdir):
    name = '<img src=x onerror="console.error(1)">&amp;#' + "long" * 500
    write_step(logdir / "shell" / "a&b #1", 1, [(name, "<b>Op", (), 10, None)])
    tab = open_tab(tab="operators", run="shell/a&b #1")
    tab.locator("[role=gridcell][data-field=name]").click()
    expect(tab.get_by_role("heading", level=2, name='<img src=x onerror="')).to_be_visible()
    for view, drawn in (("Graph", "[role=treeitem][aria-selected=true]"), ("Timeline", "canvas")):
        tab.get_by_role("tab", name=view).click()
        expect(tab.locator(drawn).first).to_be_visible()
        expect(tab.locator("img")).to_have_count(0)


def test_a_wrong_graph_is_said_in_plain_words(open_tab, logdir, corpus):
    (logdir / "shell-keras-gpu").symlink_to(corpus / "xplane" / "keras-gpu")
    notice = open_tab(run="shell-keras-gpu/train").locator(".notice", has_text="Wrong graph.")
    expect(notice).to_contain_text("not the one that ran")


def test_a_ledger_that_rests_on_estimates_says_so(open_tab, logdir, corpus):
    (logdir / "shell-offload").symlink_to(corpus / "constructed" / "offload")
    expect(open_tab(run="shell-offload").locator(".ledger")).to_contain_text("partly estimated")


def test_a_long_kernel_name_is_shortened_and_copied_whole(open_tab, page, logdir):
    kernel = "gemm<" + "float, " * 300 + ">"
    trace = (Path(__file__).parents[1] / "samples" / "kineto-gpu.json").read_text()
    (logdir / "shell-kernel").mkdir()
    (logdir / "shell-kernel" / "trace.json").write_text(trace.replace("ncclDevKernel", kernel))
    page.context.grant_permissions(["clipboard-read"])
    tab = open_tab(run="shell-kernel", tab="operators")
    tab.get_by_role("row").filter(has_text=re.compile("gemm|all_reduce")).click()
    details = tab.get_by_role("complementary")
    details.get_by_role("listitem").get_by_role("button", name="Copy name").click()
    assert page.evaluate("navigator.clipboard.readText()") == f"{kernel}_AllReduce"
    assert len(details.inner_text()) < len(kernel) / 2


def test_prefetching_is_marked_and_a_copy_has_its_directions_colour(open_tab, logdir, corpus):
    (logdir / "shell-prefetch").symlink_to(corpus / "xplane" / "keras-gpu")
    tab = open_tab(run="shell-prefetch/train", tab="operators")
    expect(cell(tab, "GatherV2", "name")).to_contain_text("prefetch")
    expect(cell(tab, "IteratorGetNext/_3", "name")).to_have_text("IteratorGetNext/_3")
    bar = cell(tab, "IteratorGetNext/_3", "copy_ns").locator(".time-bar > span")
    expect(bar).to_have_attribute("style", re.compile("--h2d"))
