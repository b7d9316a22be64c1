"""What fits on the screen, and what stays in place."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from jobs import write_job
from kineto_calls import call, write_calls
from small_runs import MODEL, write_step

LONG = "/".join(["a_layer_with_a_long_name"] * 6) + "/" + "Op" * 60
ROW, LINK = ".table-body .table-row", ".plain-table .link"
# A view's state, and what to click in it.
CLICKS = [
    ({"run": "layout/new", "tab": "overview"}, LINK),
    ({"run": "layout/job", "tab": "overview"}, ".step-bars svg"),
    ({"run": "layout/new", "tab": "operators"}, ROW),
    ({"run": "layout/job", "tab": "kernels"}, ROW),
    ({"run": "layout/shapes", "tab": "roofline"}, ROW),
    ({"run": "layout/shapes", "tab": "roofline"}, "circle"),
    ({"run": "layout/new", "tab": "graph"}, ".graph-box.closed"),
    ({"run": "layout/copy", "tab": "transfers", "copiesBy": "operator"}, LINK),
    ({"run": "layout/job", "tab": "ranks"}, ".rank-ledgers button"),
    ({"run": "layout/new", "tab": "compare", "base": "layout/base"}, ROW),
    ({"run": "layout/job", "tab": "whatif"}, LINK),
]
_PLACES = """(element) => [element, ...element.children]
    .map((part) => part.getBoundingClientRect()).map(({ x, y }) => [x, y].map(Math.round))"""
_STICKING_OUT = """(frame) => {
  const edge = frame.getBoundingClientRect().right;
  return [...frame.querySelectorAll(":not(option, .name *)")]
    .filter((part) => part.getBoundingClientRect().right > Math.min(edge, innerWidth) - 4)
    .filter((part) => !part.matches(".details-head, .details-body"))
    .map((part) => part.outerHTML.slice(0, 100));
}"""


def write_copy(folder):
    """One operator: 10 µs on the host, 60 µs of kernel, and 30 µs of copy to the host."""
    spans = [
        ("cpu_op", "aten::sum", 1, 0, 10, {}),
        ("cuda_runtime", "cudaLaunchKernel", 1, 1, 1, {"correlation": 1}),
        ("cuda_runtime", "cudaMemcpyAsync", 1, 3, 1, {"correlation": 2}),
        ("kernel", "reduce", 7, 20, 60, {"correlation": 1, "device": 0}),
        (
            "gpu_memcpy",
            "Memcpy DtoH (Device -> Pinned)",
            7,
            80,
            30,
            {"correlation": 2, "device": 0},
        ),
    ]
    events = [
        {
            "ph": "X",
            "cat": cat,
            "name": name,
            "pid": at,
            "tid": at,
            "ts": ts,
            "dur": dur,
            "args": args,
        }
        for cat, name, at, ts, dur, args in spans
    ]
    folder.mkdir()
    (folder / "trace.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    folder = logdir / ".layout"
    for step in (1, 2):
        write_step(folder / "base", step)
        write_step(folder / "new", step, [*MODEL, (LONG, "T" * 150, ("post/TopK",), 123, 456)])
    names = [f"n{index}" for index in range(14)]
    to_and_fro = [
        (name, "Relu", names[index - 1 : index], 10, index % 2 and 10 * index)
        for index, name in enumerate(names)
    ]
    write_step(folder / "to-and-fro", 1, to_and_fro)
    write_job(folder / "job", 2, {1: 3000})
    shutil.copytree(folder / "job", folder / ("a-job-with-a-long-name-" * 4))
    square = [4096, 4096]
    write_calls(folder / "shapes" / "trace.json", call("aten::mm", square, square, us=200))
    write_copy(folder / "copy")
    folder.rename(logdir / "layout")


def settle(tab):
    """Wait for the answers that a change has asked for, and for the frame that draws them."""
    for _ in range(2):
        tab.locator("body").evaluate(
            "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
        )
        expect(tab.locator(".state-loading, [aria-busy=true]")).to_have_count(0)


def test_a_tall_graph_opens_whole_across_the_width(open_tab):
    tab = open_tab(run="layout/to-and-fro", tab="graph")
    boxes = tab.locator(".graph-box")
    expect(boxes).to_have_count(14)
    expect(tab.locator(".graph-copy")).to_have_count(13)
    for box in boxes.all():
        expect(box).to_be_in_viewport(ratio=1)
    places = [box.bounding_box() for box in boxes.all()]
    assert min(place["height"] for place in places) >= 29
    assert len({round(place["x"] / 100) for place in places}) > 1


def test_a_box_splits_its_time_into_compute_and_copies(open_tab):
    tab = open_tab(run="layout/copy", tab="graph")
    box = tab.locator(".graph-box[data-key='aten::sum']")
    parts = box.locator(".time-bar > span")
    expect(parts).to_have_count(3)
    assert parts.evaluate_all("all => all.map(({ style }) => style.background + style.width)") == [
        "var(--host)10%",
        "var(--device)60%",
        "var(--d2h)30%",
    ]
    box.hover()
    expect(tab.get_by_role("tooltip")).to_contain_text("Copy to host30.00 µs")
    expect(tab.locator(".graph-status")).to_contain_text("Copy to host")


def test_a_click_moves_nothing_under_the_pointer(open_tab, page):
    for state, selector in CLICKS:
        tab = open_tab(**state)
        expect(tab.get_by_label("Run", exact=True).locator(":checked")).to_have_text(state["run"])
        settle(tab)
        target = tab.locator(selector).first
        target.scroll_into_view_if_needed()
        before, address = target.evaluate(_PLACES), page.url
        target.click(position={"x": 70 if "svg" in selector else 8, "y": 8})
        page.wait_for_url(lambda url, old=address: url != old, wait_until="commit")
        settle(tab)
        assert target.evaluate(_PLACES)[:5] == before[:5], state


def test_a_click_on_the_timeline_keeps_its_scale(open_tab, page):
    tab = open_tab(run="layout/copy", tab="timeline", range="0_110000")
    canvas = tab.locator(".timeline-canvas")
    expect(canvas).to_have_attribute("aria-busy", "false")
    before = canvas.bounding_box()
    canvas.click(position={"x": 70, "y": 55})
    page.wait_for_url(lambda url: "range=0_110000" not in url, wait_until="commit")
    after = canvas.bounding_box()
    assert after["y"] == before["y"]
    assert f"range=0_{round(110_000 * after['width'] / before['width'])}" in page.url


def test_nothing_runs_off_the_details(open_tab):
    for selection in (f"node:{LONG}", "node:post/TopK", "device:GPU:0", "scope:net"):
        tab = open_tab(run="layout/new", tab="operators", selection=selection)
        details = tab.get_by_role("complementary")
        expect(details.get_by_role("heading", level=2)).to_contain_text(selection[-3:])
        expect(details.locator(".values").first).to_be_visible()
        assert details.evaluate(_STICKING_OUT) == []


def test_the_header_fits(open_tab, page):
    tab = open_tab(run="layout/" + "a-job-with-a-long-name-" * 4, tab="operators", perStep="true")
    expect(tab.locator(".figures")).to_contain_text("Device busy / step / rank")
    for width in (1280, 960):
        page.set_viewport_size({"width": width, "height": 800})
        settle(tab)
        for part in (".header", ".tabs"):
            assert tab.locator(part).first.evaluate(_STICKING_OUT) == []
        for picker in ("Run", "Step", "Rank"):
            assert tab.get_by_label(picker, exact=True).bounding_box()["width"] >= 50
