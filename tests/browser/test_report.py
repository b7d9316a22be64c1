"""A report, opened from its file."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import opclock
from jobs import write_job
from small_runs import MODEL, write_step

SAMPLES = Path(__file__).parents[1] / "samples"
HOSTILE = "odd/<!--<script>alert(1)<\\/script></script><img src=x>"
SLOWER = [(*it[:4], it[4] and it[4] * 2) if it[1] == "Conv2D" else it for it in MODEL]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reported")
    for step in range(5):
        write_step(folder / "base", step)
        write_step(folder / "<b>new&amp;", step, [*SLOWER, (HOSTILE, "Odd", (), 1, None)])
    return opclock.load(folder / "base"), opclock.load(folder / "<b>new&amp;")


@pytest.fixture
def file(page, tmp_path):
    """Where to write the report. The page may ask for nothing else, and may open no dialog."""
    path, asked = tmp_path / "report.html", []
    page.context.set_offline(True)
    page.on("request", lambda request: asked.append(request.url.partition("#")[0]))
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    yield path
    assert {it for it in asked if not it.startswith("blob:")} == {path.as_uri()}


def go(page, tab):
    page.get_by_role("tab", name=tab).click()


def test_the_table_the_graph_and_the_timeline_work(page, file, runs):
    runs[1].export(file, "html", steps="1,3")
    page.emulate_media(color_scheme="dark")
    page.goto(file.as_uri())
    assert "<b>new&amp;" in page.title()
    expect(page.locator("body")).to_have_css("background-color", "rgb(48, 48, 48)")
    expect(page.get_by_label("Step", exact=True).locator("option")).to_have_count(3)
    page.get_by_role("button", name="What is left out").click()
    expect(page.get_by_text("The timeline of steps 0, 2, 4")).to_be_visible()

    go(page, "Operators")
    rows = page.get_by_role("row")
    expect(rows.nth(1)).to_contain_text("Conv2D")
    page.get_by_role("columnheader", name="Name").get_by_role("button").click()
    expect(rows.nth(1)).to_contain_text("Decode")
    page.get_by_role("searchbox").fill("alert")
    expect(rows).to_have_count(2)
    rows.nth(1).click()
    expect(page.get_by_role("complementary").get_by_role("heading").first).to_have_text(HOSTILE)
    expect(page.get_by_role("link", name="CSV")).to_be_hidden()
    page.keyboard.press("Escape")

    with page.expect_worker():
        go(page, "Graph")
    conv = page.locator(".graph-box[data-key='net/conv/Conv2D']")
    expect(conv).to_be_visible()
    page.get_by_role("button", name="Close all").click()
    expect(conv).to_have_count(0)
    page.locator("[data-group='net'] .graph-toggle").first.click()
    expect(page.get_by_role("treeitem", name="head/MatMul")).to_be_visible()

    go(page, "Timeline")
    page.get_by_role("searchbox").fill("matmul")
    expect(page.get_by_text("1 of 4", exact=True)).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".timeline-canvas")).to_have_attribute("data-arrow-count", "1")
    page.reload()
    expect(page.get_by_role("complementary")).to_contain_text("This event")


def test_what_it_lacks_is_absent_or_says_why(page, file, runs):
    runs[0].export(file, "html", steps=[1])
    page.goto(f"{file.as_uri()}#&p.opclock.run=x&p.opclock.step=4")
    expect(page.get_by_role("alert")).to_contain_text("does not hold figures for step 4 alone")
    expect(page.get_by_role("tab", name="Compare")).to_have_count(0)
    expect(page.get_by_role("tab", name="Plan")).to_have_count(0)
    page.goto(f"{file.as_uri()}#&p.opclock.tab=plan")
    page.reload()
    expect(page.get_by_text("This report does not hold the planner")).to_be_visible()


@pytest.mark.parametrize("source", ["job", "nnabla.csv", "sum.benchmark.json"])
def test_every_tab_has_its_answers(page, file, tmp_path, source):
    opclock.load(write_job(tmp_path, 2) if source == "job" else SAMPLES / source).export(
        file, "html"
    )
    page.goto(file.as_uri())
    expect(page.get_by_role("tab", name="Operators")).to_be_visible()
    tabs, *_ = page.get_by_role("tablist").all()
    last = {"job": "Predict", "nnabla.csv": "Graph", "sum.benchmark.json": "Compare"}[source]
    expect(tabs.get_by_role("tab").last).to_have_text(last)

    def open_and_check(tab):
        tab.click()
        expect(tab).to_have_attribute("aria-selected", "true")
        expect(page.locator(".state-loading")).to_have_count(0)
        expect(page.get_by_role("tabpanel")).not_to_be_empty()
        expect(page.get_by_role("alert")).to_have_count(0)

    for tab in tabs.get_by_role("tab").all():
        open_and_check(tab)
        for view in page.locator(".sub-views").get_by_role("tab").all():
            open_and_check(view)


def test_a_comparison_opens_on_its_verdict(page, file, runs):
    runs[0].compare(runs[1], by="type", fail_above="5%", html=file)
    page.goto(file.as_uri())
    expect(page.get_by_text("Failed: the step is significantly slower")).to_be_in_viewport()
    expect(page.get_by_role("row").nth(1)).to_contain_text("Conv2D")
    page.get_by_role("group", name="View").get_by_role("button", name="Graph").click()
    expect(page.locator(".graph-box[data-key='net/conv/Conv2D']")).to_contain_text("+900")
