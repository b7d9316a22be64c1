from playwright.sync_api import expect

from jobs import write_job


def test_the_overview_leads_to_the_rank_that_arrives_last(open_tab, logdir):
    write_job(logdir / ".late", 4, {2: 3000}).rename(logdir / "collectives-job")
    tab = open_tab(run="collectives-job", tab="overview")
    expect(tab.get_by_role("heading", name="The other ranks wait for rank 2")).to_be_visible()
    tab.locator("[data-code=exposed_communication]").get_by_role("button").first.click()
    row = tab.get_by_role("table", name="Collectives").get_by_role("row").nth(1)
    expect(row.locator("[data-field=name]")).to_have_text("all_reduce")
    expect(row.locator("[data-field=waiting_ns]")).to_have_text("27.00 ms")
    late = tab.get_by_role("table", name="Arrivals").get_by_role("row").nth(1)
    late.get_by_role("button", name="Rank 2").click()
    expect(row.locator("[data-field=waiting_ns]")).to_have_text("0 ns")
