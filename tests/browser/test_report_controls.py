"""Every control that a report shows can be answered from the report."""

from pathlib import Path

from playwright.sync_api import expect

import opclock
from jobs import write_job
from offload_files import HEADER, pair, write_device, write_host

SAMPLES = Path(__file__).parents[1] / "samples"

# In the page, since a round trip for each of hundreds of controls would take minutes.
TRY_EVERY_CONTROL = """async () => {
  const pause = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done, 0)));
  const all = (selector) =>
    [...document.querySelectorAll(selector)].filter((found) => found.checkVisibility());
  const tried = [], refused = [];
  const attempt = async (name, act) => {
    act();
    do await pause().then(pause); while (all(".state-loading, [aria-busy=true]").length);
    tried.push(name);
    for (const alert of all("[role=alert]")) refused.push(`${name}: ${alert.textContent}`);
  };
  const choose = (field, value) => () => {
    field.value = value;
    field.dispatchEvent(new Event("change", { bubbles: true }));
  };
  const tryView = async (view) => {
    const each = async (selector, tryOne) => {
      const within = () => all(`[role=tabpanel] :is(${selector}):not(:disabled, [role=tab])`);
      for (let at = 0; at < within().length; at++) {
        const control = within()[at];
        await tryOne(control, `${view}, ${(control.closest("label") ?? control).textContent}`);
      }
    };
    await each("input[type=checkbox], .rank-link, .rank-ledgers button", async (box, name) => {
      for (const _ of "12") await attempt(name, () => box.click());
    });
    await each(".segmented button", async (button, name) => {
      const before = button.parentElement.querySelector("[aria-pressed=true]");
      await attempt(name, () => button.click());
      await attempt(name, () => before?.click());
    });
    await each("select", async (field, name) => {
      for (const value of [...[...field.options].map((option) => option.value), field.value])
        await attempt(`${name} ${value}`, choose(field, value));
    });
    await each("input.search:not([type=search])", async (field, name) => {
      for (const value of ["12GB/s", ""]) await attempt(name, choose(field, value));
    });
  };
  for (const tab of document.querySelector("[role=tablist]").querySelectorAll("[role=tab]")) {
    await attempt(tab.textContent, () => tab.click());
    const views = all(".sub-views [role=tab]");
    for (const view of views.length ? views : [tab]) {
      await attempt(view.textContent, () => view.click());
      await tryView(view.textContent);
    }
  }
  return { tried, refused };
}"""


def try_every_control(page, address):
    page.goto(address)
    expect(page.get_by_role("tab", name="Operators")).to_be_visible()
    result = page.evaluate(TRY_EVERY_CONTROL)
    assert result["refused"] == []
    return " | ".join(result["tried"])


def test_every_control_of_a_run_with_estimated_copies(page, tmp_path):
    write_host(tmp_path, call_us=2300, batch=8)
    write_device(tmp_path, HEADER + pair(0, 1200))
    opclock.load(tmp_path).export(tmp_path / "report.html", "html")
    assert "Transfers, " in try_every_control(page, (tmp_path / "report.html").as_uri())


def test_every_control_of_a_run_with_shapes_and_memory(page, tmp_path):
    opclock.load(SAMPLES / "kineto-cpu.json").export(tmp_path / "report.html", "html")
    tried = try_every_control(page, (tmp_path / "report.html").as_uri())
    assert "Roofline, " in tried and "Memory, " in tried


def test_a_rank_can_be_picked_only_where_the_report_holds_it(page, tmp_path):
    report = tmp_path / "report.html"
    opclock.load(write_job(tmp_path / "job", 2)).export(report, "html")
    link = f"{report.as_uri()}#&p.opclock.run=job&p.opclock.step=1"
    assert "Kernels, " in try_every_control(page, link)
    page.get_by_role("tab", name="Traffic").click()
    page.get_by_role("tab", name="Ranks").click()
    first = page.locator(".rank-ledgers button").first
    expect(first).to_be_disabled()
    page.get_by_label("Step", exact=True).select_option(label="All")
    first.click()
    expect(first).to_have_attribute("aria-pressed", "true")

    page.get_by_role("tab", name="Overview").click()
    page.locator(".step-bars svg").click(position={"x": 70, "y": 100})
    assert "p.opclock.step" not in page.url


def test_a_comparison_of_device_time_says_so_and_offers_no_other(page, tmp_path):
    base, new = (opclock.load(write_job(tmp_path / name, 1)) for name in ("base", "new"))
    base.compare(new, device_time=True, html=tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Device busy time")
    expect(page.get_by_label("Device time only")).to_have_count(0)


def test_a_comparison_offers_no_step_or_rank_that_it_does_not_hold(page, tmp_path):
    base, new = (opclock.load(write_job(tmp_path / name, 2)) for name in ("base", "new"))
    base.compare(new, html=tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    verdict, pickers = page.get_by_role("region", name="Verdict"), page.locator(".header select")
    expect(verdict).to_contain_text("3 steps")
    expect(pickers).to_have_count(1)
    page.get_by_role("tab", name="Overview").click()
    page.get_by_label("Step", exact=True).select_option(index=1)
    page.get_by_role("tab", name="Compare").click()
    expect(verdict).to_contain_text("3 steps")
    expect(pickers).to_have_count(1)
    page.locator(".table-body .table-row").first.click()
    expect(page.get_by_role("complementary")).to_contain_text("Time per step")
