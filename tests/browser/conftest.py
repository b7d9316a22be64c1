"""One TensorBoard and one browser for all the browser tests.

A test writes its runs into a folder of its own under ``logdir``, at any time, and then calls
``open_tab(run="its/name", tab="graph")``.
"""

import shutil
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from served import serving

_TIMEOUT_MS = 30_000
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_LOOPBACK_ONLY = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="session")
def logdir(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="session")
def tensorboard(logdir):
    """Its address. It has a path prefix, under which any absolute URL fails."""
    with serving("--logdir", logdir, "--path_prefix", "/behind/proxy") as address:
        yield address


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=_TIMEOUT_MS)
    # With none on PATH, Playwright starts the one that `make test` installed.
    installed = next(filter(None, map(shutil.which, _BROWSERS)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed, args=_LOOPBACK_ONLY)


@pytest.fixture
def page(browser):
    """Fails the test on a console error, or a request to another origin."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(_TIMEOUT_MS)
    page = context.new_page()
    problems = []

    def check_origin(request):
        is_address_bar = request.is_navigation_request() and request.frame == page.main_frame
        if is_address_bar or not request.url.startswith("http"):
            return
        if urlsplit(request.url).netloc != urlsplit(page.url).netloc:
            problems.append(f"request left the origin: {request.url}")

    def check_console(message):
        # TensorBoard's own page asks for its fonts without the path prefix.
        is_tensorboards = urlsplit(message.location["url"]).path.startswith("/font-roboto/")
        if message.type == "error" and not is_tensorboards:
            problems.append(f"{message.text} ({message.location['url']})")

    page.on("request", check_origin)
    page.on("console", check_console)
    page.on("pageerror", lambda error: problems.append(str(error)))
    yield page
    context.close()
    assert not problems


@pytest.fixture
def open_tab(page, tensorboard):
    """Open the tab with this state in its URL, and return a locator for the tab's frame."""

    def open_with(address=tensorboard, **state):
        keys = "".join(f"&p.opclock.{k}={quote(str(v), safe='')}" for k, v in state.items())
        page.goto(f"{address}#opclock{keys}")
        return page.frame_locator("iframe[src*='name=opclock']")

    return open_with
