"""The ways to open a run, each for real. The other tests go through a path prefix."""

import gzip
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest
from playwright.sync_api import expect
from tensorboard import manager
from werkzeug import Response
from werkzeug.serving import make_server

from served import WITHOUT_TENSORFLOW, announcing, serving
from small_runs import MODEL, write_step

SAMPLES = Path(__file__).parents[1] / "samples"

NOTEBOOK = """
from IPython.core.interactiveshell import InteractiveShell
from traitlets import Any

shell = InteractiveShell.instance()
shell.add_traits(kernel=Any())  # By which TensorBoard knows a notebook.
shell.display_formatter.active_types = ["text/html"]
shell.display_pub.publish = lambda data, **_: print(data.get("text/html", ""))
shell.run_line_magic("load_ext", "tensorboard")
shell.run_line_magic("tensorboard", "--logdir_spec old:a,new:b --host 127.0.0.1 --port 0")
"""


def fetch(url, **headers):
    with urlopen(Request(url, headers=headers)) as response:
        is_gzipped = response.headers["Content-Encoding"] == "gzip"
        return json.load(gzip.open(response) if is_gzipped else response)


def test_view_opens_the_browser_and_compares_two_files(page, tmp_path):
    for name, nodes in (("before", MODEL[:-1]), ("after", MODEL)):
        write_step(tmp_path, 0, nodes)
        (tmp_path / "step_0.runmetadata.pb").rename(tmp_path / f"{name}.pb")
    opened = tmp_path / "opened"
    browser = f"{sys.executable} -c \"import sys; open('opened', 'w').write(sys.argv[1])\" %s"
    command = [sys.executable, "-m", "opclock", "view", "before.pb", "after.pb", "--port=0"]
    with announcing(command, cwd=tmp_path, env=os.environ | {"BROWSER": browser}) as address:
        assert address.startswith("http://127.0.0.1:")
        page.goto(f"{address}#&p.opclock.run=after.pb&p.opclock.base=before.pb")
        page.get_by_role("tab", name="Compare").click()
        expect(page.get_by_role("row").nth(1)).to_contain_text("post/TopK")
        page.get_by_role("tab", name="Graph").click()
        expect(page.locator(".graph-box[data-key='post/TopK']")).to_be_visible()
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(48, 48, 48)")
        page.goto("about:blank")

        assert len(fetch(f"{address}runs", Host="localhost:8000")["runs"]) == 2
        for host in ("rebound.example", "localhost.example", "127.0.0.1.example"):
            with pytest.raises(HTTPError, match="403"):
                fetch(f"{address}runs", Host=host)
    assert opened.read_text() == address


def test_the_fast_loader_with_xprof_beside_it(open_tab, page, tmp_path):
    capture = tmp_path / "train" / "plugins" / "profile" / "2024_01_01"
    capture.mkdir(parents=True)
    (capture / "host.xplane.pb").write_bytes((SAMPLES / "xla-gpu.xplane.pb").read_bytes())
    events = SAMPLES / "events.out.tfevents.1.sample"
    (tmp_path / "train" / events.name).write_bytes(events.read_bytes())
    with serving("--logdir", tmp_path, "--load_fast=true") as address:
        assert "GrpcDataProvider" in fetch(f"{address}data/environment")["debug"]["data_provider"]
        assert fetch(f"{address}data/plugin/profile/runs") == ["train/2024_01_01"]
        tab = open_tab(address, run="train", tab="operators")
        expect(tab.get_by_role("row").nth(1)).to_be_visible()
        for name in ("Opclock", "Profile"):
            expect(page.get_by_role("tab", name=name)).to_be_visible()
        page.goto("about:blank")


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """The address of a page that shows what ``%tensorboard`` gave, from another origin."""
    write_step(tmp_path / "a" / "train", 0, MODEL[:-1])
    write_step(tmp_path / "b" / "train", 0)
    program = tmp_path / "serve"
    program.write_text(f"#!{sys.executable}\n{WITHOUT_TENSORFLOW}")
    program.chmod(0o700)
    settings = dict.fromkeys(("TMPDIR", "IPYTHONDIR"), str(tmp_path))
    settings["TENSORBOARD_BINARY"] = str(program)
    command = [sys.executable, "-c", NOTEBOOK]
    try:
        html = subprocess.check_output(command, cwd=tmp_path, env=os.environ | settings)
        server = make_server("127.0.0.1", 0, Response(html, mimetype="text/html"), threaded=True)
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.port}/"
        server.shutdown()
    finally:
        # TensorBoard outlives the notebook, and lists itself in the temporary folder.
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        for started in manager.get_all():
            psutil.Process(started.pid).kill()


def test_a_notebook_with_a_logdir_spec(browser, notebook):
    with browser.new_page() as page:
        problems = []
        page.on("pageerror", problems.append)
        page.goto(notebook)
        tab = page.frame_locator("iframe").frame_locator("iframe[src*='name=opclock']")
        expect(tab.get_by_label("Run", exact=True)).to_contain_text("new/train")
        tab.get_by_role("tab", name="Operators").click()
        expect(tab.get_by_role("row")).to_have_count(len(MODEL) + 1)
        tab.get_by_label("Run", exact=True).select_option(label="old/train")
        expect(tab.get_by_role("row")).to_have_count(len(MODEL))
        assert page.url == notebook and not problems
