import re

from playwright.sync_api import expect

from jobs import write_job
from small_runs import write_step


def test_the_straggler_of_128_ranks_is_found_and_picked(open_tab, page, logdir):
    # Written aside, so that the server never sees half of the job.
    write_job(logdir / ".job", 128, {77: 3000}).rename(logdir / "ranks-job")
    tab = open_tab(run="ranks-job", tab="ranks")
    expect(tab.get_by_role("heading", name="Rank 77 is a straggler")).to_be_visible()
    figures = tab.locator(".figures")
    expect(figures).to_contain_text("Wall time30.00 msDevice busy / rank29.97 ms")
    ledgers = tab.get_by_role("toolbar", name="Ledger per rank").get_by_role("button")
    expect(ledgers).to_have_count(128)
    assert tab.locator(".rank-ledgers").bounding_box()["height"] < 450
    collective = tab.get_by_role("row").filter(has_text="nccl:all_reduce")
    expect(collective.locator("[data-field=min_rank]")).to_have_text("77")

    tab.get_by_role("button", name="Slowest first").click()
    expect(ledgers.first).to_have_accessible_name(re.compile("^Rank 77 is a straggler 21.03 ms"))
    ledgers.first.click()
    expect(tab.get_by_label("Rank", exact=True).locator(":checked")).to_have_text("77")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(ledgers.nth(1)).to_have_attribute("aria-pressed", "true")

    collective.get_by_role("button", name="Rank 77").click()
    tab.get_by_role("tab", name="Operators").click()
    busy = tab.locator("[role=row][data-key='aten::mm'] [data-field=device_busy_ns]")
    expect(busy).to_have_text("21.00 ms")


def test_a_run_of_one_rank_has_no_ranks_tab(open_tab, logdir):
    write_step(logdir / "ranks-alone", 1)
    tab = open_tab(run="ranks-alone")
    tab.get_by_role("tab", name="Traffic").click()
    expect(tab.get_by_role("tab", name="Transfers")).to_be_visible()
    expect(tab.get_by_role("tab", name="Ranks")).to_have_count(0)


def test_a_run_that_is_loading_shows_how_far_it_is(open_tab, page, logdir):
    write_step(logdir / "ranks-loading", 1)
    progress = {"stage": "reading", "files": 128, "files_read": 31, "share_read": 0.25}
    status = {"revision": None, "error": None, "loading_s": 12.2, "progress": progress}
    page.route("**/opclock/status?*", lambda route: route.fulfill(json=status))
    tab = open_tab(run="ranks-loading")
    expect(tab.get_by_role("status")).to_contain_text("Decoding file 32 of 128 · 25% · 12 s")
    expect(tab.get_by_role("progressbar")).to_have_attribute("value", "0.25")
