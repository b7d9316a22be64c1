from playwright.sync_api import expect

from served import serving
from small_runs import write_step


def test_an_older_link_opens_its_run_and_a_broken_trace_is_shown(open_tab, page, tmp_path):
    train = tmp_path / "train"
    for index, name in enumerate(("first", "second")):
        write_step(train, index)
        (train / f"step_{index}.runmetadata.pb").rename(train / f"{name}.pb")
    (tmp_path / "trace.json.gz").write_bytes(b"\x1f\x8b\x08 damaged beyond repair")
    with serving("--logdir", tmp_path) as address:
        # While it was alone in its folder, the first run was called "train".
        tab = open_tab(address, tab="operators", run="train")
        expect(tab.locator("[role=row][data-key='net/conv/Conv2D']")).to_be_visible()
        expect(tab.get_by_text("trace.json.gz: its gzip stream is damaged")).to_be_visible()
        assert "run=train%2Ffirst" in page.url
        page.goto("about:blank")
