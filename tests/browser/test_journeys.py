"""Four questions, each answered on the first screen or within three clicks of it."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from compare.sketches import write_pair
from jobs import write_rank
from served import announcing

OPCLOCK = [sys.executable, "-m", "opclock"]
TIME = re.compile(r"^[\d.,]+ (µs|ms|s)$")
POOLS = [f"network/backbone/stage{number}/pool" for number in range(1, 5)]


@pytest.fixture(scope="module")
def recorded(run_program, logdir):
    run_program("journeys").rename(logdir / "journeys")


def largest(tab):
    return tab.get_by_role("table", name="The largest rows").locator("tbody tr")


def test_which_layer_is_slow_and_did_my_fix_help(open_tab, recorded):
    slowest = largest(open_tab(run="journeys/keras/before")).first
    expect(slowest.locator("[data-field=name]")).to_have_text("net/wide")
    for field in ("forward_ns", "backward_ns"):
        expect(slowest.locator(f"[data-field={field}]")).to_have_text(TIME)
    expect(slowest).to_be_in_viewport()

    tab = open_tab(run="journeys/keras/after")
    tab.get_by_role("tab", name="Compare").click()
    tab.get_by_role("button", name="journeys/keras/before").click()
    expect(tab.get_by_role("region", name="Verdict")).to_contain_text("Step time went from")
    tab.get_by_role("button", name="Layer").click()
    # The whole model's row holds the layer's change too, and noise decides which is first.
    changed = tab.locator(".table-body .table-row:not([data-key=net])").first
    expect(changed).to_have_attribute("data-key", "net/wide")
    expect(changed.locator("[data-field=backward]")).to_contain_text(re.compile(r"^-\d"))


def test_what_stayed_on_the_cpu_what_do_copies_cost_and_what_should_move(open_tab, page, recorded):
    tab = open_tab(run="journeys/detector")
    island = tab.locator("[data-code=cpu_island]")
    expect(island).to_contain_text("4 of them, the largest network/backbone/stage")
    expect(island).to_be_in_viewport()
    expect(tab.locator(".ledger")).to_contain_text(re.compile("Copies to device.*Copies to host"))
    expect(tab.get_by_role("button", name="is emulated")).to_be_visible()

    tab.get_by_label("On the CPU only").check()
    tab.get_by_role("button", name="All in the table").click()
    tab.get_by_role("searchbox").fill("network/backbone/stage pool")
    expect(tab.locator("[role=gridcell][data-field=device]")).to_have_text(["CPU"] * len(POOLS))

    tab.get_by_role("tab", name="Traffic").click()
    tab.get_by_role("tab", name="Transfers").click()
    copies = tab.get_by_role("table", name="Copies")
    expect(copies.first.locator("td[data-field=exposed_ns]")).to_have_text([TIME, TIME])
    tab.get_by_role("button", name="Per step").click()
    into_pool = copies.last.get_by_role("row").filter(has_text="stage1/widen/Relu")
    expect(into_pool.locator("[data-field=count]")).to_have_text("1")
    expect(into_pool.locator("[data-field=bytes]")).to_have_text("2.2 MiB")

    tab.get_by_role("tab", name="Overview").click()
    island.get_by_role("button", name="Show in plan").click()
    expect(tab.locator(".plan-advice")).to_contain_text("to the device")
    # Only the longest moves are listed, and the machine's load decides which pools those are.
    expect(tab.locator(".plan-move", has_text="/pool").first).to_contain_text("to device")


def ask_why_the_gpu_is_idle(page, trace, code, idle, evidence):
    with announcing([*OPCLOCK, "view", trace, "--port=0", "--no-browser"]) as address:
        page.goto(address)
        finding = page.locator(f"[data-code={code}]")
        expect(finding).to_contain_text(f"the GPU is idle {idle} of the time")
        expect(finding).to_contain_text(evidence)
        expect(finding).to_be_in_viewport()
        finding.get_by_role("button", name="Show in timeline").click()
        expect(page.get_by_role("button", name="GPU:0")).to_be_in_viewport()
        page.goto("about:blank")


def test_why_is_the_gpu_idle_in_a_constructed_trace(page, tmp_path):
    trace = write_rank(tmp_path, 0, late_us=-3800, kernels=20, backend=None)
    ask_why_the_gpu_is_idle(page, trace, "host_bound", "98%", "outside the recorded operators")


def test_why_is_the_gpu_idle_in_a_real_trace(page, corpus):
    trace = corpus / "kineto" / "bert-h100.json.gz"
    ask_why_the_gpu_is_idle(page, trace, "launch_bound", "93%", "lasts 4.64 µs, at the median")


def test_a_slower_step_fails_the_build_and_leaves_a_report(page, tmp_path):
    base, new, report = tmp_path / "base", tmp_path / "new", tmp_path / "report.html"
    for repeat in "123":
        write_pair(base / repeat, new / repeat)
    gate = [*OPCLOCK, "compare", "--by=scope", "--fail-above=5%"]
    failed = subprocess.run([*gate, base, new, "--html", report], capture_output=True, text=True)
    assert failed.returncode == 1, failed.stderr

    page.context.set_offline(True)
    page.goto(report.as_uri())
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("significantly slower")
    culprit = page.locator(".table-body .table-row").first
    expect(culprit).to_have_attribute("data-key", "net/conv")
    expect(culprit).to_be_in_viewport()
