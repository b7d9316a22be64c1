"""What the address bar holds, what Back undoes, and what a search finds."""

import re

import pytest
from playwright.sync_api import expect

from graph.drafts import write_chain, write_offload
from small_runs import MODEL, write_step

GPU, CPU, OFFLOAD, CHAIN = (f"state/{name}" for name in ("gpu", "cpu", "offload", "chain"))
CONV = "net/conv/Conv2D"


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    for step in (1, 2):
        write_step(logdir / GPU, step)
        write_step(logdir / CPU, step, [(*node[:4], None) for node in MODEL])
    write_offload(logdir / OFFLOAD)
    write_chain(logdir / CHAIN, [f"n{index}" for index in range(30)])


def names(tab, field="name"):
    return tab.locator(f"[role=gridcell][data-field={field}]")


def test_the_graph_and_the_timeline_each_keep_their_own_search(open_tab, page):
    tab = open_tab(run=GPU, tab="graph")
    tab.get_by_role("searchbox").fill("relu")
    tab.get_by_role("tab", name="Timeline").click()
    tab.get_by_label("Search events").fill("topk")
    expect(page).to_have_url(re.compile("=topk"))
    page.reload()
    expect(tab.get_by_label("Search events")).to_have_value("topk")
    tab.get_by_role("tab", name="Graph").click()
    expect(tab.get_by_label("Find a node")).to_have_value("relu")


@pytest.mark.parametrize("view", ["graph", "timeline"])
def test_a_search_in_an_older_link_goes_to_the_view_that_it_opens(open_tab, view):
    expect(open_tab(run=GPU, tab=view, find="relu").get_by_role("searchbox")).to_have_value("relu")


def test_back_undoes_a_whole_search_and_then_a_sort(open_tab, page):
    tab = open_tab(run=GPU, tab="operators")
    tab.get_by_role("button", name="Host self").click()
    expect(names(tab).first).to_have_text("input/Decode")
    search = tab.get_by_role("searchbox")
    search.press_sequentially("relu", delay=20)
    expect(page).to_have_url(re.compile("search=relu"))
    page.go_back()
    expect(search).to_have_value("")
    expect(names(tab).first).to_have_text("input/Decode")
    page.go_back()
    expect(names(tab).first).to_have_text(CONV)

    tab.get_by_role("tab", name="Kernels").click()
    expect(names(tab, "short_name").first).to_have_text(CONV)
    for _ in range(2):
        tab.get_by_role("columnheader").first.get_by_role("button").click()
    expect(names(tab, "short_name").first).to_have_text("net/head/MatMul")
    page.go_back()
    expect(names(tab, "short_name").first).to_have_text(CONV)


def test_each_action_is_a_step_of_back_even_while_timers_are_late(open_tab, page):
    """A busy browser draws what a click did before it runs any timer."""
    tab = open_tab(run=GPU, tab="operators")
    expect(names(tab).first).to_have_text(CONV)
    header = tab.get_by_role("columnheader").first.get_by_role("button")
    after = header.evaluate(
        """async (header) => {
            const steps = parent.history.length;
            for (const _ of [1, 2]) await header.click();
            return {steps: parent.history.length - steps, address: parent.location.hash};
        }"""
    )
    assert after["steps"] == 2
    assert "sort=name" in after["address"]


def test_filters_stay_behind_with_their_run_and_come_back_with_it(open_tab, page):
    filters = {"device": "GPU:0", "search": "conv2d", "sort": "device_busy_ns", "planSpeedup": "9"}
    tab = open_tab(run=GPU, tab="operators", by="type", perStep="true", **filters)
    expect(names(tab)).to_have_text(["Conv2D"])
    tab.get_by_label("Run", exact=True).select_option(label=CPU)
    expect(names(tab)).to_have_count(len(MODEL))
    assert set(re.findall(r"opclock\.(\w+)=", page.url)) == {"run", "tab", "by", "perStep"}
    page.go_back()
    expect(names(tab)).to_have_text(["Conv2D"])


def test_a_link_to_the_table_leaves_its_filters_and_its_sort_behind(open_tab, logdir):
    many = [(f"op{index}", "Add", (), index + 1, None) for index in range(12)]
    write_step(logdir / "state/many", 1, many)
    tab = open_tab(run="state/many", search="op3", sort="name", descending="false")
    tab.get_by_role("button", name="All in the table").click()
    expect(names(tab).first).to_have_text("op11")


def test_every_search_takes_words_in_any_order(open_tab):
    tab = open_tab(run=GPU, tab="operators")
    found = {"Operators": "1 row", "Graph": "1 found", "Timeline": "1 of 4"}
    for view, count in found.items():
        tab.get_by_role("tab", name=view).click()
        expect(tab.get_by_role("tabpanel", name=view)).to_be_visible()
        # As copied from a name that was shortened.
        tab.get_by_role("searchbox").fill("RELU  ne…/conv")
        expect(tab.get_by_text(count, exact=True)).to_be_visible()


def test_the_graph_finds_each_hot_spot_by_the_name_that_it_shows(open_tab, logdir, corpus):
    (logdir / "state-offload").symlink_to(corpus / "constructed" / "offload")
    tab = open_tab(run="state-offload", tab="graph")
    labels = tab.get_by_role("group", name="Hot spots").locator(".graph-label")
    expect(labels).to_have_count(5)
    for label in labels.all_inner_texts():
        tab.get_by_role("searchbox").fill("")
        tab.get_by_role("searchbox").fill(label)
        expect(tab.get_by_text(re.compile(r"^[1-9]\d* found"))).to_be_visible()


def test_enter_waits_for_the_graphs_answer_and_the_cursor_follows(open_tab, page):
    tab = open_tab(run=CHAIN, tab="graph")
    search = tab.get_by_role("searchbox")
    search.fill("n12")
    expect(tab.get_by_text("1 found")).to_be_visible()
    held = []
    page.route("**/graph?*search=n25*", lambda route: held.append(route), times=1)
    with page.expect_request("**/graph?*search=n25*"):
        search.fill("n25")
    search.press("Enter")
    held[0].continue_()
    selected = tab.locator(".graph-box[aria-selected=true]")
    expect(selected).to_have_attribute("data-key", "n25")
    expect(selected).to_have_class(re.compile("cursor"))
    tab.get_by_role("tree").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(selected).to_have_attribute("data-key", "n26")


@pytest.mark.parametrize(("view", "route"), [("operators", "ops"), ("graph", "graph")])
def test_a_view_that_failed_can_ask_again(open_tab, page, view, route):
    # A broken body, since an error status is written to the console.
    page.route(f"**/opclock/{route}?*", lambda asked: asked.fulfill(body="{"))
    tab = open_tab(run=GPU, tab=view)
    expect(tab.get_by_role("alert")).to_be_visible()
    page.unroute_all()
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator(f"[data-key='{CONV}']")).to_be_visible()


def test_views_recover_by_themselves_when_the_server_is_back(browser, tensorboard):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{tensorboard}#opclock&p.opclock.run={GPU}&p.opclock.tab=operators")
        tab = page.frame_locator("iframe[src*='name=opclock']")
        expect(names(tab).first).to_have_text(CONV)
        context.set_offline(True)
        tab.get_by_role("tab", name="Kernels").click()
        expect(tab.get_by_role("tabpanel")).to_contain_text("cannot be reached")
        context.set_offline(False)
        expect(names(tab, "short_name").first).to_have_text(CONV)
