import shutil

from playwright.sync_api import expect


def test_a_kernel_leads_to_its_runs_and_its_operator(open_tab, logdir, corpus, page):
    (logdir / ".kernels").mkdir()
    shutil.copy(corpus / "kineto/qwen-mi300x.json.gz", logdir / ".kernels/qwen.pt.trace.json.gz")
    (logdir / ".kernels").rename(logdir / "kernels")
    tab = open_tab(run="kernels", tab="kernels", kernelsFind="attn_fwd")
    rows = tab.locator(".table-body .table-row")
    expect(rows).to_have_count(1)
    expect(rows.locator("[data-field=calls]")).to_have_text("35")
    with page.expect_download() as download:
        tab.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().splitlines()[1].startswith("attn_fwd,attn_fwd,")

    rows.click()
    tab.get_by_role("button", name="In timeline").click()
    expect(tab.get_by_text("of 35")).to_be_visible()

    tab = open_tab(run="kernels", tab="operators", search="attn_fwd layer")
    expect(tab.get_by_text("24 rows")).to_be_visible()
    tab.get_by_label("Fold").check()
    expect(rows).to_have_count(1)
    rows.click()
    expect(tab.get_by_role("complementary", name="Details")).to_contain_text("Qwen2Attention_*")

    tab = open_tab(run="kernels", tab="operators", by="scope", fold="true")
    tab.get_by_label("Depth").select_option(label="3")
    expect(rows.filter(has_text="Qwen2MLP_*")).to_have_count(1)
