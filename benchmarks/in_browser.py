"""The page in headless Chromium: the timeline's frames, a huge graph and a huge table."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
from asking import ask, viewing
from inputs import chain, recorded
from measuring import OPCLOCK, Figure, cost_of, empty_cache
from playwright.sync_api import Browser, Page, sync_playwright

FREEZE_MS = 200
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_WATCH = """
window.scriptByFrame = new Map();
const request = window.requestAnimationFrame.bind(window);
window.requestAnimationFrame = (callback) => request((frame) => {
  const began = performance.now();
  callback(frame);
  scriptByFrame.set(frame, (scriptByFrame.get(frame) ?? 0) + performance.now() - began);
});
window.longestTask = 0;
new PerformanceObserver((list) => {
  for (const task of list.getEntries()) longestTask = Math.max(longestTask, task.duration);
}).observe({ type: "longtask" });
"""
_UNTIL_TABLE_ANSWERS = """([selector, text]) => new Promise((resolve) => {
  const [table, control] = [".table", selector].map((it) => document.querySelector(it));
  const began = performance.now();
  new MutationObserver((_, observer) => {
    if (table.ariaBusy === "true") return;
    observer.disconnect();
    requestAnimationFrame(() => resolve(performance.now() - began));
  }).observe(table, { attributeFilter: ["aria-busy"] });
  if (text === null) return control.click();
  control.value = text;
  control.dispatchEvent(new Event("input", { bubbles: true }));
})"""


@contextmanager
def opened(browser: Browser, address: str, tab: str) -> Iterator[Page]:
    with browser.new_page(viewport={"width": 1920, "height": 1080}) as page:
        page.set_default_timeout(300_000)
        page.add_init_script(_WATCH)
        page.goto(f"{address}#&p.opclock.tab={tab}")
        yield page


def pan_and_zoom(browser: Browser) -> Figure:
    file = recorded("xplane", 10**7)
    cost_of(*OPCLOCK, "ingest", file.parent)
    with viewing(file) as (address, _), opened(browser, address, "timeline") as page:
        page.locator(".timeline-canvas[aria-busy=false]").hover()
        page.locator(".timeline-canvas").press("z")
        page.evaluate("scriptByFrame.clear()")
        for key in "wdwawdsasds":
            page.keyboard.press(key, delay=1500)
        frames = page.evaluate("[...scriptByFrame.values()]")
    usual, slow = np.percentile(frames, (50, 99))
    measured = (
        f"Median {usual:.0f} ms, 99th percentile {slow:.0f} ms; "
        f"{sum(it > 16 for it in frames)} of {len(frames):,} frames over"
    )
    return Figure("Pan and zoom, 10M events: script a frame", "16 ms", measured, slow <= 16)


def first_picture(browser: Browser, file: Path) -> tuple[float, float]:
    """Seconds from opening the page, and its longest task in milliseconds."""
    with viewing(file) as (address, _):
        began = time.perf_counter()
        with opened(browser, address, "graph") as page:
            page.wait_for_function("() => document.querySelector('.graph-box')")
            seconds = time.perf_counter() - began
            page.wait_for_timeout(1000)
            return seconds, page.evaluate("longestTask")


def graphs(browser: Browser) -> Iterator[Figure]:
    for title, scoped in (("in scopes", True), ("in one flat chain", False)):
        file, cold, cached = chain(50_000, scoped=scoped), [], []
        for _ in range(3):
            empty_cache()
            cold.append(first_picture(browser, file))
            cached.append(first_picture(browser, file))
        for state, taken in (("never read before", cold), ("cached", cached)):
            seconds, longest = median(it[0] for it in taken), max(it[1] for it in taken)
            stall = f"{longest:.0f}" if longest else "under 50"
            yield Figure(
                f"Graph of 50,000 nodes {title}, {state}",
                "2 s, no freeze",
                f"{seconds:.1f} s; longest task {stall} ms",
                seconds <= 2 and longest <= FREEZE_MS,
            )


def table(browser: Browser) -> Iterator[Figure]:
    with viewing(chain(100_000, scoped=True)) as (address, run):
        ask(address, "overview", run=run)
        with opened(browser, address, "operators") as page:
            page.locator(".table[aria-rowcount='100001'][aria-busy=false]").wait_for()
            page.wait_for_timeout(3000)
            headings = [f"[role=columnheader]:nth-child({it}) button" for it in (1, 2, 4, 1, 5, 6)]
            words = ["op9", "block12", "relu", "stage7 matmul", "99999", "o"]
            sorts = [page.evaluate(_UNTIL_TABLE_ANSWERS, [it, None]) for it in headings]
            searches = [page.evaluate(_UNTIL_TABLE_ANSWERS, ["[type=search]", it]) for it in words]
    for what, taken in (("sort", sorts), ("search", searches)):
        measured = f"Median {median(taken):.0f} ms, at most {max(taken):.0f} ms"
        yield Figure(f"Table of 100,000 rows: {what}", "200 ms", measured, max(taken) <= 200)


def figures() -> Iterator[Figure]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(filter(None, map(shutil.which, _BROWSERS)), None),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield pan_and_zoom(browser)
        yield from graphs(browser)
        yield from table(browser)
