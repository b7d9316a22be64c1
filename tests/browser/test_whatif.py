from playwright.sync_api import expect

from simulated_gpu import simulate

PROGRAM = [
    ("kernel", "gemm", 0, 45, 4000),
    ("kernel", "softmax", 1, 45, 3000),
    ("wait", 0, 1),
    ("kernel", "add", 0, 45, 1000),
    ("sync", None),
]


def test_a_selected_row_is_tried_dragged_and_kept_in_the_url(open_tab, logdir, page):
    (folder := logdir / ".whatif").mkdir()
    simulate([PROGRAM], folder=folder)
    folder.rename(logdir / "whatif")
    tab = open_tab(run="whatif", tab="operators", selection="type:aten::gemm")
    tab.get_by_role("complementary").get_by_role("button", name="What if").click()
    headline = tab.locator(".whatif-headline")
    expect(headline).to_contain_text("~4.11 ms in place of 5.06 ms")
    expect(tab.get_by_text("aten::softmax has 74%")).to_be_visible()
    expect(tab.locator(".whatif-caveats")).to_contain_text("of its dependencies are inferred")
    expect(tab.get_by_role("heading", name="Predicted: ~4.11 ms")).to_be_visible()

    tab.get_by_role("slider", name="Factor of aten::gemm").press("End")
    expect(headline).to_contain_text("~17.06 ms")
    page.wait_for_url(lambda url: "gemm%3D4" in url)
    page.reload()
    expect(headline).to_contain_text("~17.06 ms")

    tab.get_by_role("table", name="Twice as fast").get_by_role("button", name="aten::add").click()
    expect(headline).to_contain_text("~16.56 ms")
    tab.get_by_role("button", name="Clear", exact=True).click()
    expect(headline).to_have_count(0)
