"""The graph view, on a constructed offload call, a wrong graph and a long chain."""

import re

import pytest
from playwright.sync_api import expect

from graph.drafts import graph_def, write_chain, write_offload

OFFLOAD, WRONG, CHAIN = "graph/offload", "graph/wrong", "graph/chain"


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    write_offload(logdir / OFFLOAD)
    write_chain(logdir / CHAIN, [f"n{index}" for index in range(500)])
    wrong = write_chain(logdir / WRONG, ["a", "b"]) / "graph.pb"
    wrong.write_bytes(graph_def("other = Const()").SerializeToString())


def node(tab, key):
    return tab.locator(f".graph-box[data-key='{key}']")


def test_it_opens_on_the_call_and_a_click_selects(open_tab, page):
    tab = open_tab(run=OFFLOAD, tab="graph")
    conv = node(tab, "net/conv")
    expect(conv).to_have_accessible_name("conv 6.00 ms Conv2D npu:0")
    expect(conv).to_be_in_viewport()
    expect(tab.locator(".graph-copy")).to_have_text(["to device, 8.0 KiB", "to host, 128 B"])
    expect(tab.get_by_text("100.0% of the time found its node")).to_be_visible()
    conv.click()
    expect(conv).to_have_attribute("aria-selected", "true")
    expect(page).to_have_url(re.compile("selection=node"))

    by_time = conv.get_attribute("style")
    tab.get_by_role("group", name="Colour").get_by_role("button", name="Device").click()
    expect(conv).not_to_have_attribute("style", by_time)

    tab.locator("[data-group='net/neuron_op_1'] .graph-toggle").click()
    expect(conv).to_have_count(0)
    page.keyboard.press("Space")
    expect(conv).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(conv).to_have_attribute("aria-selected", "false")


def test_search_reveals_a_node_deep_in_a_chain_and_the_view_pans(open_tab, page):
    tab = open_tab(run=CHAIN, tab="graph")
    tab.get_by_role("searchbox").fill("n345")
    expect(tab.get_by_text("1 found")).to_be_visible()
    page.keyboard.press("Enter")
    found = node(tab, "n345")
    expect(found).to_have_attribute("aria-selected", "true")
    expect(found).to_be_in_viewport(ratio=1)
    before = found.bounding_box()
    assert before["height"] >= 29
    found.hover()
    page.mouse.down()
    page.mouse.move(before["x"] - 100, before["y"] + 60, steps=3)
    page.mouse.up()
    assert found.bounding_box()["x"] < before["x"] - 100


def test_without_a_worker_there_is_still_a_picture(open_tab, page):
    page.route("**/layout.worker.js", lambda route: route.fulfill(content_type="text/javascript"))
    tab = open_tab(run=OFFLOAD, tab="graph", selection="node:post/boxes/nms")
    nms, top = node(tab, "post/boxes/nms"), node(tab, "post/boxes/top")
    expect(nms).to_have_attribute("aria-selected", "true")
    expect(nms).to_be_in_viewport()
    assert top.bounding_box()["y"] < nms.bounding_box()["y"]


def test_a_wrong_graph_is_named(open_tab):
    tab = open_tab(run=WRONG, tab="graph")
    expect(tab.locator(".graph-provenance")).to_contain_text(re.compile("is wrong.*rebuilt"))
    expect(node(tab, "b")).to_be_visible()
