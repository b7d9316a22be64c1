import json

from playwright.sync_api import expect

import opclock


def write_run(folder, size):
    """Two operators in turn. The first allocates ``size`` and frees it, the second 1 KiB."""
    place = {"pid": 1, "tid": 1}
    events = [
        {"ph": "X", "cat": "cpu_op", "name": name, "ts": start, "dur": 400, **place}
        for name, start in (("aten::mm", 0), ("aten::relu", 500))
    ]
    total = 0
    for time, change, address in ((10, size, 1), (390, -size, 1), (510, 1024, 2)):
        total += change
        args = {"Device Type": 1, "Addr": address, "Bytes": change, "Total Allocated": total}
        record = {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "ts": time}
        events.append(record | place | {"args": args | {"Device Id": 0}})
    folder.mkdir(parents=True)
    (folder / "trace.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    return folder


def test_an_instant_a_track_and_a_comparison(open_tab, logdir):
    write_run(logdir / "memory" / "small", 2048)
    write_run(logdir / "memory" / "large", 4096)
    tab = open_tab(run="memory/large", tab="memory")
    expect(tab.get_by_role("heading", name="Peak: 4.0 KiB on GPU:0")).to_be_visible()
    name = tab.get_by_role("table", name="Live memory").locator("[data-field=name]")
    expect(name).to_have_text("aten::mm")
    plot = tab.locator(".memory-plot")
    plot.click(position={"x": plot.bounding_box()["width"] * 0.8, "y": 100})
    expect(name).to_have_text("aten::relu")

    tab.get_by_role("tab", name="Timeline").click()
    track = tab.get_by_role("img", name="Memory allocated on GPU:0")
    track.hover(position={"x": track.bounding_box()["width"] * 0.2, "y": 20})
    expect(tab.get_by_role("tooltip")).to_contain_text("Memory allocated: 4.0 KiB")

    tab = open_tab(run="memory/large", tab="compare", base="memory/small", changes="memory")
    expect(tab.get_by_text("Peak memory on GPU:0 went from")).to_contain_text("+100.0%")


def test_a_report_holds_the_peak_and_the_track(page, tmp_path):
    opclock.load(write_run(tmp_path / "run", 4096)).export(tmp_path / "report.html", "html")
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("tab", name="Memory").click()
    page.get_by_role("button", name="Role").click()
    expect(page.get_by_role("table", name="Live memory")).to_contain_text("temporaries")
    page.get_by_role("tab", name="Timeline").click()
    expect(page.get_by_role("region", name="Counters")).to_contain_text("peak 4.0 KiB")
