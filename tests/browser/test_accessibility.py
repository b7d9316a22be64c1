"""Every view against axe, in light and dark, and the ways in from the keyboard."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from compare.sketches import write_pair
from jobs import write_job
from offload_files import HEADER, pair, write_device, write_host
from opclock import bench
from plan.planned_runs import write_on_host
from simulated_device import Device
from small_runs import write_damaged

AXE = Path(__file__).parents[2] / "frontend/node_modules/axe-core/axe.min.js"
CONV = "node:net/conv/Conv2D"
COMPARED = {"run": "axe/new", "tab": "compare", "base": "axe/base"}
# What shows once the view has loaded, and its state.
VIEWS = {
    "overview": (".findings, .step-bars", {"run": "axe/job"}),
    "operators": (".details .values", {"run": "axe/new", "tab": "operators", "selection": CONV}),
    "layers": ("[role=treegrid]", {"run": "axe/new", "tab": "operators", "by": "scope"}),
    "graph": (".graph-box", {"run": "axe/offload", "tab": "graph"}),
    "timeline": (".timeline-band", {"run": "axe/offload", "tab": "timeline"}),
    "calls": (".plain-table", {"run": "axe/offload", "tab": "calls"}),
    "transfers": ("[data-field=direction]", {"run": "axe/offload", "tab": "transfers"}),
    "changes": (".table-body .change", COMPARED),
    "graph of changes": (".graph-box", COMPARED | {"changes": "graph"}),
    "changes in wall time": (".plain-table .change", COMPARED | {"changes": "ledger"}),
    "plan": (".plan-placement + * .graph-box", {"run": "axe/host", "tab": "plan"}),
    "what if": (".whatif-picture", {"run": "axe/job", "tab": "whatif", "scale": "kernels=0.5"}),
    "ranks": (".rank-ledgers", {"run": "axe/job", "tab": "ranks"}),
    "benchmarks": (".bench-verdict", {"run": "axe/bench"}),
    "failed": (".state-failed", {"run": "axe/broken"}),
}
_GRAVE = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""


@pytest.fixture(scope="module", autouse=True)
def runs(logdir):
    # Written aside, so that the server never sees half of a run.
    folder, device = logdir / ".axe", Device()
    write_pair(folder / "base", folder / "new")
    write_job(folder / "job", 4, {2: 3000})
    write_on_host(folder / "host")
    (folder / "offload").mkdir()
    write_host(folder / "offload")
    write_device(folder / "offload", HEADER + pair(0, 1200))
    slow, fast = device.taking(0.004), device.taking(0.001)
    bench.compare(slow, fast, clock=device, logdir=folder / "bench")
    write_damaged(folder / "broken")
    folder.rename(logdir / "axe")


def test_axe_finds_nothing_serious_in_any_view(open_tab, page):
    if not AXE.exists():
        pytest.skip("axe is not installed: run `npm --prefix frontend ci`")
    found = {}

    def check(name):
        frame = page.frame(url=lambda url: "name=opclock" in url)
        expect(frame.locator(".state-loading, [aria-busy=true]")).to_have_count(0)
        if not frame.evaluate("'axe' in window"):
            frame.evaluate(AXE.read_text(encoding="utf-8"))
        for dark, background in ((True, "rgb(48, 48, 48)"), (False, "rgb(255, 255, 255)")):
            page.evaluate("dark => document.body.classList.toggle('dark-mode', dark)", dark)
            expect(frame.locator("body")).to_have_css("background-color", background)
            found[name, dark] = frame.evaluate(_GRAVE)

    for name, (loaded, state) in VIEWS.items():
        tab = open_tab(**state)
        expect(tab.locator(loaded).first).to_be_visible()
        check(name)
    for button in ("note", "Keyboard shortcuts"):
        open_tab(run="axe/offload", tab="calls").get_by_role("button", name=button).click()
        expect(tab.get_by_role("dialog")).to_be_visible()
        check(button)
        page.keyboard.press("Escape")
    assert {view: problems for view, problems in found.items() if problems} == {}


def test_the_keyboard_works_before_any_click(open_tab, page):
    tab = open_tab(run="axe/new")
    expect(tab.get_by_role("heading", name="The slowest operators")).to_be_visible()
    page.keyboard.press("2")
    expect(tab.get_by_role("grid")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(tab.get_by_role("complementary")).to_contain_text("net/conv/Conv2D")
    page.keyboard.press("3")
    expect(tab.get_by_role("tree")).to_be_focused()
    page.keyboard.press("?")
    expect(tab.get_by_role("dialog")).to_contain_text("Fit the whole graph")
