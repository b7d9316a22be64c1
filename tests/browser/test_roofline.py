from playwright.sync_api import expect

import opclock
from kineto_calls import call, write_calls

SQUARE = [4096, 4096]
CALLS = call("aten::mm", SQUARE, SQUARE, us=200), call("aten::add", SQUARE, SQUARE, us=50)


def test_a_point_selects_its_row_and_a_typed_peak_moves_the_roof(open_tab, logdir):
    write_calls(logdir / "roofline" / "trace.json", *CALLS)
    tab = open_tab(run="roofline", tab="roofline")
    expect(tab.locator(".figures")).to_contain_text("NVIDIA H100 80GB HBM3Of peak FLOP/s")
    expect(tab.locator(".roofline")).to_contain_text("989.40 TFLOP/s bfloat16")
    tab.locator("circle[data-key^='aten::mm']").click()
    selected = tab.get_by_role("row", selected=True)
    expect(selected.locator("[data-field=roof_share]")).to_have_text("69.5%")

    tab.get_by_label("Peak FLOP/s").fill("2P")
    tab.get_by_label("Peak FLOP/s").press("Enter")
    expect(selected.locator("[data-field=roof_share]")).to_have_text("34.4%")

    tab.get_by_role("tab", name="Graph").click()
    tab.get_by_role("button", name="Efficiency").click()
    expect(tab.locator(".graph-box[data-key='aten::add']")).to_contain_text("60.1%")


def test_a_report_holds_the_roofline(page, tmp_path):
    report = tmp_path / "report.html"
    opclock.load(write_calls(tmp_path / "trace.json", *CALLS)).export(report, "html")
    page.goto(report.as_uri())
    expect(page.locator(".figures")).to_contain_text("NVIDIA H100 80GB HBM3")
    page.get_by_role("tab", name="Operators").click()
    page.get_by_role("tab", name="Roofline").click()
    expect(page.locator(".roofline circle")).to_have_count(2)
    page.get_by_role("button", name="Kind").click()
    expect(page.locator("circle[data-key=matmul]")).to_be_visible()
