"""The timeline, on two constructed steps of a GPU that lie a minute apart."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

RUN = "timeline"
MINUTE_US = 60_000_000
TINY = 40
"""How many calls of one operator there are in a step, each far thinner than a pixel."""
OPERATORS_Y = 106
"""The middle of the second lane, under the launches."""


def run_metadata(origin_us):
    def lane(device, *events):
        stats = "".join(
            f'node_stats {{ node_name: "{name}" timeline_label: "{label}" '
            f"all_start_micros: {origin_us + start} all_end_rel_micros: {length} "
            f"op_end_rel_micros: {length} }}\n"
            for name, label, start, length in events
        )
        return f'dev_stats {{ device: "{device}"\n{stats}}}\n'

    job = "/job:localhost/replica:0/task:0/device:"
    host = lane(
        f"{job}CPU:0",
        ("input/decode", "input/decode = DecodeJpeg()", 0, 40_000),
        *(("loop/add", "loop/add = Add()", 41_000 + 400 * n, 1) for n in range(TINY)),
    )
    launch = lane(f"{job}GPU:0", ("dense/mm", "dense/mm = MatMul(input/decode)", 60_000, 5_000))
    stream = lane("/device:GPU:0/stream:13", ("dense/mm:MatMul", "", 70_000, 30_000))
    return f"step_stats {{\n{host}{launch}{stream}}}\n"


@pytest.fixture(scope="module", autouse=True)
def run(logdir):
    (logdir / RUN).mkdir()
    for step in (1, 2):
        text = run_metadata(1_700_000_000_000_000 + step * MINUTE_US)
        (logdir / RUN / f"step{step}.pbtxt").write_text(text)


@pytest.fixture
def open_timeline(open_tab):
    def open_with(**state):
        tab = open_tab(run=RUN, tab="timeline", **state)
        canvas = tab.locator(".timeline-canvas")
        expect(canvas).to_have_attribute("aria-busy", "false")
        return tab, canvas

    return open_with


def range_after(page, action):
    """The visible range in the URL, once the action has changed it."""

    def read(url):
        found = re.search(r"opclock\.range=(-?\d+)_(-?\d+)", unquote(str(url)))
        return found and (int(found[1]), int(found[2]))

    before = read(page.url)
    action()
    page.wait_for_url(lambda url: read(url) != before, wait_until="commit")
    return read(page.url)


def test_it_opens_on_a_step_where_events_can_be_pointed_at_and_selected(page, open_timeline):
    tab, canvas = open_timeline()
    expect(tab.get_by_role("button", name="Capture 1 of 2")).to_be_visible()
    on_decode = {"x": 150, "y": OPERATORS_Y}
    canvas.hover(position=on_decode)
    expect(tab.get_by_role("tooltip")).to_contain_text(re.compile("input/decode.*40.00 ms"))
    canvas.click(position=on_decode)
    expect(canvas).to_have_attribute("data-selected-key", "input/decode")
    expect(canvas).to_have_attribute("data-selected-count", "1")

    start, end = range_after(page, lambda: page.keyboard.press("]"))
    assert start < 60e9 < 60.1e9 < end < 60.2e9
    start, end = range_after(page, lambda: page.keyboard.press("z"))
    assert start < 0 < 60.1e9 < end
    expect(canvas).to_have_attribute("data-selected-count", "2")


def test_a_selection_from_elsewhere_shows_events_thinner_than_a_pixel(page, open_timeline):
    tab, canvas = open_timeline(selection="type:Add")
    expect(canvas).to_have_attribute("data-selected-count", str(TINY))
    expect(tab.get_by_text(f"1 of {2 * TINY}", exact=True)).to_be_visible()
    start, end = range_after(page, tab.get_by_label("Previous highlighted event").click)
    assert 60e9 < start < end < start + 100_000
    expect(tab.get_by_text(f"{2 * TINY} of {2 * TINY}", exact=True)).to_be_visible()
    expect(canvas).to_have_attribute("data-selected-key", "Add")


def test_the_keyboard_searches_follows_an_arrow_and_measures(page, open_timeline):
    tab, canvas = open_timeline()
    status = tab.locator(".timeline-status")
    canvas.press("/")
    page.keyboard.type("matmul")
    expect(tab.get_by_text("1 of 4", exact=True)).to_be_visible()
    page.keyboard.press("Enter")
    expect(status).to_contain_text("5.00 ms")
    expect(canvas).to_have_attribute("data-arrow-count", "1")
    canvas.press("m")
    canvas.press("l")
    expect(status).to_contain_text("30.00 ms")
    canvas.press("m")
    expect(status).to_contain_text("Measured 40.00 ms")


def test_a_link_restores_the_range_which_wheel_drag_and_keys_move(page, open_timeline):
    _, canvas = open_timeline(range="40000000_60000000")
    canvas.hover(position={"x": 500, "y": 200})
    start, end = range_after(page, lambda: page.mouse.wheel(0, -200))
    assert 40e6 < start < end < 60e6

    def drag_left():
        page.mouse.down()
        page.mouse.move(canvas.bounding_box()["x"] + 300, canvas.bounding_box()["y"] + 200)
        page.mouse.up()

    moved, _ = range_after(page, drag_left)
    width = canvas.bounding_box()["width"]
    assert moved - start == pytest.approx((end - start) * 200 / width, rel=0.01)
    assert range_after(page, lambda: page.keyboard.press("a"))[0] < moved
    zoomed_start, zoomed_end = range_after(page, lambda: page.keyboard.press("w"))
    assert zoomed_end - zoomed_start < 0.9 * (end - start)


def test_a_closed_group_opens_for_an_event_in_it(open_timeline):
    tab, _ = open_timeline()
    group = tab.get_by_role("button", name="GPU:0", exact=True)
    group.click()
    expect(tab.get_by_title(re.compile("stream.*13", re.I))).to_have_count(0)
    tab.get_by_role("button", name="Kernel", exact=True).click()
    expect(group).to_have_attribute("aria-expanded", "true")
    expect(tab.get_by_title(re.compile("stream.*13", re.I))).to_be_visible()


def test_keys_act_on_a_selection_from_another_tab_and_keep_its_operator(open_timeline):
    tab, canvas = open_timeline(selection="node:dense/mm")
    status, details = tab.locator(".timeline-status"), tab.get_by_role("complementary")
    expect(tab.get_by_text("1 of 4", exact=True)).to_be_visible()
    canvas.press("m")
    expect(status).to_contain_text("Measured 5.00 ms")
    canvas.press("l")
    expect(status).to_contain_text("30.00 ms")
    canvas.press("m")
    expect(status).to_contain_text("Measured 40.00 ms, gap 5.00 ms")
    canvas.press("m")
    expect(status).not_to_contain_text("Measured")
    expect(details.get_by_role("heading", level=2)).to_have_text("dense/mm")


def test_a_launch_keeps_its_operator_and_is_a_link_from_its_kernel(open_tab, logdir):
    (logdir / "timeline-launch").mkdir()
    shutil.copy(Path(__file__).parents[1] / "samples/kineto-gpu.json", logdir / "timeline-launch")
    tab = open_tab(run="timeline-launch", tab="timeline", kinds="collective")
    canvas, details = tab.locator(".timeline-canvas"), tab.get_by_role("complementary")
    expect(tab.locator(".timeline-occurrences")).to_contain_text("1 of")
    canvas.press("n")
    started_by = details.locator("div", has=tab.get_by_text("Started by")).last
    expect(started_by).to_contain_text("Launch")
    operator = details.get_by_role("heading", level=2).inner_text()
    for follow in (lambda: canvas.press("l"), started_by.get_by_role("button").click):
        expect(canvas).to_have_attribute("data-arrow-count", "1")
        follow()
        expect(tab.locator(".timeline-status")).to_contain_text("Launch")
        expect(details.get_by_text("Started by")).to_be_hidden()
        expect(details.get_by_role("heading", level=2)).to_have_text(operator)
        canvas.press("l")
        expect(started_by).to_be_visible()


def test_next_and_fit_selection_stay_in_the_picked_step(page, open_timeline):
    tab, canvas = open_timeline(selection="node:input/decode")
    expect(tab.get_by_text("1 of 2", exact=True)).to_be_visible()
    tab.get_by_label("Step", exact=True).select_option(index=2)
    expect(tab.get_by_text("1 of 1 in step 2", exact=True)).to_be_visible()
    start, _ = range_after(page, tab.get_by_role("button", name="Fit selection").click)
    assert start > 59e9
    canvas.press("n")
    expect(tab.get_by_role("complementary")).to_contain_text(re.compile(r"Step\s*2"))
